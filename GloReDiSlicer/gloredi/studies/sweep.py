"""The same slices at several view counts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gloredi.io.sheets import INK, Sheet, caption, colour_of
from gloredi.options import Options, same_as
from gloredi.progress import Progress, part_of
from gloredi.report import COLUMNS, REFERENCE, Report, metrics_table, titles
from gloredi.settings import VIEW_COUNTS
from gloredi.studies.base import Findings, Study
from gloredi.volume import Volume
from gloredi.windows import WINDOW, window_of

if TYPE_CHECKING:
    from gloredi.pipeline.engine import Engine


@dataclass(frozen=True)
class Parameters(Options):
    views: tuple[int, ...] = same_as(VIEW_COUNTS)
    window: str = same_as(WINDOW)


def sweep(volume: Volume, engine: "Engine", parameters: Parameters, progress: Progress) -> Findings:
    slices = engine.settings.slices or (volume.slice_count // 2,) * 2
    engines = [engine.varied(views=count, slices=slices) for count in parameters.views]
    stack = engines[0].stack(volume)
    middle = len(stack.wanted) // 2
    shown, reports = [], []
    for done, one in enumerate(engines):
        images, report = one.process(stack, part_of(progress, done, len(engines), "view counts"))
        images.setdefault(REFERENCE, stack.core.hu)
        shown.append({key: hu[middle].copy() for key, hu in images.items()})
        del report["per_slice"]
        reports.append(report)
    rows_mm, columns_mm = engine.source(stack).frame.spacing_mm
    picture = _draw(shown, reports, rows_mm / columns_mm, window_of(parameters.window))
    return Findings(metrics_table(reports), {"runs": reports}, picture)


def _draw(
    shown: list[dict[str, np.ndarray]],
    reports: list[Report],
    aspect: float,
    window: tuple[int, int],
) -> bytes:
    """A row for each method, and quality against views below the reference."""
    methods, reference = reports[0]["methods"], shown[0][REFERENCE]
    sheet = Sheet(len(methods), 1 + len(reports), 384, reference, aspect, window)
    sheet.tile(0, 0, reference, "Reference")
    views = [report["settings"]["views"] for report in reports]
    plot = sheet.plot(1, 0, "Views", COLUMNS[0].title)
    for row, (key, method) in enumerate(methods.items()):
        for column, (images, report) in enumerate(zip(shown, reports, strict=True), 1):
            sheet.tile(
                row, column, images[key], titles(report)[key], caption(report["metrics"][key])
            )
        scores = [COLUMNS[0].of(report["metrics"][key]) for report in reports]
        label = method["title"].replace("$", r"\$")
        plot.semilogx(views, scores, "o-", color=colour_of(row), label=label)
    plot.set_xticks(views, map(str, views))
    plot.minorticks_off()
    plot.legend(labelcolor=INK, frameon=False)
    return sheet.png()


STUDY = Study(
    "sweep",
    "view sweep",
    "Reconstruct the middle slice, or a range of slices, at several view counts.",
    Parameters,
    sweep,
)
