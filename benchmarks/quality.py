"""Prints the model card's table of corners, and the liver's bias.

python benchmarks/quality.py SERIES X Y Z

SERIES is an abdominal CT that was not trained on, and X Y Z a point of its liver in LPS.
"""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
from pydicom.data import get_testdata_file

from gloredi.io.volumes import SAMPLE, read_volume
from gloredi.pipeline import process
from gloredi.runtime.allocator import keep_freed_memory
from gloredi.settings import USUAL_VIEWS, Settings
from gloredi.volume import Volume


def corners() -> None:
    body = read_volume(SAMPLE)
    rows, columns = np.ogrid[:512, :512]
    rods = (np.hypot(rows - 150, columns - 235) < 5) | (np.hypot(rows - 150, columns - 295) < 5)
    scans: dict[str, tuple[Volume, dict[str, Any]]] = {
        "Abdomen": (body, {}),
        "Abdomen, fan": (body, {"geometry": "fan"}),
        "Abdomen, paper": (body, {"geometry": "paper"}),
        "Abdomen at 1024": (body, {"size": 1024}),
        "Head": (read_volume(str(get_testdata_file("693_UNCR.dcm"))), {}),
        "48-pixel crop": (replace(body, voxels=body.voxels[:, 160:208, 240:288]), {}),
        "Two metal rods": (replace(body, voxels=np.where(rods, 10_000, body.voxels)), {}),
    }
    settings = [(views, photons) for views in (9, 720) for photons in (1e4, None)]
    print(
        "| Scan |",
        " | ".join(
            f"{views} views, {photons and '1e4' or 'no noise'}" for views, photons in settings
        ),
        "|",
    )
    for name, (volume, options) in scans.items():
        cells = []
        for views, photons in settings:
            metrics = process(volume, Settings.of(views=views, photons=photons, **options)).metrics
            cells.append(
                " / ".join(f"{metrics[m]['wide']['psnr_db']:.1f}" for m in ("gloredi", "fbp"))
            )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def bias(volume: Volume, point: list[float]) -> None:
    index, row, column = volume.locate(point)
    stack = volume.stack((index, index))
    rows, columns = np.ogrid[: stack.hu.shape[1], : stack.hu.shape[2]]
    liver = np.hypot(rows - row, columns - column) * stack.spacing_mm[0] < 20
    biases = []
    for views in USUAL_VIEWS:
        student = process(volume, Settings.of(views=views, slices=(index, index))).gloredi
        biases.append(f"{(student.stack().hu - stack.hu)[0][liver].mean():+.1f}")
    print("\nBias in 40 mm of liver, in HU:", ", ".join(biases))


if __name__ == "__main__":
    keep_freed_memory()
    bias(read_volume(sys.argv[1]), [float(mm) for mm in sys.argv[2:5]])
    corners()
