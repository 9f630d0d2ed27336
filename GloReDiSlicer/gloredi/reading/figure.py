"""The figure of an unblinded reading: a plot for each question, and for detection."""

import textwrap
import warnings
from collections.abc import Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any

from gloredi.io.sheets import DPI, INK, PAPER, colour_of
from gloredi.reading.analysis import Analysis, Unblinded
from gloredi.reading.questions import Question
from gloredi.report import NOTICE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FAINT = "#a0a0a0"
_MARKERS = "os^vD<>ph"
_NAMED_READERS = 12


def draw(record: Unblinded, questions: Sequence[Question], heading: str | None) -> bytes:
    """A PNG file's content. Users' words are drawn as they are, never as formulas."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    measures, count = record["measures"], len(record["conditions"])
    columns = min(2, len(measures))
    rows = -(-len(measures) // columns)
    style: Any = {"text.parse_math": False, "text.usetex": False, "text.color": INK}
    style |= {f"{axis}tick.color": INK for axis in "xy"} | {"axes.edgecolor": "#585858"}
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the letters
        size = 3 + 4.6 * columns, 1.3 + rows * (1.5 + 0.42 * count)
        figure = Figure(size, DPI, facecolor=PAPER, layout="constrained")
        grid = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
        readers = list(record["readers"])
        marks: dict[str, Any] = {}
        for number, (axes, measure) in enumerate(zip(grid, measures, strict=False)):
            marks |= _plot(axes, measure, readers)
            if number < len(questions):
                _label_scale(axes, questions[number])
        for axes in grid[len(measures) :]:
            axes.set_axis_off()
        titles = [_wrapped(one["title"], 30, 2) for one in record["conditions"]]
        grid[0].set_yticks(range(count), titles)
        grid[0].set_ylim(count - 0.4, -0.6)
        if 1 < len(marks) <= _NAMED_READERS:
            names = [_wrapped(name, 16, 1) for name in marks]
            figure.legend(marks.values(), names, loc="outside right upper", frameon=False)
        figure.suptitle(_wrapped(heading or "Blinded reading", round(8 * size[0]), 2), size=14)
        note = (
            f"{record['summary']} Bars are 95% intervals over patients, for these readers; equal "
            f"values give none. Small marks are each reader's mean. Kappa has quadratic "
            f"weights. {NOTICE}"
        )
        figure.supxlabel(_wrapped(note, round(13 * size[0]), 5), color=_FAINT, size=9)
        file = BytesIO()
        figure.savefig(file, format="png")
    return file.getvalue()


def _wrapped(text: str, width: int, lines: int) -> str:
    return textwrap.fill(text, width, max_lines=lines, placeholder="…")


def _plot(axes: "Axes", measure: Analysis, readers: Sequence[str]) -> dict[str, Any]:
    """Returns a mark of each reader, for the legend."""
    marks = {}
    for row, condition in enumerate(measure["conditions"]):
        axes.plot(condition["interval"] or [], [row] * 2 * bool(condition["interval"]), color=INK)
        axes.plot(condition["mean"], row, "o", color=INK, markersize=8)
        for name, mean in condition["readers"].items() if len(readers) > 1 else ():
            number = readers.index(name)
            (marks[name],) = axes.plot(
                mean,
                row + 0.2 + 0.25 * number / len(readers),
                _MARKERS[number % len(_MARKERS)],
                color=colour_of(number),
                markersize=4,
            )
    low, high = measure["scale"] or (0, max(axes.get_xlim()[1], 0.5))
    axes.set_xlim(low - 0.06 * (high - low), high + 0.06 * (high - low))
    axes.set_facecolor(PAPER)
    axes.grid(axis="x", color="#383838")
    details = f"{measure['patients']} patient{'s' * (measure['patients'] != 1)}"
    if agreed := measure["agreement"]:
        details += f"; readers' kappa {agreed['mean']:.2f}"
        details += " ({:.2f} to {:.2f})".format(*agreed["interval"]) if agreed["interval"] else ""
    axes.set_title(f"{_wrapped(measure['title'], 46, 2)}\n{details}", size=11)
    return marks


def _label_scale(axes: "Axes", question: Question) -> None:
    width = 60 // len(question.labels)
    labels = [f"{one}\n{_wrapped(question.label(one), width, 2)}" for one in question.ratings]
    axes.set_xticks(question.ratings, labels, size=8)
