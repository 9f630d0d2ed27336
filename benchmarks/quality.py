"""Prints the model card's figures for sizes, corners and brains, from slices not trained on.

python benchmarks/quality.py [MODEL]
"""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
from pydicom.data import get_testdata_file
from scipy.ndimage import binary_erosion, gaussian_filter

from gloredi import Settings, Volume, process, read_volume
from gloredi.io.volumes import SAMPLE
from gloredi.runtime.allocator import keep_freed_memory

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
    for table in (brain, sizes, corners):
        table()
        print()
