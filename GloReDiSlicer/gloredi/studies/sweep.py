"""The same slices at several view counts."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gloredi.ct.dose import share_percent
from gloredi.io.sheets import Sheet, caption, colour_of, curve
from gloredi.progress import Progress, part_of
from gloredi.report import COLUMNS, REFERENCE, Report, metrics_table, titles
from gloredi.studies.base import Findings, Study
from gloredi.studies.grid import Box, Grid
from gloredi.studies.parameters import Cropped
from gloredi.studies.rows import DOSE_TITLE, OwnDose, dose_caption
from gloredi.volume import Stack, Volume

if TYPE_CHECKING:
    from gloredi.pipeline.engine import Engine

Run = tuple[dict[str, np.ndarray], Report]
"""The pictured part of the middle slice in each image, and the report of all the slices."""


def sweep(volume: Volume, engine: "Engine", parameters: Cropped, progress: Progress) -> Findings:
    slices = engine.settings.slices or (volume.slice_count // 2,) * 2
    engines = [engine.varied(views=count, slices=slices) for count in parameters.views]
    stack, own = engines[0].stack(volume), OwnDose(volume, engine.settings)
    grid = Grid.of(engine, stack)
    runs = list(run_each(engines, stack, grid.cropped(parameters.crop), own, progress))
    reports = [report for _, report in runs]
    sheet = Sheet(
        len(engine.titles),
        1 + len(runs),
        384,
        runs[0][0][REFERENCE],
        grid.aspect,
        parameters.shown_hu,
    )
    _draw(sheet, runs)
    table = metrics_table(reports)
    shares = [share_percent(one["dose"]["share"]) for one in reports for _ in engine.titles]
    for line, cell in zip(table, [DOSE_TITLE, *shares], strict=True):
        line.append(cell)
    picture = sheet.png(figures_note(stack, parameters, own))
    return Findings(table, {"dose": own.record, "runs": reports}, picture, own.text)


def run_each(
    engines: "list[Engine]", stack: Stack, shown: Box, own: OwnDose, progress: Progress
) -> Iterator[Run]:
    middle = len(stack.wanted) // 2
    for done, one in enumerate(engines):
        images, report = one.process(stack, part_of(progress, done, len(engines), "scans"))
        images.setdefault(REFERENCE, stack.core.hu)
        del report["per_slice"]
        report["dose"] = own.of(one.settings)
        yield {key: hu[middle][shown].copy() for key, hu in images.items()}, report


def figures_note(stack: Stack, parameters: Cropped, own: OwnDose) -> str:
    """For a picture's footer: what its figures stand for."""
    count = len(stack.wanted)
    slices = f"means of {count} whole slices" if count > 1 else "of the whole slice"
    return f"Figures are {slices}. " * (count > 1 or bool(parameters.crop)) + own.note


def _draw(sheet: Sheet, runs: list[Run]) -> None:
    """A row for each method, and quality against views below the reference."""
    sheet.tile(0, 0, runs[0][0][REFERENCE], "Reference")
    views = [report["settings"]["views"] for _, report in runs]
    plot = sheet.plot(1, 0, "Views", COLUMNS[0].title)
    for row, (key, method) in enumerate(runs[0][1]["methods"].items()):
        for column, (images, report) in enumerate(runs, 1):
            figures = caption(report["metrics"][key]) + dose_caption(report["dose"]["share"])
            sheet.tile(row, column, images[key], titles(report)[key], figures)
        scores = [COLUMNS[0].of(report["metrics"][key]) for _, report in runs]
        curve(plot, views, scores, colour_of(row), method["title"])


STUDY = Study(
    "sweep",
    "view sweep",
    "Reconstruct the middle slice, or a range of slices, at several view counts.",
    Cropped,
    sweep,
)
