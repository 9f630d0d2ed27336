"""Every scan of a folder at several view counts, resumable, and shared among torchrun's ranks."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from gloredi.errors import Cancelled, GloReDiError
from gloredi.io.cases import Case, find_cases
from gloredi.io.folders import check_destination
from gloredi.io.results import REPORT, check_result_folder, format_for, read_report, write_result
from gloredi.io.tables import write_csv
from gloredi.pipeline import process
from gloredi.pipeline.engine import Engine
from gloredi.progress import Progress, part_of, silent
from gloredi.report import COLUMNS, FBP, REFERENCE, STUDENT, figure_cells
from gloredi.runtime.files import refuse_existing
from gloredi.runtime.ranks import exchanged, own_rank, process_group
from gloredi.settings import FORMAT, OVERWRITE, Settings

SUMMARY = "summary.csv"
_TITLES = ["Case", "Views", "Status", "Message"]
_TITLES += [f"{method} {column.title}" for method in ("FBP", "Student") for column in COLUMNS]


class Outcome(NamedTuple):
    case: str
    views: int
    status: str
    """done, kept (from an earlier run) or failed."""
    message: str = ""


def process_folder(
    folder: Path,
    output: Path,
    settings: Settings,
    views: Sequence[int],
    format: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> list[Outcome]:
    """Results go to `output`/case/N-views. `overwrite` redoes those made from other settings."""
    FORMAT.check(format)
    if folder.resolve().is_relative_to(output.resolve()):
        raise GloReDiError(f"The scans lie inside the output folder {output}. Choose another.")
    engines = [Engine(one) for one in settings.at_each(views)]
    cases = find_cases(folder, skip=output)
    batch = _Batch(output, engines, format, overwrite)
    todo = {case.name: batch.pending(case) for case in cases}
    rank, ranks = own_rank()
    own = cases[rank::ranks]
    outcomes = []
    with process_group(torch.device("cpu")):
        exchanged(None)  # no rank writes until all have looked
        try:
            for done, case in enumerate(own):
                part = part_of(progress, done, len(own), f"case {done + 1} of {len(own)}")
                outcomes += batch.run(case, todo[case.name], part)
        except (Cancelled, KeyboardInterrupt):
            if rank == 0:
                batch.summarise(cases, outcomes)
            raise
        outcomes = sorted(outcome for some in exchanged(outcomes) for outcome in some)
        if rank == 0:
            batch.summarise(cases, outcomes)
    return outcomes


class _Batch:
    def __init__(
        self, output: Path, engines: list[Engine], format: str | None, overwrite: bool
    ) -> None:
        self._output, self._format, self._overwrite = output, format, overwrite
        self._engines = {engine.settings.views: engine for engine in engines}
        check_destination(output, [], overwrite)
        summary = output / SUMMARY
        ours = summary.is_file() and ",".join(_TITLES).encode() in summary.read_bytes()
        refuse_existing(summary, overwrite or ours)

    def _folder(self, case: Case, views: int) -> Path:
        return self._output / case.name / f"{views}-views"

    def _stamp(self, case: Case) -> dict[str, Any]:
        return {"input": case.fingerprint(), "format": self._format}

    def _finished(self, case: Case) -> list[int]:
        """The view counts that the output holds for a case, whichever batch made them."""
        reports = (self._output / case.name).glob(f"*-views/{REPORT}")
        counts = [path.parent.name.removesuffix("-views") for path in reports]
        return [int(count) for count in counts if count.isdecimal()]

    def _difference(self, case: Case, views: int) -> str | None:
        """How a finished result differs from what this batch would make."""
        folder, engine = self._folder(case, views), next(iter(self._engines.values()))
        try:
            report = read_report(folder)
        except GloReDiError:
            return "has a report that cannot be read"
        # Models are known by their checksums, whatever their files are called.
        made = Settings.stored(report["settings"])
        wanted = replace(engine.settings, views=views, model=made.model, also=made.also)
        if difference := made.difference(wanted):
            return f"was made with {difference}"
        own = [(one.architecture, one.checksum) for one in engine.methods.values()]
        if [(one["architecture"], one["checksum"]) for one in report["methods"].values()] != own:
            return "was made with another model"
        if report.get("batch") != self._stamp(case):
            return "was made from other input files, or in another format"
        if not all((folder / name).exists() for name in report["files"].values()):
            return "lacks some of its files"
        return None

    def pending(self, case: Case) -> list[int]:
        """The view counts still to do. Refuses to mix results of different settings."""
        kept = []
        for views in self._finished(case):
            if (difference := self._difference(case, views)) is None:
                kept.append(views)
            elif not self._overwrite:
                raise GloReDiError(
                    f"{self._folder(case, views)} {difference}. Choose another folder, or use "
                    f"{OVERWRITE.mention()}."
                )
        return [views for views in self._engines if views not in kept]

    def run(self, case: Case, pending: list[int], progress: Progress) -> list[Outcome]:
        outcomes = [
            Outcome(case.name, views, "kept") for views in self._engines if views not in pending
        ]
        volume = None
        for done, views in enumerate(pending):
            try:
                volume = volume or case.read()
                format, folder = format_for(volume, self._format), self._folder(case, views)
                images = [REFERENCE, *self._engines[views].methods]
                check_result_folder(folder, format, self._overwrite, case.files, images)
                result = process(
                    volume, self._engines[views].settings, part_of(progress, done, len(pending))
                )
                result.report["batch"] = self._stamp(case)
                write_result(result, folder, self._format, self._overwrite)
                outcomes.append(Outcome(case.name, views, "done"))
            except Cancelled:
                raise
            except Exception as error:  # whatever one case does, the others go on
                cause = str(error) if isinstance(error, GloReDiError) else repr(error)
                outcomes.append(Outcome(case.name, views, "failed", _without_paths(cause, case)))
        progress(1, 1, "")
        return outcomes

    def summarise(self, cases: list[Case], outcomes: list[Outcome]) -> None:
        """Lists every result of these cases and settings, also those of other view counts."""
        failed = {(one.case, one.views): one for one in outcomes if one.status == "failed"}
        rows: list[list[Any]] = [[*outcome] for outcome in failed.values()]
        for case in cases:
            for views in self._finished(case):
                if (case.name, views) not in failed and self._difference(case, views) is None:
                    metrics = read_report(self._folder(case, views))["metrics"]
                    cells = [cell for key in (FBP, STUDENT) for cell in figure_cells(metrics[key])]
                    rows.append([case.name, views, "done", "", *cells])
        write_csv(self._output / SUMMARY, [_TITLES, *sorted(rows)])


def _without_paths(message: str, case: Case) -> str:
    """The summary names a case by its place in the tree, and by no folder above that."""
    return message.replace(f"{case.files[0].parent}{os.sep}", "")
