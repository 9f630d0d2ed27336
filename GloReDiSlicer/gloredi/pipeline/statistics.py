"""Means and paired differences, with 95% intervals over patients."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gloredi.report import COLUMNS, Figures, Table

LEVEL = 0.95


class Estimate(NamedTuple):
    mean: float
    interval: tuple[float, float] | None
    """None for a single value."""


class Score(NamedTuple):
    """The figures of one method on one scan."""

    patient: Hashable
    scan: Hashable
    method: str
    settings: Mapping[str, Any]
    """Those that the comparison varies, such as `views` and `photons`."""
    figures: Figures


def half_width(standard_error: float, count: int) -> float:
    """Of Student's interval from `count` independent values."""
    from scipy.special import stdtrit  # which is slow to load, and not always needed

    return float(stdtrit(count - 1, (1 + LEVEL) / 2) * standard_error)


def mean_interval(values: Sequence[float] | np.ndarray) -> Estimate:
    mean, count = float(np.mean(values)), len(values)
    if count < 2:
        return Estimate(mean, None)
    half = half_width(np.std(values, ddof=1) / count**0.5, count)
    return Estimate(mean, (mean - half, mean + half))


def paired_differences(scores: Iterable[Score]) -> list[dict[str, Any]]:
    """A row for each pair of conditions worth comparing: `first` minus `second`.

    Only scans that have both count. A patient's scans are averaged first, as they are not
    independent.
    """
    by_condition: dict[tuple[Any, ...], dict[Hashable, Score]] = {}
    for score in scores:
        condition = ("method", score.method), *score.settings.items()
        by_condition.setdefault(condition, {})[score.scan] = score
    rows = []
    for first, second in _pairs([dict(condition) for condition in by_condition]):
        ones, others = (by_condition[tuple(one.items())] for one in (first, second))
        by_patient: dict[Hashable, list[list[float]]] = {}
        for scan, one in ones.items():
            if scan in others:
                gains = [c.of(one.figures) - c.of(others[scan].figures) for c in COLUMNS]
                by_patient.setdefault(one.patient, []).append(gains)
        if not by_patient:
            continue
        means = np.array([np.mean(own, axis=0) for own in by_patient.values()])
        metrics: Figures = {}
        for column, values in zip(COLUMNS, means.T, strict=True):
            figure = mean_interval(values)._asdict() | {"higher": int((values > 0).sum())}
            metrics.setdefault(column.window, {})[column.metric] = figure
        rows.append({"first": first, "second": second, "patients": len(means), "metrics": metrics})
    return rows


def _pairs(conditions: list[dict[str, Any]]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Any two methods on one scan; and for one method, adjacent settings and equal doses."""

    def rank(name: str, one: dict[str, Any]) -> int:
        return sorted({_amount(other[name]) for other in conditions}).index(_amount(one[name]))

    for second, first in combinations(conditions, 2):
        differing = [name for name in first if first[name] != second[name]]
        if differing == ["method"]:
            yield first, second
        elif len(differing) == 1:
            step = rank(differing[0], first) - rank(differing[0], second)
            if abs(step) == 1:
                yield (first, second) if step > 0 else (second, first)
        elif set(differing) == {"views", "photons"}:
            doses = [one["views"] * _amount(one["photons"]) for one in (first, second)]
            if np.isclose(doses[0], doses[1], rtol=0.01):
                yield (first, second) if first["views"] > second["views"] else (second, first)


def _amount(value: Any) -> Any:
    """A scan without noise has more photons than any other."""
    return np.inf if value is None else value


def condition_title(condition: Mapping[str, Any]) -> str:
    """As in "FBP, 72 views, 1e+06 photons"."""
    parts = [
        "no noise" if value is None else f"{value:g} {name}"
        for name, value in condition.items()
        if name != "method"
    ]
    return ", ".join([condition["method"], *parts])


def differences_table(rows: Iterable[dict[str, Any]], columns: Sequence[Any] = COLUMNS) -> Table:
    """A line for each of `paired_differences` and each figure."""
    table: Table = [
        ["First", "Second", "Figure", "Difference", "95% from", "to", "Higher in", "of patients"]
    ]
    for row in rows:
        names = condition_title(row["first"]), condition_title(row["second"])
        for column in columns:
            figure = column.of(row["metrics"])
            values = [figure["mean"], *(figure["interval"] or (None, None))]
            cells = ["" if value is None else round(value, column.digits + 1) for value in values]
            table.append([*names, column.title, *cells, figure["higher"], row["patients"]])
    return table
