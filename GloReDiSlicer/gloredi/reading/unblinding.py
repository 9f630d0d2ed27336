"""Joining the answers with the key: the tables, the figure and the record."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.io.folders import claimed, staged, write_json
from gloredi.io.tables import write_csv
from gloredi.reading.analysis import (
    Analysis,
    Figure,
    Read,
    Unblinded,
    analyse,
    complete,
    measures_of,
    reads_of,
)
from gloredi.reading.answers import Reader, answer_files, read_answers
from gloredi.reading.design import FIGURE, RECORD, RESULTS, TITLE
from gloredi.reading.figure import draw
from gloredi.reading.formats import heading
from gloredi.reading.handout import check_unseen
from gloredi.reading.key import Key, position_lps, read_key
from gloredi.reading.questions import Question
from gloredi.report import NOTICE, Table
from gloredi.runtime.files import user_path


def unblind_reading(
    study: str | Path,
    output: str | Path,
    key: str | Path,
    overwrite: bool = False,
    title: str | None = None,
) -> Unblinded:
    """Writes `RESULTS` into `output`, and returns the record. The study's folder is only read.

    `study` is the readers' folder, or any folder into which their answers were collected.
    """
    study, output, key = (user_path(one).absolute() for one in (study, output, key))
    content, title = read_key(key), TITLE.check(title)
    check_unseen(output, "The results")
    readers, foreign = _readers(study, content, key)
    questions, reads = readers[0].questions, reads_of(content, readers)
    counted = complete(reads)
    measures = measures_of(content, questions, counted) if counted else []
    finished = {one.name: sum(a.finished for a in one.answers.values()) for one in readers}
    analyses = [analyse(content, measure, counted) for measure in measures]
    record: Unblinded = {
        **heading("results", content["study"]),
        "notice": NOTICE,
        "design": content["design"],
        "conditions": content["conditions"],
        "questions": [question._asdict() for question in questions],
        "readers": finished,
        "measures": analyses,
        "summary": _summary(content, finished, len(counted)),
        "left_out": [f"{path.name}: it belongs to another study." for path in foreign],
        "table": _overview(analyses),
    }
    tables = _answers(content, questions, reads), _marks(content, reads), _statistics(analyses)
    names = [name for name in RESULTS if measures or name != FIGURE]
    with claimed(output, RESULTS, overwrite, [key]), staged(output, names, RESULTS) as stage:
        for name, table in zip(RESULTS, tables, strict=False):
            write_csv(stage / name, table)
        if measures:
            (stage / FIGURE).write_bytes(draw(record, questions, title))
        write_json(stage / RECORD, record)
    return record


def _readers(study: Path, key: Key, key_path: Path) -> tuple[list[Reader], list[Path]]:
    found, foreign = read_answers(answer_files(study), key["study"])
    if not found and foreign:
        raise GloReDiError(f"{key_path} is the key of another study than {study}. Choose its own.")
    if not found:
        raise GloReDiError(
            f"{study} holds no answers. Copy each reader's files from their folder `answers` into "
            "the one there."
        )
    first, *others = readers = sorted(found.values(), key=lambda one: one.name.casefold())
    for other in others:
        if other.questions != first.questions:
            raise GloReDiError(
                f"{first.name} and {other.name} were asked different questions. Put their answers "
                "into separate folders, and unblind each."
            )
    return readers, foreign


def _summary(key: Key, finished: dict[str, int], counted: int) -> str:
    images = len(key["cases"]) * len(key["conditions"])
    text = f"{len(finished)} reader{'s' * (len(finished) != 1)}, {images} images."
    if behind := [f"{name} ({count})" for name, count in finished.items() if count < images]:
        text += f" Not finished: {', '.join(behind)}."
        text += (
            " A reader's case counts only once they have read it in every condition."
            if counted
            else " Nobody has read a case in every condition, so there are no statistics yet."
        )
    return text


def _naming(key: Key, read: Read) -> list[Any]:
    condition = key["conditions"][read.condition]["title"]
    return [read.reader, read.case["patient"], read.case["name"], condition]


_NAMING = ["Reader", "Patient", "Case", "Condition"]


def _answers(key: Key, questions: Sequence[Question], reads: Sequence[Read]) -> Table:
    titles = [*_NAMING, "Code", "Order", "Finished", *(question.text for question in questions)]
    titles += ["Marks", "Lesions", "Lesions found", "False marks", "Comment", "Seconds", "Time"]
    has_lesions, rows = any(case["lesions"] for case in key["cases"]), []
    for read in reads:
        answer, lesions = read.answer, len(read.case["lesions"])
        rows.append(
            [
                *_naming(key, read),
                read.case["codes"][read.condition],
                answer.place,
                "yes" if answer.finished else "no",
                *answer.ratings,
                len(answer.marks),
                *([lesions, read.found, read.false_marks] if has_lesions else [None] * 3),
                answer.comment,
                answer.seconds,
                answer.time,
            ]
        )
    return [titles, *rows]


def _marks(key: Key, reads: Sequence[Read]) -> Table:
    table: Table = [[*_NAMING, "L (mm)", "P (mm)", "S (mm)", "On an inserted lesion"]]
    for read in reads:
        for mark, hits in zip(read.answer.marks, read.on_lesion(), strict=True):
            point = position_lps(read.case["grid"], mark).round(1).tolist()
            table.append([*_naming(key, read), *point, "yes" if hits.any() else "no"])
    return table


_FIGURES = ("Mean", "Difference", "Kappa")


def _lines(measures: Sequence[Analysis]) -> Iterator[tuple[list[Any], list[list[float]]]]:
    """Each line's names, and for each of `_FIGURES` what there is of its value and interval."""
    for measure in measures:
        lines: list[tuple[str, Figure | None, Figure | None, Figure | None]] = [
            (r["condition"], r, r["difference"], r["agreement"]) for r in measure["conditions"]
        ]
        lines += [("All", None, None, measure["agreement"])] * bool(measure["agreement"])
        for condition, *estimates in lines:
            figures = [[one["mean"], *(one["interval"] or ())] if one else [] for one in estimates]
            yield [measure["title"], condition, measure["patients"]], figures


def _statistics(measures: Sequence[Analysis]) -> Table:
    titles = [name + end for name in _FIGURES for end in ("", " from", " to")]
    table: Table = [["Measure", "Condition", "Patients", *titles]]
    for names, figures in _lines(measures):
        cells = [[*(round(x, 4) for x in figure), "", "", ""][:3] for figure in figures]
        table.append([*names, *chain(*cells)])
    return table


def _overview(measures: Sequence[Analysis]) -> Table:
    """The statistics, narrow enough for a screen."""
    layouts = {0: "", 1: "{:.2f}", 3: "{:.2f} ({:.2f} to {:.2f})"}
    rows = [
        [*names[:2], *(layouts[len(figure)].format(*figure) for figure in figures)]
        for names, figures in _lines(measures)
    ]
    return [["Measure", "Condition", *_FIGURES], *rows]
