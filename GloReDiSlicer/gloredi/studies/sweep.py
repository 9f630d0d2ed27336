"""The same slices at several view counts."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gloredi.ct.dose import share_percent
from gloredi.errors import GloReDiError
from gloredi.hounsfield import AIR_HU
from gloredi.io.sheets import Sheet, caption, colour_of, curve
from gloredi.progress import Progress, part_of
from gloredi.report import COLUMNS, REFERENCE, Report, metrics_table, titles
from gloredi.settings import Settings
from gloredi.studies.base import Findings, Study
from gloredi.studies.grid import Box, Grid
from gloredi.studies.parameters import Cropped
from gloredi.studies.rows import DOSE_TITLE, OwnDose, dose_caption
from gloredi.volume import Stack, Volume

if TYPE_CHECKING:
    from gloredi.pipeline.engine import Engine

type Run = tuple[dict[str, np.ndarray], Report]
"""The pictured part of the middle slice in each image, and the report of all the slices."""


def sweep(volume: Volume, engine: "Engine", parameters: Cropped, progress: Progress) -> Findings:
    slices = chosen_slices(volume, engine.settings)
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


def chosen_slices(volume: Volume, settings: Settings) -> tuple[int, int]:
    """The settings' range, or else the middle slice, or the nearest to it that is not empty."""
    span = volume.span(settings.slices)
    for index in sorted(span, key=lambda index: abs(index - span[len(span) // 2])):
        if _filled(volume.stack((index, index))):
            return settings.slices or (index, index)
    raise GloReDiError(
        "The chosen slices are empty, so any method gets them right. Choose some through the body."
    )


def _filled(stack: Stack) -> list[int]:
    """Which of its wanted slices are not empty, and so count in the figures."""
    from gloredi.pipeline.metrics import is_empty
    from gloredi.runtime.arrays import to_tensor

    slices = (np.maximum(hu[None].astype(np.float32, order="C"), AIR_HU) for hu in stack.core.hu)
    return [number for number, hu in enumerate(slices) if not is_empty(to_tensor(hu))]


def run_each(
    engines: "list[Engine]", stack: Stack, shown: Box, own: OwnDose, progress: Progress
) -> Iterator[Run]:
    filled = _filled(stack)
    middle = filled[len(filled) // 2]
    for done, one in enumerate(engines):
        images, report = one.process(stack, part_of(progress, done, len(engines), "scans"))
        images.setdefault(REFERENCE, stack.core.hu)
        del report["per_slice"]
        report["dose"] = own.of(one.settings)
        yield {key: hu[middle][shown].copy() for key, hu in images.items()}, report


def figures_note(stack: Stack, parameters: Cropped, own: OwnDose) -> str:
    """For a picture's footer: what its figures stand for."""
    count = len(_filled(stack))
    slices = f"means of {count} whole slices" if count > 1 else "of the whole slice"
    is_plain = len(stack.wanted) == 1 and not parameters.crop
    rest = "; the others are empty" * (count < len(stack.wanted))
    return f"Figures are {slices}{rest}. " * (not is_plain) + own.note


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
