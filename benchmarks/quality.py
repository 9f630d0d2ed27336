"""Prints the model card's tables of corners and lesions.

python benchmarks/quality.py SERIES X Y Z

SERIES is an abdominal CT that was not trained on, and X Y Z a point of its liver in LPS.
"""

import sys
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from pydicom.data import get_testdata_file

from gloredi.io.volumes import SAMPLE, read_volume
from gloredi.pipeline import process
from gloredi.runtime.allocator import keep_freed_memory
from gloredi.settings import USUAL_VIEWS, Settings
from gloredi.studies.lesion import Lesion, lesion_test
from gloredi.volume import Volume

DIAMETERS_MM = (4, 6, 8, 12, 16, 24, 32)
NEARBY_MM = ((0, 0), (10, 0), (0, 10))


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


def lesions(volume: Volume, point: list[float]) -> None:
    index, row, column = volume.locate(point)
    stack, clean = volume.stack((index, index)), Settings.of(photons=None)
    print("\n| Diameter |", " | ".join(f"{views} views" for views in USUAL_VIEWS), "|")
    for diameter in DIAMETERS_MM:
        shares = []
        for down, across in np.divide(NEARBY_MM, stack.spacing_mm):
            test = lesion_test(
                stack, Lesion(row + down, column + across, diameter), clean, USUAL_VIEWS
            )
            shares.append([one["contrast_kept"] for one in test.rows if one["method"] == "gloredi"])
        print(
            f"| {diameter} mm |",
            " | ".join(f"{fmean(s):.0%}" for s in zip(*shares, strict=True)),
            "|",
            flush=True,
        )

    rows, columns = np.ogrid[: stack.hu.shape[1], : stack.hu.shape[2]]
    liver = np.hypot(rows - row, columns - column) * stack.spacing_mm[0] < 20
    biases = []
    for views in USUAL_VIEWS:
        student = process(volume, Settings.of(views=views, slices=(index, index))).gloredi
        biases.append(f"{(student.stack().hu - stack.hu)[0][liver].mean():+.1f}")
    print("\nBias in 40 mm of liver, in HU:", ", ".join(biases))


if __name__ == "__main__":
    keep_freed_memory()
    lesions(read_volume(sys.argv[1]), [float(mm) for mm in sys.argv[2:5]])
    corners()
