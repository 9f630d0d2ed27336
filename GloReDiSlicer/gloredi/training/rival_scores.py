"""Trained models on the held-out patients: their figures, and a sheet of their images."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from gloredi.io.sheets import Sheet, caption
from gloredi.pipeline.engine import Engine, StackResult
from gloredi.pipeline.statistics import Score, paired_differences
from gloredi.progress import Progress, silent
from gloredi.report import COLUMNS, FBP, REFERENCE, Table, extend_figures, mean_figures
from gloredi.training.slice_cache import Slice, SliceCache
from gloredi.training.validation import SOURCE_WIDTHS
from gloredi.volume import Stack
from gloredi.windows import METRIC_WINDOWS

SLICES_PER_PATIENT = 3
_ROWS, _WIDE_ROWS, _TILE = 6, 2, 256


def scored_slices(cache: SliceCache, held_out: np.ndarray) -> list[list[int]]:
    """For each patient, the numbers of a few slices that are spread evenly over theirs."""
    chosen = []
    for patient in np.unique(cache.patients[held_out]):
        own = held_out[cache.patients[held_out] == patient]
        places = (np.arange(SLICES_PER_PATIENT) + 0.5) * len(own) / SLICES_PER_PATIENT
        chosen.append(np.unique(own[places.astype(int)]).tolist())
    return chosen


def _run(engine: Engine, one: Slice, number: int, views: int) -> StackResult:
    source_mm = SOURCE_WIDTHS * one.pixel_mm * len(one.hu)
    stack = Stack(one.hu[None], (one.pixel_mm, one.pixel_mm), [number], [0])
    engine = engine.varied(views=views, source_mm=source_mm)
    return engine.collect(engine.source(stack), True, silent)


def quality(
    engine: Engine,
    cache: SliceCache,
    patients: list[list[int]],
    view_counts: Sequence[int],
    progress: Progress,
) -> dict[str, Any]:
    """`rows` of means over the patients, and the paired `differences` between the methods."""
    scores: list[Score] = []
    for patient, numbers in enumerate(patients):
        progress(patient, len(patients), "scoring")
        for views in view_counts:
            per_slice: dict[str, Any] = {}
            for number in numbers:
                result = _run(engine, cache[number], number, views)
                extend_figures(per_slice, result.report["per_slice"])
            for key, figures in mean_figures(per_slice).items():
                title = engine.titles[key]
                scores.append(Score(patient, patient, title, {"views": views}, figures))
    per_patient: dict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
    for score in scores:
        listed = {w: {m: [x] for m, x in own.items()} for w, own in score.figures.items()}
        extend_figures(per_patient[score.method, score.settings["views"]], listed)
    rows = [
        {"model": title, "views": views, "metrics": mean_figures(own), "per_patient": own}
        for (title, views), own in per_patient.items()
    ]
    return {"rows": rows, "differences": paired_differences(scores)}


def quality_table(figures: dict[str, Any], fbp_title: str) -> Table:
    columns = COLUMNS[:4]
    gains = {
        (row["first"]["method"], row["first"]["views"]): COLUMNS[0].of(row["metrics"])
        for row in figures["differences"]
        if row["second"] == {"method": fbp_title, "views": row["first"]["views"]}
    }
    table: Table = [["Method", "Views", *(c.title for c in columns), "Over FBP (dB)", "95% ±"]]
    for row in figures["rows"]:
        cells = [round(column.of(row["metrics"]), column.digits) for column in columns]
        gain = gains.get((row["model"], row["views"]))
        over = "" if gain is None else round(gain["mean"], 2)
        half = round(gain["interval"][1] - gain["mean"], 2) if gain and gain["interval"] else ""
        table.append([row["model"], row["views"], *cells, over, half])
    return table


def picture(
    engine: Engine, cache: SliceCache, patients: list[list[int]], view_counts: Sequence[int]
) -> bytes:
    """As the paper's Figure S3: a column for each method, and rows of rising view counts.

    Each row is the middle slice of one of the patients with the widest fields, so no result
    decides what is shown.
    """
    count = min(_ROWS, max(len(patients), len(view_counts)))
    wide, narrow = METRIC_WINDOWS["wide"], METRIC_WINDOWS["soft_tissue"]
    wide_rows = min(_WIDE_ROWS, count // 2)
    sheet = Sheet(count, len(engine.titles) + 1, _TILE, np.empty((1, 1)), 1, narrow)
    middles = [numbers[len(numbers) // 2] for numbers in patients]
    middles.sort(key=lambda number: -cache.sides[number] * cache.pixels_mm[number])
    for row in range(count):
        number, views = middles[row % len(middles)], view_counts[row * len(view_counts) // count]
        images, report = _run(engine, cache[number], number, views)
        for column, (key, (hu,)) in enumerate(images.items()):
            shown = np.asarray(np.interp(hu, wide, narrow)) if row < wide_rows else hu
            title = "Reference" if key == REFERENCE else engine.titles[key]
            title += f", {views} views" * (key == FBP)
            figures = "" if key == REFERENCE else caption(report["metrics"][key])
            sheet.tile(row, column, shown, title, figures)
    first = "The first row has" if wide_rows == 1 else f"The first {wide_rows} rows have"
    return sheet.png(f"{first} {wide[0]} to {wide[1]} HU. Others: " if wide_rows else "")
