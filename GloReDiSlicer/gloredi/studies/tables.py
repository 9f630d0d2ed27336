"""The studies' figures as rows of cells, for a terminal, a table node or a spreadsheet."""

from collections.abc import Sequence
from typing import Any

from gloredi.report import COLUMNS, METHODS, image_title

Table = list[list[Any]]
"""The first row holds the titles."""


def figure_cells(figures: dict[str, Any]) -> list[float]:
    return [round(column.of(figures), column.digits) for column in COLUMNS]


def metrics_table(reports: Sequence[dict[str, Any]]) -> Table:
    table: Table = [["Method", "Views", *(column.title for column in COLUMNS)]]
    for report in reports:
        settings = report["settings"]
        for method in METHODS:
            cells = figure_cells(report["metrics"][method])
            table.append([image_title(method, settings["model"]), settings["views"], *cells])
    return table


def lesion_table(rows: Sequence[dict[str, Any]], model: str) -> Table:
    table: Table = [["Method", "Views", "Contrast kept (%)", "Contrast (HU)", "Noise (HU)", "CNR"]]
    for row in rows:
        figures = [
            round(100 * row["contrast_kept"], 1),
            round(row["contrast_hu"], 1),
            round(row["noise_hu"], 1),
        ]
        cnr = "" if row["cnr"] is None else round(row["cnr"], 2)
        table.append([image_title(row["method"], model), row["views"] or "", *figures, cnr])
    return table


def evaluation_table(evaluation: dict[str, Any]) -> Table:
    table: Table = [["Method", "Views", *(column.title for column in COLUMNS)]]
    return table + [
        [row["model"], row["views"], *figure_cells(row["metrics"])] for row in evaluation["rows"]
    ]
