"""What the answers say about each condition."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from gloredi.pipeline.statistics import Estimate
from gloredi.reading.answers import Answer, Reader
from gloredi.reading.formats import Heading
from gloredi.reading.key import Key, KeyCase, KeyCondition, position_lps
from gloredi.reading.questions import Question
from gloredi.reading.statistics import agreement, bounded_mean, share, share_difference
from gloredi.report import Table

TOLERANCE_MM = 3.0
"""A mark this close to a lesion's surface has found it."""


class Read(NamedTuple):
    """One reader's answer to one image, unblinded."""

    reader: str
    case: KeyCase
    condition: int
    answer: Answer

    def on_lesion(self) -> np.ndarray:
        """Whether each mark lies on each lesion, (marks, lesions)."""
        marks, lesions = self.answer.marks, self.case["lesions"]
        points = np.reshape([position_lps(self.case["grid"], mark) for mark in marks], (-1, 1, 3))
        centres = np.reshape([lesion["centre_lps"] for lesion in lesions], (-1, 3))
        reach = [lesion["diameter_mm"] / 2 + TOLERANCE_MM for lesion in lesions]
        return np.linalg.norm(points - centres, axis=-1) <= reach

    @property
    def found(self) -> int:
        return int(self.on_lesion().any(0).sum())

    @property
    def false_marks(self) -> int:
        return int((~self.on_lesion().any(1)).sum())


class Measure(NamedTuple):
    title: str
    kind: str
    """rating, share or count."""
    limits: tuple[float, float]
    of: Callable[[Read], float]
    """NaN where it does not apply."""


class Figure(TypedDict):
    mean: float
    interval: tuple[float, float] | None


class ConditionFigures(Figure):
    condition: str
    difference: Figure | None
    agreement: Figure | None
    readers: dict[str, float]


class Analysis(TypedDict):
    """Of one measure."""

    title: str
    kind: str
    scale: list[float] | None
    patients: int
    baseline: str
    conditions: list[ConditionFigures]
    agreement: Figure | None


class Unblinded(Heading):
    notice: str
    design: dict[str, object]
    conditions: list[KeyCondition]
    questions: list[dict[str, object]]
    readers: dict[str, int]
    """How many images each has finished."""
    measures: list[Analysis]
    summary: str
    left_out: list[str]
    table: Table


def reads_of(key: Key, readers: Iterable[Reader]) -> list[Read]:
    return [
        Read(reader.name, case, condition, reader.answers[code])
        for reader in readers
        for case in key["cases"]
        for condition, code in enumerate(case["codes"])
        if code in reader.answers
    ]


def complete(reads: Sequence[Read]) -> list[Read]:
    """Only cases that their reader has finished in every condition.

    Otherwise a strict reader who stopped halfway would count against the conditions they had met.
    """
    by_case: dict[tuple[str, str], list[Read]] = {}
    for read in reads:
        if read.answer.finished:
            by_case.setdefault((read.reader, read.case["name"]), []).append(read)
    return [read for own in by_case.values() for read in own if len(own) == len(read.case["codes"])]


def measures_of(key: Key, questions: Sequence[Question], reads: Sequence[Read]) -> list[Measure]:
    def rating(number: int, question: Question) -> Measure:
        limits = question.lowest, question.ratings[-1]
        return Measure(question.text, "rating", limits, lambda r: r.answer.ratings[number] or 0)

    def found(read: Read) -> float:
        return read.found / len(read.case["lesions"]) if read.case["lesions"] else np.nan

    measures = [rating(number, question) for number, question in enumerate(questions)]
    has_lesions = any(case["lesions"] for case in key["cases"])
    if any(read.case["lesions"] for read in reads):
        measures.append(Measure("Share of lesions found", "share", (0, 1), found))
    if has_lesions or any(read.answer.marks for read in reads):
        title = "False marks per image" if has_lesions else "Marks per image"
        measures.append(Measure(title, "count", (0, np.inf), lambda read: read.false_marks))
    return measures


def analyse(key: Key, measure: Measure, reads: Sequence[Read]) -> Analysis:
    """`reads` are `complete`. Differences are from the reference, or else the first condition."""
    conditions, cases = key["conditions"], key["cases"]
    readers = list(dict.fromkeys(read.reader for read in reads))
    numbers = {case["name"]: number for number, case in enumerate(cases)}
    values = np.full((len(readers), len(cases), len(conditions)), np.nan)
    for read in reads:
        at = readers.index(read.reader), numbers[read.case["name"]], read.condition
        values[at] = measure.of(read)
    is_read = np.isfinite(values[:, :, 0])
    patients = np.array([case["patient"] for case in cases])[is_read.any(0)]
    values = values[:, is_read.any(0)]
    means = _by_patient(np.nanmean(values, 0), patients)
    own_means = {
        name: _by_patient(own[has], patients[has]).mean(0)
        for name, own in zip(readers, values, strict=True)
        if (has := np.isfinite(own[:, 0])).any()
    }
    base = next((n for n, one in enumerate(conditions) if "provenance" not in one), 0)
    span = measure.limits[1] - measure.limits[0]

    def agreed(some: np.ndarray) -> Figure | None:
        whose = np.repeat(patients, some.shape[2]).tolist()
        if measure.kind == "count":
            return None
        return _plain(agreement(some.reshape(len(readers), -1), whose))

    rows: list[ConditionFigures] = []
    for number, condition in enumerate(conditions):
        own, gains = means[:, number].tolist(), (means[:, number] - means[:, base]).tolist()
        if measure.kind == "share":
            estimate, difference = share(own), share_difference(gains)
        else:
            estimate = bounded_mean(own, *measure.limits)
            difference = bounded_mean(gains, -span, span)
        rows.append(
            {
                "condition": condition["title"],
                "mean": estimate.mean,
                "interval": estimate.interval,
                "difference": None if number == base else _plain(difference),
                "agreement": agreed(values[:, :, [number]]),
                "readers": {name: float(one[number]) for name, one in own_means.items()},
            }
        )
    return {
        "title": measure.title,
        "kind": measure.kind,
        "scale": None if measure.kind == "count" else list(measure.limits),
        "patients": len(means),
        "baseline": conditions[base]["title"],
        "conditions": rows,
        "agreement": agreed(values),
    }


def _by_patient(values: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """A patient's cases are not independent, so they count as one."""
    return np.array([values[patients == one].mean(0) for one in np.unique(patients)])


def _plain(estimate: Estimate | None) -> Figure | None:
    return None if estimate is None else {"mean": estimate.mean, "interval": estimate.interval}
