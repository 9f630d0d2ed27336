"""The time and memory that a method takes, measured so that other programs matter little."""

import json
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

import torch
from torch.profiler import ProfilerActivity, profile

from gloredi.ct.scan import Scan
from gloredi.methods.protocol import Method

_REPEATS = {"cpu": 3, "cuda": 50}


def clock(device: torch.device) -> float:
    """Seconds: those of all this process's threads on a CPU, and those that pass on a GPU."""
    if device.type != "cuda":
        return time.process_time()
    torch.cuda.synchronize(device)
    return time.perf_counter()


def peak_bytes(work: Callable[[], object], device: torch.device) -> int:
    """The most that `work` has allocated through torch at one time."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler prints its start and stop
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        work()
    with tempfile.TemporaryDirectory() as scratch:
        profiler.export_chrome_trace(str(trace := Path(scratch, "trace.json")))
        events = json.loads(trace.read_bytes())["traceEvents"]
    held = peak = 0
    for event in sorted((e for e in events if e.get("name") == "[memory]"), key=lambda e: e["ts"]):
        held += event["args"]["Bytes"]
        peak = max(peak, held)
    return peak


@torch.no_grad()
def cost_of(method: Method, scan: Scan) -> tuple[float, int]:
    """The median seconds and the peak bytes from sinogram to image, once the matrices are built."""
    device = scan.projector.device

    def work() -> None:
        method(replace(scan))  # a copy has no FBP image yet

    work()
    durations = []
    for _ in range(_REPEATS[device.type]):
        began = clock(device)
        work()
        durations.append(clock(device) - began)
    return median(durations), peak_bytes(work, device)
