"""How long jobs report, and how they are stopped."""

from collections.abc import Callable

type Progress = Callable[[float, float, str], None]
"""Called with the work done, the total and a short label. It may raise `Cancelled`."""


def silent(done: float, total: float, label: str) -> None:
    """The `Progress` of a caller that wants none."""


def part_of(progress: Progress, done: int, parts: int, label: str | None = None) -> Progress:
    """The `Progress` of the part that follows `done` of `parts` equal ones."""

    def report(inner_done: float, inner_total: float, inner_label: str) -> None:
        progress(done + inner_done / inner_total, parts, label or inner_label)

    return report
