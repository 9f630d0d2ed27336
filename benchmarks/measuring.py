"""Clocks, inputs and the baseline that the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import torch

from gloredi.ct.resample import resize
from gloredi.io.volumes import SAMPLE, read_volume
from gloredi.runtime.device import choose_device
from gloredi.volume import Volume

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


def scan_of(slices: int, size: int = 512) -> Volume:
    """The sample, shifted a little further in each slice."""
    sample = read_volume(SAMPLE).stack().hu.astype(np.float32)
    plane = resize(torch.from_numpy(sample), size, size)[0].round().short().numpy()
    voxels = np.stack([np.roll(plane, k % 17, 0) for k in range(slices)])
    return Volume(voxels, np.diag([440 / size, 440 / size, 1, 1]))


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
    return float(child(Path(__file__).with_name("network_alone.py"), "baseline", 512)[2].split()[0])
