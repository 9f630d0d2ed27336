"""Every scan of a folder in several conditions, resumable, and shared among torchrun's ranks."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

import torch

from gloredi import __version__
from gloredi.errors import Cancelled, GloReDiError
from gloredi.io.batch_folder import Condition, names_photons, result_folders
from gloredi.io.cases import Case, find_cases
from gloredi.io.folders import claimed, tidy
from gloredi.io.results import (
    REPORT,
    changed_file,
    claimed_result,
    format_for,
    format_note,
    read_report,
    write_result,
)
from gloredi.pipeline import process
from gloredi.pipeline.batch_tables import SUMMARY, Row, check_tables, write_tables
from gloredi.pipeline.engine import Engine
from gloredi.progress import Progress, part_of, silent
from gloredi.report import FBP, REFERENCE, BatchStamp, Report
from gloredi.runtime.files import real_path
from gloredi.runtime.ranks import exchanged, own_rank, process_group
from gloredi.runtime.together import on_each_rank, on_first_rank
from gloredi.settings import FORMAT, OVERWRITE, PHOTON_COUNTS, Settings
from gloredi.volume import Volume


class Outcome(NamedTuple):
    case: str
    views: int
    status: str
    """done, kept (from an earlier run) or failed."""
    message: str
    """Why it failed, or what was left out or assumed."""
    photons: float | None


def process_folder(
    folder: Path,
    output: Path,
    settings: Settings,
    views: Sequence[int],
    format: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    photons: Sequence[float | None] | None = None,
) -> list[Outcome]:
    """Results go to `output`/case/N-views. `overwrite` redoes those made from other settings.

    `photons` takes the place of the settings' one value.
    """
    FORMAT.check(format)
    if real_path(folder).is_relative_to(real_path(output)):
        raise GloReDiError(f"The scans lie inside the output folder {output}. Choose another.")
    counts = (settings.photons,) if photons is None else PHOTON_COUNTS.check(photons)
    conditions = [replace(one, photons=n) for one in settings.at_each(views) for n in counts]
    rank, ranks = own_rank()
    with ExitStack() as held, process_group(torch.device("cpu")):
        on_first_rank(lambda: held.enter_context(claimed(output, [SUMMARY], overwrite=True)))
        check_tables(output, overwrite)
        cases = find_cases(folder, skip=output)
        batch, own = _Batch(output, cases, conditions, format, overwrite), cases[rank::ranks]
        looks = on_each_rank(lambda: batch.look(own, progress))  # none writes until all have looked
        kept = [row for rows, _ in looks for row in rows]
        if any(is_stale for _, is_stale in looks):  # the tables must not outlive their results
            on_first_rank(batch.summarise, kept)
        made: list[Row] = []
        try:
            for done, case in enumerate(own):
                part = part_of(progress, done, len(own), f"case {done + 1} of {len(own)}")
                batch.run(case, made, part)
        except (Cancelled, KeyboardInterrupt):
            if rank == 0:
                batch.summarise(kept + made)
            raise
        rows = _in_order(kept + [row for some in exchanged(made) for row in some])
        on_first_rank(batch.summarise, rows)
    return [
        Outcome(row.case, row.condition.views, row.status, row.message, row.condition.photons)
        for row in rows
        if row.condition in batch.engines
    ]


def _in_order(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row.case, row.condition.order()))


class _Batch:
    def __init__(
        self,
        output: Path,
        cases: list[Case],
        conditions: list[Settings],
        format: str | None,
        overwrite: bool,
    ) -> None:
        self._output, self._format, self._overwrite = output, format, overwrite
        self.engines = {Condition(one.views, one.photons): Engine(one) for one in conditions}
        self._engine = next(iter(self.engines.values()))
        numbers: dict[str, int] = {}  # a patient's ID would identify them
        self._patients = {c.name: numbers.setdefault(c.patient, len(numbers) + 1) for c in cases}
        self._by_photons = len({one.photons for one in conditions}) > 1 or any(
            names_photons(one) for case in cases for one in result_folders(output / case.name)
        )
        self._pending: dict[str, dict[Condition, Path]] = {}

    def look(self, cases: list[Case], progress: Progress) -> tuple[list[Row], bool]:
        """The results that stand, in any condition, and whether there are others.

        Those others are refused unless they may be overwritten.
        """
        kept: list[Row] = []
        is_stale = False
        for done, case in enumerate(cases):
            place = self._output / case.name
            pending = {one: place / one.folder_name(self._by_photons) for one in self.engines}
            for folder in {*pending.values(), *place.glob("*-views")}:
                if not folder.is_file():
                    tidy(folder, REPORT)
            standing: dict[Condition, Row] = {}
            if folders := result_folders(place):
                progress(done, len(cases), "earlier results checked")
                stamp = self._stamp(case)
            for folder in folders:
                report = _report_in(folder)
                condition = report and Condition.of(report)
                difference = self._difference(folder, report, stamp)
                if condition and report and not difference:
                    standing[condition] = self._row(case, condition, "kept", folder, report)
                    continue
                if not self._overwrite:
                    raise GloReDiError(
                        f"{folder} {difference}. Choose another folder, or use "
                        f"{OVERWRITE.mention()}."
                    )
                is_stale = True
                if condition in pending and folder.name == condition.folder_name(False):
                    pending[condition] = folder
            self._pending[case.name] = {k: at for k, at in pending.items() if k not in standing}
            kept += standing.values()
        return kept, is_stale

    def _stamp(self, case: Case) -> BatchStamp:
        return {"input": case.fingerprint(), "format": self._format}

    def _difference(self, folder: Path, report: Report | None, stamp: BatchStamp) -> str | None:
        """How a finished result differs from what this batch would make."""
        if report is None:
            return "has a report that cannot be read"
        if (release := report["versions"]["gloredi"]) != __version__:
            return f"was made by GloReDi {release}, and this is {__version__}"
        # Models are known by their checksums, whatever their files are called.
        made = Settings.stored(report["settings"])
        free = ["views", "model", "also", *["photons"] * self._by_photons]
        wanted = self._engine.settings.options() | {name: getattr(made, name) for name in free}
        if difference := made.difference(Settings(**wanted)):
            return f"was made with {difference}"
        if folder.name != Condition.of(report).folder_name(names_photons(folder)):
            return "holds the result of another folder"
        if not self._has_these_methods(report):
            return "was made with another model"
        if "checksums" not in report or "slice_count" not in report:
            return "was made by an earlier GloReDi"
        if report.get("batch") != stamp:
            return "was made from other input files, or in another format"
        if name := changed_file(folder, report):
            return f"lacks {name}, or that has changed"
        return None

    def _has_these_methods(self, report: Report) -> bool:
        own, made = (
            [(one["architecture"], one["checksum"] or one["title"]) for one in methods.values()]
            for methods in (self._engine.provenance({})["methods"], report["methods"])
        )
        return own == made

    def _row(
        self, case: Case, condition: Condition, status: str, folder: Path, report: Report
    ) -> Row:
        is_dicom = report["files"][FBP].endswith("dicom")
        notes = [*report["input"].get("notes", ()), format_note(is_dicom, self._format)]
        brief = cast(Report, {key: one for key, one in report.items() if key != "per_slice"})
        place = folder.relative_to(self._output).as_posix()
        return Row(case.name, condition, status, " ".join(notes).strip(), place, brief)

    def run(self, case: Case, rows: list[Row], progress: Progress) -> None:
        """Adds to `rows` as it goes, so that a batch that is stopped lists all it has done."""
        pending, volume = self._pending[case.name], None
        for done, (condition, folder) in enumerate(pending.items()):
            try:
                if volume is None:
                    stamp = self._stamp(case)  # first, so that a file changed meanwhile is redone
                    volume = case.read()
                part = part_of(progress, done, len(pending))
                self._make(case, volume, stamp, self.engines[condition], folder, part)
                rows.append(self._row(case, condition, "done", folder, read_report(folder)))
            except Cancelled:
                raise
            except Exception as error:  # whatever one case does, the others go on
                cause = str(error) if isinstance(error, GloReDiError) else repr(error)
                rows.append(Row(case.name, condition, "failed", self._without_paths(cause, case)))
        progress(1, 1, "")

    def _make(
        self,
        case: Case,
        volume: Volume,
        stamp: BatchStamp,
        engine: Engine,
        folder: Path,
        progress: Progress,
    ) -> None:
        format, images = format_for(volume, self._format), [REFERENCE, *engine.methods]
        with claimed_result(folder, format, self._overwrite, case.files, images):
            result = process(volume, engine.settings, progress)
            if not self._has_these_methods(result.report):
                raise GloReDiError("A model file changed during the batch. Run it on a copy.")
            result.report["batch"] = stamp
            write_result(result, folder, self._format, self._overwrite)

    def _without_paths(self, message: str, case: Case) -> str:
        """The summary names a case by its place in the tree, and by no folder above that."""
        above = case.sources[0].parent, real_path(self._output), self._output
        for folder in sorted(map(str, above), key=len, reverse=True):
            message = re.sub(rf"(?<![\w./\\-]){re.escape(folder + os.sep)}", "", message)
        return message

    def summarise(self, rows: list[Row]) -> None:
        engine = self._engine
        write_tables(self._output, _in_order(rows), self._patients, engine.settings, engine.titles)


def _report_in(folder: Path) -> Report | None:
    try:
        report = read_report(folder)
    except GloReDiError:
        return None
    return report if "metrics" in report else None
