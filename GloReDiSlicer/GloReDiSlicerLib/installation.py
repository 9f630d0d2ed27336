"""Installing what Slicer's Python lacks, with the build of PyTorch that suits this computer."""

import re
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from slicer.i18n import tr as _

from GloReDiSlicerLib import desktop

NEWEST_TORCH, MAC_TORCH = "2.16.0", "2.2.2"
"""The tests have run under both. Slicer is an Intel program on a Mac, where PyTorch ends at 2.2."""
_PROTECTED = ("numpy", "scipy", "pillow", "pydicom", "SimpleITK")


class _CudaBuild(NamedTuple):
    name: str
    capabilities: range
    """Ten times a card's compute capability."""
    driver: int
    version: str = NEWEST_TORCH


_CUDA_BUILDS = (
    _CudaBuild("cu132", range(75, 130), 580),
    _CudaBuild("cu126", range(50, 100), 528, "2.14.1"),  # the last for Maxwell, Pascal and Volta
)


class Card(NamedTuple):
    capability: int
    driver: int
    name: str


def findCard() -> Card | None:
    """The newest NVIDIA card. A driver too old to answer this is too old for PyTorch too."""
    query = ["nvidia-smi", "--query-gpu=compute_cap,driver_version,name", "--format=csv,noheader"]
    noWindow = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    try:
        answer = subprocess.run(
            query, capture_output=True, errors="replace", timeout=20, creationflags=noWindow
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    rows = re.findall(r"^(\d+)\.(\d), (\d+)[\d.]*, (.+)$", answer.stdout, re.MULTILINE)
    return max((Card(int(a + b), int(driver), name) for a, b, driver, name in rows), default=None)


class Installation:
    """Of the worker's `missing` requirements. It replaces nothing that Slicer ships."""

    def __init__(self, missing: list[str], platform: str = sys.platform) -> None:
        self._others = [one for one in missing if not one.startswith("torch")]
        self._needsTorch, self._platform = self._others != missing, platform
        self._card = card = findCard() if self._needsTorch and platform != "darwin" else None
        fitting = (
            (build.name, build.version)
            for build in _CUDA_BUILDS
            if card and card.capability in build.capabilities and card.driver >= build.driver
        )
        forCpu = "cpu", MAC_TORCH if platform == "darwin" else NEWEST_TORCH
        self.build, self._version = next(fitting, forCpu)

    def question(self) -> str:
        """What it will download, and how large that is."""
        names = [one.partition(">=")[0] for one in self._others]
        names = [f"PyTorch {self._version}"] * self._needsTorch + names
        text = _("GloReDi will download {packages} into Slicer's Python.")
        return f"{text.format(packages=', '.join(names))} {self._size()}"

    def _size(self) -> str:
        if not self._needsTorch:
            return _("That takes about 0.1 GB of disk.")
        if self._card is None:
            return _("That takes about 1 GB of disk. PyTorch will run on the CPU.")
        text = _("That takes 5 to 7 GB of disk, with the build {build} for your {card}.")
        if self.build == "cpu":
            text = _(
                "That takes about 1 GB of disk. PyTorch will run on the CPU, as it has no build "
                "for your {card} with driver {driver}. A newer driver may change that."
            )
        return text.format(build=self.build, card=self._card.name, driver=self._card.driver)

    def run(self) -> None:
        """Raises CalledProcessError if pip fails."""
        shipped = {one.name.lower(): one.version for one in metadata.distributions()}
        pins = [f"{one}=={shipped[one.lower()]}" for one in _PROTECTED if one.lower() in shipped]
        # Left to another extension, torchvision would bring its own PyTorch in place of this one.
        torch = [f"torch=={self._version}", "torchvision"] * self._needsTorch
        # Pip's own build is that for the CPU, except on Linux.
        if torch and (self.build != "cpu" or self._platform == "linux"):
            _lightTheTorch(
                ["install", *torch, *pins, f"--pytorch-computation-backend={self.build}"]
            )
            torch = []
        if torch or self._others:
            desktop.pipInstall([*torch, *self._others, *pins])


def _lightTheTorch(arguments: list[str]) -> None:
    """The installer behind Slicer's PyTorch extension, which knows where each build is kept.

    That extension would load torch into Slicer, and let pip replace NumPy. The installer wants an
    older pip than Slicer's, so the two go into a folder of their own.
    """
    with tempfile.TemporaryDirectory(dir=desktop.temporaryPath()) as folder:
        desktop.pipInstall(["--target", folder, "light-the-torch>=0.8"])
        start = "import runpy; runpy.run_module('light_the_torch', run_name='__main__')"
        Path(folder, "__main__.py").write_text(start)
        desktop.runPython([folder, *arguments])
