"""Measures GloReDi's speed and memory, and prints the table of docs/speed.md.

python benchmarks/run.py [GROUP ...]
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import astra
import numpy as np
import torch

from gloredi.ct.fbp import fbp
from gloredi.ct.geometry import Geometry
from gloredi.ct.projector import Projector
from gloredi.ct.simulator import project_exactly, tomopy_problem
from gloredi.io.dicom_export import study_of, write_dicom
from gloredi.io.itk import write_nrrd
from gloredi.io.volumes import read_volume
from gloredi.methods.catalogue import ARCHITECTURES
from gloredi.pipeline import process
from gloredi.runtime.allocator import keep_freed_memory
from gloredi.runtime.precision import convolution_dtype
from gloredi.settings import Settings
from gloredi.studies.running import run_study
from gloredi.training.batches import Batches
from gloredi.training.distillation import Distiller
from gloredi.training.preparation import prepare
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import SliceCache
from gloredi.training.starting import starting_model
from measuring import DEVICE, Row, baseline, child, ms, scan_of, seconds

SCRATCH = tempfile.TemporaryDirectory()
BUILTIN = Settings(simulator="builtin")


def fresh(name: str) -> Path:
    return Path(tempfile.mkdtemp(dir=SCRATCH.name), name)


@cache
def command(
    slices: int, size: int = 512, options: str = "", float32: str = ""
) -> tuple[float, int]:
    """The seconds and peak bytes of a whole `gloredi run`, start-up and files included."""
    write_nrrd(scan_of(slices, size), source := fresh("ct.nrrd"))
    run = ["-m", "gloredi", "run", source, "-o", fresh("out"), "--simulator", "builtin"]
    return child(*run, *options.split(), GLOREDI_FLOAT32=float32)[:2]


def faster(what: str, duration: float, target: str = "") -> Row:
    return Row(what, ms(duration), f"{baseline() / duration:.1f}x faster", target)


def jobs() -> Iterator[Row]:
    yield Row("Baseline: the paper's network alone, per slice", ms(baseline()))
    yield faster("`gloredi-dc`, 300 slices, per slice", command(300)[0] / 300, "8x")
    if convolution_dtype(DEVICE.torch) is not torch.float32:
        yield faster("The same in float32", command(300, float32="1")[0] / 300)
    yield faster(
        "`gloredi`, 100 slices, per slice", command(100, options="--model gloredi")[0] / 100, "2x"
    )
    if DEVICE.torch.type == "cuda":
        warm = seconds(partial(process, scan_of(300), BUILTIN))
        yield Row(
            "300 slices, warm",
            f"{warm:.2f} s",
            f"{300 * baseline() / warm:.1f}x faster",
            "1.5 s, 3x",
        )
    bare = seconds(lambda: child("-c", "import torch"))
    demo = seconds(
        lambda: child("-m", "gloredi", "demo", "-o", fresh("out"), "--simulator", "builtin")
    )
    yield Row(
        "Cold `gloredi demo`",
        f"{demo:.1f} s",
        f"{demo / (3 * bare + baseline()):.2f} of 3 torch imports and a baseline",
        "1",
    )


def projector() -> Iterator[Row]:
    images = torch.from_numpy(scan_of(16).voxels).float() / 1000 + 1
    ours, placed = Projector(Geometry.covering(512, 72), DEVICE.torch), images.to(DEVICE.torch)
    sinograms, angles = project_exactly(ours, placed), np.array(ours.geometry.angles_rad)
    project = seconds(lambda: [project_exactly(ours, part) for part in placed.split(4)], 9) / 16
    back = seconds(lambda: [fbp(ours, part) for part in sinograms.split(4)], 9) / 16
    rays = astra.create_proj_geom("parallel", 1, ours.geometry.detectors, angles)
    line = astra.create_projector("line", rays, astra.create_vol_geom(512, 512))
    one = sinograms[0].cpu().numpy()
    astra.log.disableScreen()
    rivals = [
        (
            "Projection",
            project,
            "ASTRA",
            seconds(lambda: astra.create_sino(images[0].numpy(), line)),
            "25x",
        ),
        (
            "FBP",
            back,
            "ASTRA",
            seconds(lambda: astra.create_reconstruction("FBP", line, one)),
            "25x",
        ),
    ]
    if tomopy_problem() is None:
        import tomopy

        measured = tomopy.project(images.numpy(), angles)
        rivals += [
            (
                "Projection",
                project,
                "TomoPy",
                seconds(lambda: tomopy.project(images.numpy(), angles)) / 16,
                "10x",
            ),
            (
                "FBP",
                back,
                "gridrec",
                seconds(lambda: tomopy.recon(measured, angles, algorithm="gridrec")) / 16,
                "10x",
            ),
        ]
    for what, own, rival, theirs, target in rivals:
        yield Row(f"{what}, per slice", ms(own), f"{theirs / own:.0f}x faster than {rival}", target)


def slicer() -> Iterator[Row]:
    write_nrrd(scan_of(300), source := fresh("ct.nrrd"))
    said = child(Path(__file__).with_name("in_slicer.py"), source)[2]
    scroll, change, panel, console = map(float, said.split()[-4:])
    yield Row(
        "Preview after scrolling", ms(scroll), f"{scroll / baseline():.2f} of the baseline", "0.33"
    )
    yield Row(
        "Preview after changing the views",
        ms(change),
        f"{change / baseline():.2f} of the baseline",
        "1",
    )
    for what, duration in (("Panel", panel), ("Console", console)):
        yield Row(
            f"{what}, 300 slices",
            f"{duration:.1f} s",
            f"{duration / command(300)[0]:.2f} of the command line",
            "1.1",
        )


def memory() -> Iterator[Row]:
    yield Row("Peak memory, 300 slices", f"{command(300)[1] / 1e9:.2f} GB", "", "2 GB")
    (few_time, few_bytes), (many_time, many_bytes) = command(300), command(3000)
    yield Row(
        "3,000 slices",
        f"{many_time:.0f} s",
        f"{many_time / few_time:.1f} times 300 of them",
        "10",
    )
    yield Row(
        "Memory per added voxel, between those two",
        f"{(many_bytes - few_bytes) / (2700 * 512**2):.1f} bytes",
        "",
        "14",
    )
    for size, views in ((512, 720), (1024, 72), (1024, 720)):
        duration, peak = command(3, size, f"--views {views}")
        what = f"Three slices of {size}x{size} at {views} views, cold"
        yield Row(what, f"{duration:.0f} s, {peak / 1e9:.2f} GB", "", "4 GB")


def others() -> Iterator[Row]:
    for what, slices, size, options in (
        ("A single slice", 1, 512, {}),
        ("128x128", 300, 128, {}),
        ("333x333", 8, 333, {}),
        ("71 views", 8, 512, {"views": 71}),
        ("Fan beam", 8, 512, {"geometry": "fan"}),
        ("`tv`", 2, 512, {"model": "tv"}),
    ):
        yield faster(
            f"{what}, warm, per slice",
            seconds(
                partial(process, scan_of(slices, size), Settings.of(**BUILTIN.options() | options)),
                1,
            )
            / slices,
        )
    volume, folder = scan_of(100), fresh("dicom")
    export = seconds(lambda: write_dicom(volume, folder, study_of(None), "CT", 1), 1, warm=False)
    yield Row("DICOM export, per slice", ms(export / 100))
    yield Row("DICOM reading, per slice", ms(seconds(lambda: read_volume(folder), 1) / 100))
    write_nrrd(replace(volume, voxels=volume.voxels[:8]), source := fresh("ct.nrrd"))
    yield faster(
        "`evaluate`, per slice",
        seconds(lambda: run_study("evaluate", source, views=72, simulator="builtin"), 1) / 8,
    )
    prepare(source, prepared := fresh("slices.npz"))
    with closing(SliceCache(prepared)) as slices_on_disk:
        for variant in "NE":
            recipe = Recipe(size=(256,), views=(72,), geometry=("parallel",), variant=variant)
            model = starting_model(recipe)
            model.network.place(DEVICE.torch)
            batches = Batches(
                slices_on_disk, slices_on_disk.split(0)[0], model, recipe, DEVICE.torch
            )
            step = partial(Distiller(model.network, recipe).step, batches[0], 1e-4)
            yield Row(f"Training step of two 256x256 slices, variant {variant}", ms(seconds(step)))


def architectures() -> Iterator[Row]:
    for name in ARCHITECTURES:
        duration, peak = child(Path(__file__).with_name("network_alone.py"), name, 256)[2].split()
        yield Row(f"`{name}` alone at 256x256", f"{ms(float(duration))}, {int(peak) / 1e6:.0f} MB")


GROUPS: list[Callable[[], Iterator[Row]]] = [jobs, projector, slicer, memory, others, architectures]

if __name__ == "__main__":
    keep_freed_memory()
    print(f"{DEVICE.description}, {torch.get_num_threads()} threads, torch {torch.__version__}\n")
    print("| What | Measured | Ratio | Target |\n|---|---|---|---|")
    for group in GROUPS:
        if group.__name__ in sys.argv or len(sys.argv) == 1:
            for row in group():
                print(f"| {' | '.join(row)} |", flush=True)
    SCRATCH.cleanup()
