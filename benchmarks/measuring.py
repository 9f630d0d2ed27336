"""Clocks, inputs and the baseline that the benchmarks share."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import torch

from gloredi.ct.resample import resize
from gloredi.io.itk import write_nrrd
from gloredi.io.volumes import SAMPLE, read_volume
from gloredi.runtime.arrays import to_array, to_tensor
from gloredi.runtime.device import choose_device
from gloredi.volume import Volume

ROOT, RELEASE = Path(__file__).resolve().parents[1], "723ef6b"
SCRATCH = tempfile.TemporaryDirectory()
DEVICE = choose_device("auto")


class Row(NamedTuple):
    what: str
    measured: str
    ratio: str = ""
    target: str = ""


def seconds(work: Callable[[], object], repeats: int = 3, warm: bool = True) -> float:
    """The median time, after one run that is not counted if `warm`."""
    times = []
    for _ in range(repeats + warm):
        began = time.perf_counter()
        work()
        if DEVICE.torch.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return median(times[warm:])


def ms(duration: float) -> str:
    return f"{1000 * duration:.{1 if duration < 0.1 else 0}f} ms"


@cache
def series() -> Volume:
    """The real scan that GLOREDI_SERIES names, or else the bundled slice."""
    return read_volume(os.environ.get("GLOREDI_SERIES", SAMPLE))


def scan_of(slices: int, size: int = 512) -> Volume:
    """The series, there and back again until it has this many slices."""
    stack = series().stack()
    planes = to_array(resize(to_tensor(stack.hu.astype(np.float32)), size, size).round().short())
    order = np.resize([*range(len(planes)), *reversed(range(len(planes)))], slices)
    pixel_mm = stack.spacing_mm[1] * stack.hu.shape[2] / size
    return Volume(planes[order], np.diag([pixel_mm, pixel_mm, series().spacing_mm[0], 1]))


def fresh(name: str) -> Path:
    return Path(tempfile.mkdtemp(dir=SCRATCH.name), name)


@cache
def scan_file(slices: int, size: int = 512) -> Path:
    write_nrrd(scan_of(slices, size), path := fresh("ct.nrrd"))
    return path


@cache
def released() -> Path:
    """A checkout of release 0.3.0, from this repository's history."""
    archive = fresh("release.zip")
    subprocess.run(["git", "archive", "-o", archive, RELEASE], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, archive.parent)
    return archive.parent


def gloredi(*arguments: object, root: Path = ROOT, **environment: str) -> tuple[float, int]:
    """The seconds and peak bytes of a whole command of the checkout at `root`."""
    path = str(root / "GloReDiSlicer")
    return child("-m", "gloredi", *arguments, PYTHONPATH=path, **environment)[:2]


def child(*arguments: object, **environment: str) -> tuple[float, int, str]:
    """Runs Python. Returns the seconds, the peak memory in bytes, and what it printed."""
    # A child's peak begins at its parent's, so a small process in between does the measuring.
    launcher = (
        "import resource, subprocess, sys, time; began = time.perf_counter(); "
        "subprocess.run([sys.executable, *sys.argv[1:]], check=True); "
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, *map(str, arguments)]
    printed = subprocess.check_output(command, env=os.environ | environment, text=True)
    said, _, last = printed.rstrip().rpartition("\n")
    duration, peak = last.split()
    return float(duration), int(peak) * (1 if sys.platform == "darwin" else 1024), said


@cache
def baseline() -> float:
    """The paper's network alone on one 512x512 slice: eager, float32, in a process of its own."""
    return float(child(Path(__file__).with_name("network_alone.py"))[2])
