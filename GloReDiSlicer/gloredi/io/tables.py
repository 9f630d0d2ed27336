"""Tables for spreadsheets."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from gloredi.runtime.files import atomic_file


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with (
        atomic_file(path) as partial,
        partial.open("w", newline="", encoding="utf-8-sig", errors="replace") as file,
    ):
        csv.writer(file).writerows([inert(cell) for cell in row] for row in rows)


def inert(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
