"""Prints the model card's figures for brains, sizes, corners and angles, from unseen slices.

python benchmarks/quality.py [MODEL]
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from pydicom.data import get_testdata_file
from scipy.ndimage import binary_erosion, gaussian_filter

from gloredi import Settings, Volume, process, read_volume, reconstruct
from gloredi.ct.scanner import Scanner
from gloredi.ct.units import to_density
from gloredi.io.volumes import SAMPLE
from gloredi.pipeline.metrics import measure
from gloredi.runtime.allocator import keep_freed_memory
from gloredi.runtime.arrays import to_array, to_tensor

BODY, HEAD = read_volume(SAMPLE), read_volume(str(get_testdata_file("693_UNCR.dcm")))
MODEL = sys.argv[1] if sys.argv[1:] else Settings.model


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def psnr(volume: Volume, **options: Any) -> str:
    metrics = process(volume, Settings.of(model=MODEL, **options)).metrics
    return " / ".join(f"{metrics[key]['wide']['psnr_db']:.1f}" for key in ("gloredi", "fbp"))


def corners() -> None:
    rows, columns = np.ogrid[:512, :512]
    rods = (np.hypot(rows - 150, columns - 235) < 5) | (np.hypot(rows - 150, columns - 295) < 5)
    scans: dict[str, tuple[Volume, dict[str, Any]]] = {
        "Abdomen": (BODY, {}),
        "Head": (HEAD, {}),
        "Two metal rods": (replace(BODY, voxels=np.where(rods, 10_000, BODY.voxels)), {}),
        "48-pixel crop": (replace(BODY, voxels=BODY.voxels[:, 160:208, 240:288]), {}),
        "Abdomen, fan": (BODY, {"geometry": "fan"}),
        "Abdomen, paper": (BODY, {"geometry": "paper"}),
        "Abdomen at 1024": (BODY, {"size": 1024}),
    }
    settings = [(views, photons) for views in (9, 720) for photons in (1e4, None)]
    print_row("Scan", *(f"{n} views, {'1e4' if p else 'no noise'}" for n, p in settings))
    for name, (volume, options) in scans.items():
        print_row(name, *(psnr(volume, views=n, photons=p, **options) for n, p in settings))


def sizes() -> None:
    counts = (18, 72, 144)
    print_row("Size", *(f"{views} views" for views in counts))
    for size in (512, 528, 544, 608, 1024, 2048):
        print_row(size, *(psnr(BODY, size=size, views=views) for views in counts))


def angles() -> None:
    """Through `reconstruct`, which is told the angles and estimates the noise."""
    stack, counts = BODY.stack(), (18, 72, 144)
    truth, pixel_mm = to_tensor(stack.hu, np.float32).clamp(min=-1000), stack.spacing_mm[0]

    def scored(degrees: np.ndarray) -> str:
        settings = Settings(views=len(degrees))
        even = Scanner(settings, 512, pixel_mm).geometry
        own = replace(even, angles_rad=tuple(np.radians(degrees).tolist()))
        views = Scanner(settings, 512, pixel_mm, own).line_integrals(to_density(truth), [0])
        result = reconstruct(
            to_array(views[0]), size=512, pixel_mm=pixel_mm, angles=degrees, model=MODEL
        )
        images = {key: getattr(result, key).stack().hu for key in ("gloredi", "fbp")}
        figures = measure(truth, {key: to_tensor(hu, np.float32) for key, hu in images.items()})
        return " / ".join(f"{figures[key]['wide']['psnr_db'][0]:.1f}" for key in images)

    kinds: dict[str, Callable[[int], np.ndarray]] = {
        "Even": lambda n: np.arange(n) * 180 / n,
        "Golden": lambda n: np.arange(n) * 90 * (5**0.5 - 1) % 180,
        "Random": lambda n: np.random.default_rng(0).uniform(0, 180, n),
        "A whole turn, one view more": lambda n: np.arange(n + 1) * 360 / (n + 1),
        "150 degrees": lambda n: np.arange(n) * 150 / n,
    }
    print_row("Angles", *(f"{views} views" for views in counts))
    for name, degrees in kinds.items():
        print_row(name, *(scored(degrees(views)) for views in counts))


def brain() -> None:
    """The root mean square error inside the brain, and the same after the best plain blur."""
    truth = HEAD.stack().hu[0]
    inside = binary_erosion((truth > 0) & (truth < 80), iterations=8)
    print_row("Views", "Error (HU)", "After a blur")
    for views in (36, 72, 144, 288):
        image = process(HEAD, Settings(model=MODEL, views=views)).gloredi.stack().hu[0]
        errors = [
            np.sqrt(np.square(gaussian_filter(image.astype(float), sigma) - truth)[inside].mean())
            for sigma in (0, 0.5, 1, 1.5, 2)
        ]
        print_row(views, f"{errors[0]:.2f}", f"{min(errors[1:]):.2f}")


if __name__ == "__main__":
    keep_freed_memory()
    for table in (brain, sizes, corners, angles):
        table()
        print()
