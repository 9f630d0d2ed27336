"""Prints the model card's checks of staggered views, and draws the README's picture of them.

python benchmarks/staggered.py SERIES [MODEL]

SERIES is CRLM-CT-1004, an abdomen in slices of 5 mm that was not trained on.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from gloredi import Settings, Volume, process, read_volume
from gloredi.io.sheets import Sheet
from gloredi.report import Result
from gloredi.runtime.allocator import keep_freed_memory
from gloredi.windows import PRESETS

PICTURE = Path(__file__).parents[1] / "Resources" / "Screenshots" / "staggered.png"
LIVER_LPS, SHOWN_SLICE = (-95, 0, -275), 24
SERIES, MODEL = read_volume(sys.argv[1]), sys.argv[2] if sys.argv[2:] else Settings.model


def run(volume: Volume, **options: Any) -> Result:
    return process(volume, Settings.of(model=MODEL, **options))


def scores(volume: Volume, **options: Any) -> np.ndarray:
    return np.array(run(volume, **options).report["per_slice"]["gloredi"]["wide"]["psnr_db"])


def spacings() -> None:
    print("| Slices | Gain at 18 views | at 72 | Least of a slice |")
    for what, step, merged in (("5 mm", 1, 1), ("10 mm", 2, 2), ("5 mm, 15 mm apart", 3, 1)):
        firsts = np.arange(6) * step + 14
        voxels = np.mean([SERIES.voxels[firsts + at] for at in range(merged)], 0)
        volume = Volume(voxels, SERIES.affine @ np.diag([1, 1, step, 1]))
        gains = [scores(volume, views=n, stagger=True) - scores(volume, views=n) for n in (18, 72)]
        print(
            f"| {what} | {gains[0].mean():+.2f} | {gains[1].mean():+.2f} | {np.min(gains):+.2f} |"
        )


def lone_lesion() -> None:
    """12 mm and -50 HU in one slice, at 36 noise-free views, for each of the three turns."""
    first, row, column = SERIES.locate(LIVER_LPS)
    shares = []
    for index in range(first - 1, first + 2):
        stack = SERIES.stack((first - 4, first + 4))
        rows, columns = np.ogrid[: stack.hu.shape[1], : stack.hu.shape[2]]
        radii = np.hypot(rows - row, columns - column) * stack.spacing_mm[0] / 6
        at, hu = index - first + 4, stack.hu.astype(np.float32)
        clean = SERIES.with_stack(hu.copy(), (first - 4, first + 4))
        hu[at] -= 50 * (radii <= 1)
        present, absent = (
            run(one, views=36, photons=None, stagger=True).gloredi.stack().hu[at - 1 : at + 2]
            for one in (SERIES.with_stack(hu, (first - 4, first + 4)), clean)
        )
        shares.append((present - absent)[:, radii <= 0.75].mean(1) / -50)
    before, own, after = np.mean(shares, 0)
    print(
        f"\nA lesion in one slice keeps {own:.0%}; its neighbours show {before:.0%}, {after:.0%}."
    )


def banding_and_picture() -> None:
    """Banding is how far the errors of the three turns differ, in the mean of the soft tissue."""
    part = SERIES.part((SHOWN_SLICE - 4, SHOWN_SLICE + 4))
    truth = part.stack()
    soft = (truth.hu > 0) & (truth.hu < 200)
    body = np.nonzero(truth.hu[4] > -300)
    crop = tuple(
        slice(*np.percentile(axis, [0.1, 96 + 3.9 * at]).astype(int) + [-12, 12])
        for at, axis in enumerate(body)
    )
    sheet = Sheet(1, 3, 512, truth.hu[4][crop], 1, PRESETS["abdomen"])
    sheet.tile(0, 0, truth.hu[4][crop], "Reference")
    for column, stagger in enumerate((False, True), 1):
        result = run(part, views=18, stagger=stagger)
        hu = result.gloredi.stack().hu
        biases = [(hu - truth.hu)[turn::3][soft[turn::3]].mean() for turn in range(3)]
        print(f"Staggered {stagger}: the turns' biases span {np.ptp(biases):.2f} HU")
        figure = result.report["per_slice"]["gloredi"]["wide"]["psnr_db"][4]
        title = f"gloredi-dc, 18 {'staggered ' * stagger}views"
        sheet.tile(0, column, hu[4][crop], title, f"{figure:.1f} dB")
    PICTURE.write_bytes(sheet.png())


if __name__ == "__main__":
    keep_freed_memory()
    banding_and_picture()
    spacings()
    lone_lesion()
