"""A batch's two tables: a row for each result, and the paired differences over patients."""

from pathlib import Path
from typing import Any, NamedTuple

from gloredi.ct.dose import share_percent
from gloredi.io.batch_folder import Condition
from gloredi.io.folders import staged
from gloredi.io.tables import write_csv
from gloredi.pipeline.statistics import Score, differences_table, paired_differences
from gloredi.report import COLUMNS, FBP, STUDENT, Report, Table, figure_cells
from gloredi.runtime.files import refuse_existing
from gloredi.settings import Settings

SUMMARY, DIFFERENCES = "summary.csv", "differences.csv"
_FIRST_TITLES = ["Case", "Views", "Status", "Message"]
_FIRST_TITLES += [f"{method} {column.title}" for method in ("FBP", "Student") for column in COLUMNS]


class Row(NamedTuple):
    case: str
    condition: Condition
    status: str
    message: str = ""
    folder: str = ""
    report: Report | None = None
    """Without its per-slice figures. A failed run has none."""


def check_tables(output: Path, overwrite: bool) -> None:
    """A batch renews its own tables unasked, and no other file of their names."""
    for name, titles in ((SUMMARY, _FIRST_TITLES), (DIFFERENCES, differences_table([])[0])):
        path = output / name
        ours = path.is_file() and ",".join(titles).encode() in path.read_bytes()
        refuse_existing(path, overwrite or ours)


def write_tables(
    output: Path,
    rows: list[Row],
    patients: dict[str, int],
    settings: Settings,
    titles: dict[str, str],
) -> None:
    """`patients` numbers them by case, and `titles` are those of the batch's methods."""
    scores = [
        Score(patients[row.case], row.case, title, row.condition._asdict(), figures)
        for row in rows
        if row.report and _counted_slices(row.report)
        for title, figures in zip(titles.values(), _figures(row.report), strict=True)
    ]
    with staged(output, [DIFFERENCES, SUMMARY]) as stage:
        write_csv(stage / DIFFERENCES, differences_table(paired_differences(scores)))
        write_csv(stage / SUMMARY, _summary(rows, patients, settings, titles))


def _figures(report: Report) -> list[Any]:
    """In the methods' order, since a model file's key changes with its name."""
    return [report["metrics"][key] for key in report["methods"]]


def _counted_slices(report: Report) -> int:
    return report["slice_count"] - len(report["empty_slices"])


def _summary(
    rows: list[Row], patients: dict[str, int], settings: Settings, titles: dict[str, str]
) -> Table:
    further = [title for key, title in titles.items() if key not in (FBP, STUDENT)]
    # A model file may be called FBP or Student, and no two columns may share a title.
    further = [f"{t} (2)" if t in ("FBP", "Student") else t for t in further]
    figure_titles = [f"{title} {column.title}" for title in further for column in COLUMNS]
    lines = [_line(row, patients[row.case], settings, len(titles)) for row in rows]
    more = list(_details(Row("", Condition(0, None), ""), 0, settings))
    return [[*_FIRST_TITLES, *figure_titles, *more], *lines]


def _line(row: Row, patient: int, settings: Settings, methods: int) -> list[Any]:
    cells: list[Any] = [""] * methods * len(COLUMNS)
    if row.report:
        cells = [cell for figures in _figures(row.report) for cell in figure_cells(figures)]
    first = [row.case, row.condition.views, "done" if row.report else "failed", row.message]
    return [*first, *cells, *map(_cell, _details(row, patient, settings).values())]


def _details(row: Row, patient: int, settings: Settings) -> dict[str, Any]:
    """Whose scan it is, every setting that decides a result, and what really ran."""
    report: Any = row.report or {}
    dose = report.get("dose", {})
    photons = {
        "photons": row.condition.photons or "none",
        "own_photons": dose.get("own_photons", settings.own_photons),
    }
    recorded = settings.recorded() | photons
    return {
        "Patient": patient,
        **{
            name.replace("_", " ").capitalize(): recorded[name]
            for name, option in settings.declared().items()
            if option.decides_result and name != "views"
        },
        "Dose (% of own)": share_percent(dose.get("share")),
        "Slices in means": row.report and _counted_slices(row.report),
        "Model checksum": report.get("model", {}).get("checksum"),
        "Precision": report.get("precision"),
        "GloReDi": report.get("versions", {}).get("gloredi"),
        "Folder": row.folder,
    }


def _cell(value: Any) -> Any:
    return " ".join(map(str, value)) if isinstance(value, tuple) else value
