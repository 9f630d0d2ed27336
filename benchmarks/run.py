"""Measures GloReDi's speed and memory, and prints the table of docs/speed.md.

GLOREDI_SERIES=SCAN python benchmarks/run.py [GROUP ...]
"""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from gloredi import Settings, process
from gloredi.io.itk import write_nrrd
from gloredi.runtime.allocator import keep_freed_memory
from measuring import (
    DEVICE,
    ROOT,
    SCRATCH,
    Row,
    baseline,
    child,
    fresh,
    gloredi,
    ms,
    released,
    scan_file,
    scan_of,
    seconds,
    series,
)
from projectors import projectors


@cache
def run(slices: int, size: int = 512, options: str = "", root: Path = ROOT) -> tuple[float, int]:
    """The seconds and peak bytes of a whole `gloredi run`, start-up and files included."""
    how = ["-o", fresh("out"), "--simulator", "builtin", *options.split()]
    return gloredi("run", scan_file(slices, size), *how, root=root)


def versus(what: str, shown: str, ours: float, theirs: float, target: str = "") -> Row:
    return Row(what, shown, f"{theirs / ours:.2f}x the speed of 0.3.0", target)


def jobs() -> Iterator[Row]:
    ours, theirs = run(300)[0], run(300, root=released())[0]
    yield versus("300 slices, per slice", ms(ours / 300), ours, theirs, "2x")
    ratio = f"{300 * baseline() / ours:.1f}x slower than that"
    yield Row("The paper's network alone, per slice", ms(baseline()), ratio)
    staggered = run(300, options="--stagger")[0]
    yield versus("300 slices, staggered, per slice", ms(staggered / 300), staggered, theirs, "1.5x")
    peaks = (f"{run(300, options=how)[1] / 1e9:.2f} GB" for how in ("", "--stagger"))
    yield Row("Peak memory of those, plain and staggered", ", ".join(peaks), "", "2 GB")
    if DEVICE.torch.type == "cuda":
        warm = seconds(partial(process, scan_of(300), Settings(simulator="builtin")))
        yield Row("300 slices, warm", f"{warm:.2f} s", "", "1 s")


def dense() -> Iterator[Row]:
    for slices, size, options, target in (
        (16, 512, "--views 720", "3x"),
        (1, 1024, "--views 720", "4x"),
        (1, 512, "--views 719", "4x"),
        (1, 512, "--views 720 --geometry fan", "4x"),
    ):
        (ours, peak), (theirs, _) = (
            run(slices, size, options, root) for root in (ROOT, released())
        )
        what = f"{slices} x {size}x{size}, `{options}`, cold"
        yield versus(what, f"{ours:.0f} s, {peak / 1e9:.1f} GB", ours, theirs, target)


def slicer() -> Iterator[Row]:
    # The release's script scrolls by a millimetre, which must reach another slice.
    scan = scan_of(100)
    scan.affine[2, 2] = 1
    write_nrrd(scan, source := fresh("ct.nrrd"))

    def timed(root: Path) -> list[float]:
        said = child(root / "benchmarks" / "in_slicer.py", source, PYTHONPATH="")[2]
        return [float(word) for word in said.splitlines()[-1].split()]

    ahead, new, change, panel, console = timed(ROOT)
    their_new, their_change, their_panel, their_console = timed(released())
    yield Row("Preview of the next slice", ms(ahead), "", "50 ms")
    yield versus("Preview of a slice far away", ms(new), new, their_new, "2x")
    yield versus("Preview after changing the views", ms(change), change, their_change)
    yield versus("Panel, 100 slices", f"{panel:.1f} s", panel, their_panel)
    yield versus("Console, 100 slices", f"{console:.1f} s", console, their_console)


def busy() -> Iterator[Row]:
    command = partial(gloredi, "run", scan_file(12), "--overwrite", "-o", fresh("out"))
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            alone = command(OMP_NUM_THREADS="1")[0]
            worst = max(command()[0] for _ in range(10))
        finally:
            other.kill()
    what = "12 slices beside a busy core, the worst of ten"
    yield Row(what, f"{worst:.1f} s", f"{worst / alone:.2f} of a single thread's time", "1.15")


def training() -> Iterator[Row]:
    def timed(root: Path) -> float:
        how = "--init gloredi-dc --variant N --steps 32 --batch 1 --views 72 --validation-share 0"
        more = ["--size", 256, 512, "--geometry", "parallel", "-o", fresh("m.safetensors")]
        return gloredi("train", scan_file(8), *how.split(), *more, root=root, OMP_NUM_THREADS="1")[
            0
        ]

    ours = timed(ROOT)
    what = "Training on one core, variant N, per slice"
    yield versus(what, ms(ours / 32), ours, timed(released()), "1.5x")


def long() -> Iterator[Row]:
    (few_time, few_bytes), (time, peak) = (run(n, 128, "--stagger") for n in (300, 3000))
    ratio = f"{time / few_time:.1f} times 300 of them"
    yield Row("3,000 slices of 128x128, staggered", f"{time:.0f} s", ratio, "10")
    yield Row("Memory per added voxel", f"{(peak - few_bytes) / (2700 * 128**2):.1f} bytes")


def studies() -> Iterator[Row]:
    """At the middle of the largest even patch of soft tissue in the middle slice."""
    from scipy.ndimage import distance_transform_edt, gaussian_filter

    scan = scan_of(series().slice_count)
    smooth = gaussian_filter(scan.voxels[middle := len(scan.voxels) // 2].astype(float), 3)
    depth = distance_transform_edt((smooth > 30) & (smooth < 180))
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    point = ["--lps", *scan.affine[:3] @ [column, row, middle, 1]]
    for name, more, target in (("sweep", [], ""), ("dose", [], ""), ("lesion", point, "60 s")):
        duration = gloredi(name, scan_file(len(scan.voxels)), "-o", fresh("out"), *more)[0]
        yield Row(f"`gloredi {name}`", f"{duration:.0f} s", "", target)


def others() -> Iterator[Row]:
    for what, slices, options in (
        ("Fan beam", 16, {"geometry": "fan"}),
        ("71 views", 16, {"views": 71}),
        ("`gloredi`", 4, {"model": "gloredi"}),
        ("`tv`", 4, {"model": "tv"}),
    ):
        work = partial(process, scan_of(slices), Settings.of(simulator="builtin", **options))
        each = seconds(work, 1) / slices
        ratio = f"{baseline() / each:.1f}x faster than the paper's network"
        yield Row(f"{what}, warm, per slice", ms(each), ratio)


GROUPS: list[Callable[[], Iterator[Row]]] = [
    jobs,
    slicer,
    dense,
    busy,
    training,
    long,
    studies,
    others,
    projectors,
]

if __name__ == "__main__":
    keep_freed_memory()
    print(f"{DEVICE.description}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
    print("| What | Measured | Ratio | Target |\n|---|---|---|---|")
    for group in GROUPS:
        if group.__name__ in sys.argv or len(sys.argv) == 1:
            for row in group():
                print(f"| {' | '.join(row)} |", flush=True)
    SCRATCH.cleanup()
