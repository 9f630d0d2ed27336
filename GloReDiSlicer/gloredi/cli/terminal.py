"""Progress bars and tables for a terminal."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gloredi.ct.dose import dose_text
from gloredi.io.results import Attachments, format_note, write_result
from gloredi.progress import Progress
from gloredi.report import Result, metrics_table, slices_note


def is_first_rank() -> bool:
    return os.environ.get("RANK", "0") == "0"


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On standard error, if that is a terminal."""
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar}| {desc}, {elapsed} spent, {remaining} left"
    with tqdm(
        total=1,
        desc="starting",
        bar_format=layout,
        leave=False,
        smoothing=0.05,
        miniters=0,
        disable=None if is_first_rank() else True,
    ) as bar:

        def show(done: float, total: float, label: str) -> None:
            share = min(done / total, 1)
            if share < bar.n:  # the next phase
                bar.reset()
            bar.set_description_str(label, refresh=False)
            bar.update(share - bar.n)

        yield show


def print_skipped(lines: Sequence[str]) -> None:
    for line in lines:
        print(f"Left out {line}", file=sys.stderr)


def print_table(table: Sequence[Sequence[Any]]) -> None:
    """Numbers are aligned right, each column with as many decimals as its longest."""
    columns = []
    for title, *cells in zip(*table, strict=True):
        digits = max(
            (len(str(c).partition(".")[2]) for c in cells if isinstance(c, float)), default=0
        )
        texts = [title, *(f"{c:.{digits}f}" if isinstance(c, float) else str(c) for c in cells)]
        align = str.ljust if all(isinstance(c, str) for c in cells) else str.rjust
        columns.append([align(text, max(map(len, texts))) for text in texts])
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip())


def deliver(result: Result, options: Namespace, attachments: Attachments | None = None) -> None:
    """Writes a result as the options ask, and sums it up."""
    names = write_result(
        result, options.output, options.format, options.overwrite, attachments=attachments
    )
    report = result.report
    simulator = f" Simulator: {report['simulator']}." if result.reference else ""
    print(f"Device: {report['device']}.{simulator}")
    if result.reference:
        print_table(metrics_table([report]))
        if "dose" in report:
            print(dose_text(report["dose"]))
        if report.get("empty_slices"):
            print(slices_note(report))
    for note in report.get("notes", ()):
        print(note)
    print(f"Wrote to {options.output}: {', '.join(names)}")
    if note := format_note(result.fbp.origins is not None, options.format):
        print(note)
