"""Whether this interpreter can run the engine, and on what."""

import importlib
import re
import sys
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.methods.catalogue import methods

REQUIREMENTS = {
    "numpy": "numpy>=1.25",
    "torch": "torch>=2.2",
    "safetensors": "safetensors>=0.4",
    "filelock": "filelock>=3.25",
    "scipy": "scipy>=1.10",
    "matplotlib": "matplotlib>=3.6",
    "nibabel": "nibabel>=5",
    "pydicom": "pydicom>=2.4",
    "SimpleITK": "SimpleITK>=2.3",
}
"""Module names, and what pip calls them."""


def _missing() -> list[str]:
    """Those that are absent, or too old."""
    return [wanted for module, wanted in REQUIREMENTS.items() if not _satisfies(module, wanted)]


def _satisfies(module: str, requirement: str) -> bool:
    if find_spec(module) is None:
        return False
    name, _, least = requirement.partition(">=")
    try:
        versions = [re.findall(r"\d+", one)[:2] for one in (metadata.version(name), least)]
    except metadata.PackageNotFoundError:  # built into Slicer, or otherwise not from pip
        return True
    return list(map(int, versions[0])) >= list(map(int, versions[1]))


@cache
def _torch_fault() -> str | None:
    if find_spec("torch") is None or find_spec("numpy") is None:
        return None
    try:
        numpy, _ = importlib.import_module("numpy"), importlib.import_module("torch")
    except Exception as error:
        return (
            f"PyTorch is installed but does not load ({type(error).__name__}: {error}). Remove "
            'it, as with slicer.util.pip_uninstall("torch"), and install it again. On Windows, '
            "avoid version 2.13, whose paths can be too long."
        )
    try:
        from gloredi.runtime.arrays import to_array, to_tensor

        to_array(to_tensor(numpy.zeros(1)))
    except Exception as error:
        return (
            f"PyTorch is installed but cannot work with NumPy {numpy.__version__} ({error}). Name "
            "another Python for the worker, with a newer PyTorch and NumPy."
        )
    return None


def _problem() -> str | None:
    if missing := _missing():
        return _torch_fault() or f"The worker's Python lacks these packages: {' '.join(missing)}"
    return _torch_fault()


def check_ready() -> None:
    if problem := _problem():
        raise GloReDiError(problem)


def status(
    device: str = "auto", simulator: str = "auto", geometry: str = "parallel"
) -> dict[str, Any]:
    """`problem` is None when jobs can run, and `device` and `simulator` then name what they use."""
    found = {
        "python": sys.executable,
        "missing": _missing(),
        "problem": _problem(),
        "methods": {name: entry.summary for name, entry in methods().items()},
    }
    if found["problem"]:
        return found
    import torch

    from gloredi.ct.simulator import choose_simulator
    from gloredi.runtime.device import choose_device

    return found | {
        "torch": torch.__version__,
        "device": choose_device(device).description,
        "simulator": choose_simulator(simulator, geometry).name,
    }
