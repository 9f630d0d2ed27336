"""How much of a lesion survives: the same scan with and without one that we put in."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.hounsfield import AIR_HU
from gloredi.io.sheets import Sheet
from gloredi.options import Number, Options, Several, option, same_as
from gloredi.progress import Progress
from gloredi.report import REFERENCE, Table
from gloredi.settings import VIEW_COUNTS
from gloredi.studies.base import Findings, Study
from gloredi.volume import Stack, Volume
from gloredi.windows import WINDOW, window_of

if TYPE_CHECKING:
    from gloredi.pipeline.engine import Engine

CORE, RING = 0.75, (1.25, 2.0)
"""Contrast is read in the core and noise in the ring, both in radii of the lesion."""
_POINT = Several(Number(-1e6, 1e6), count=3)


@dataclass(frozen=True)
class Parameters(Options):
    ras: tuple[float, ...] | None = option(
        None, _POINT, "the centre in mm, as Slicer shows it", metavar=("R", "A", "S")
    )
    lps: tuple[float, ...] | None = option(
        None, _POINT, "the centre in mm, as DICOM gives it", metavar=("L", "P", "S")
    )
    diameter: float = option(12.0, Number(0.01, 200), "in mm", title="Diameter", metavar="MM")
    contrast: float = option(
        -50.0, Number(-5000, 5000), "in HU; negative is darker", title="Contrast", metavar="HU"
    )
    views: tuple[int, ...] = same_as(VIEW_COUNTS)
    window: str = same_as(replace(WINDOW, default="abdomen"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.ras is None) == (self.lps is None):
            ras, lps = self.mention("ras"), self.mention("lps")
            raise GloReDiError(f"Use either {ras} or {lps} to place the lesion.")
        if abs(self.contrast) < 1:
            raise GloReDiError("The lesion's contrast must be at least 1 HU darker or brighter.")


@dataclass(frozen=True)
class Lesion:
    """A disc in a stack's slice."""

    row: float
    column: float
    diameter_mm: float
    contrast_hu: float


def lesion_test(
    volume: Volume, engine: "Engine", parameters: Parameters, progress: Progress
) -> Findings:
    """Both scans get the same noise, so their difference is the lesion alone."""
    index, row, column = volume.locate(
        parameters.lps or np.multiply(parameters.ras or 0, (-1, -1, 1))
    )
    lesion = Lesion(row, column, parameters.diameter, parameters.contrast)
    engines = [engine.varied(views=count, slices=(index, index)) for count in parameters.views]
    stack = engines[0].stack(volume)
    frame = engine.source(stack).frame
    if lesion.diameter_mm < 2 * max(frame.spacing_mm):
        raise GloReDiError(
            f"A lesion must span two pixels. Make it {2 * max(frame.spacing_mm):.1f} mm or wider."
        )
    hu = np.maximum(stack.hu.astype(np.float32), AIR_HU)
    fine = _radii(stack, lesion, (4 * hu.shape[1], 4 * hu.shape[2]))
    covered = (fine <= 1).reshape(hu.shape[1], 4, -1, 4).mean((1, 3))
    hu[stack.wanted.start] += lesion.contrast_hu * covered

    radii = _radii(stack, lesion, frame.shape)
    core, ring = radii <= CORE, (radii >= RING[0]) & (radii <= RING[1])
    near = np.nonzero(radii <= max(4, 50 / lesion.diameter_mm))
    around = tuple(slice(indices.min(), indices.max() + 1) for indices in near)
    if not core.any() or ring.sum() < 2:
        raise GloReDiError("The lesion does not fit in the slice. Move it, or make it smaller.")
    rows: list[dict[str, Any]] = []
    images = []

    def add(method: str, view_count: int | None, present: np.ndarray, absent: np.ndarray) -> None:
        contrast, noise = float((present - absent)[core].mean()), float(present[ring].std())
        if not rows and contrast / lesion.contrast_hu < 0.5:
            raise GloReDiError(
                "The point lies in air, where nothing can be darker. Move it into tissue."
            )
        inserted = rows[0]["contrast_hu"] if rows else contrast
        figures = {"contrast_kept": contrast / inserted, "contrast_hu": contrast, "noise_hu": noise}
        cnr = contrast * np.sign(inserted) / noise if noise else None
        rows.append({"method": method, "views": view_count, **figures, "cnr": cnr})
        images.append(present[around])

    for done, one in enumerate(engines):
        progress(done, len(engines), "view counts")
        present, absent = one.images(replace(stack, hu=hu)), one.images(stack)
        for key in list(present)[bool(rows) :]:
            add(
                key,
                None if key == REFERENCE else one.settings.views,
                present[key][0],
                absent[key][0],
            )
    progress(1, 1, "view counts")
    named = {REFERENCE: "Reference", **engine.titles}
    aspect = frame.spacing_mm[0] / frame.spacing_mm[1]
    sheet = Sheet(
        len(named) - 1, 1 + len(engines), 300, images[0], aspect, window_of(parameters.window)
    )
    _draw(sheet, rows, images, named)
    picture = sheet.png(f"{lesion.diameter_mm:g} mm, {lesion.contrast_hu:+g} HU. ")
    settings = {k: v for k, v in engines[0].settings.recorded().items() if k != "views"}
    details = {"settings": settings, "lesion": asdict(lesion), "rows": rows}
    return Findings(_table(rows, named), details, picture)


def _radii(stack: Stack, lesion: Lesion, shape: tuple[int, int]) -> np.ndarray:
    """Each pixel's distance from the lesion's centre, in its radii, on any grid over the slice."""
    rows, columns = (
        (((np.arange(count) + 0.5) * stored / count - 0.5 - centre) * mm).astype(np.float32)
        for count, stored, centre, mm in zip(
            shape, stack.hu.shape[1:], (lesion.row, lesion.column), stack.spacing_mm, strict=True
        )
    )
    return np.hypot(rows[:, None], columns) / (lesion.diameter_mm / 2)


def _table(rows: list[dict[str, Any]], named: dict[str, str]) -> Table:
    table: Table = [["Method", "Views", "Contrast kept (%)", "Contrast (HU)", "Noise (HU)", "CNR"]]
    for row in rows:
        figures = [100 * row["contrast_kept"], row["contrast_hu"], row["noise_hu"]]
        cnr = "" if row["cnr"] is None else round(row["cnr"], 2)
        table.append(
            [named[row["method"]], row["views"] or "", *(round(x, 1) for x in figures), cnr]
        )
    return table


def _draw(
    sheet: Sheet, rows: list[dict[str, Any]], images: list[np.ndarray], named: dict[str, str]
) -> None:
    for number, (row, image) in enumerate(zip(rows, images, strict=True)):
        column, line = divmod(number - 1, len(named) - 1) if number else (-1, 0)
        title = named[row["method"]] + (f", {row['views']} views" if number else "")
        cnr = "" if row["cnr"] is None else f", CNR {row['cnr']:.1f}"
        sheet.tile(
            line, column + 1, image, title, f"{row['contrast_kept']:.0%} of the contrast{cnr}"
        )


STUDY = Study(
    "lesion",
    "lesion test",
    "Insert a lesion, and measure how much of it each method keeps.",
    Parameters,
    lesion_test,
    unused=("slices",),
)
