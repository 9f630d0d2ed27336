"""A dark sheet of CT images, which all the pictures share."""

import textwrap
from collections.abc import Sequence
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np

from gloredi.report import COLUMNS, NOTICE, Figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DPI = 100
INK, PAPER = "#e8e8e8", "#101010"
_COLOURS = ("#f0a860", "#6cc0f0", "#8fd694", "#e58fc4", "#d9d36c", "#b39df0")
_CAPTION, _GAP, _FOOT = 48, 6, 26
_LETTER, _LINE = 7, 17


def colour_of(number: int) -> str:
    """Of a result's methods in their order: FBP, the student, and any others."""
    return _COLOURS[number % len(_COLOURS)]


def caption(figures: Figures) -> str:
    return f"{COLUMNS[0].text(figures)} dB, SSIM {COLUMNS[1].text(figures)}"


class Sheet:
    """A grid of cells, each `width` pixels wide and as high as `image` needs."""

    def __init__(
        self,
        rows: int,
        columns: int,
        width: int,
        image: np.ndarray,
        aspect: float,
        window: tuple[float, float],
    ) -> None:
        from matplotlib.figure import Figure  # which is slow to load, and not always needed

        self._cell = (
            width,
            round(width * np.clip(aspect * image.shape[0] / image.shape[1], 0.6, 1.5)),
        )
        self._aspect, self._window = aspect, window
        self._size = columns * (width + _GAP) + _GAP, rows * (self._cell[1] + _CAPTION) + _FOOT
        self._figure = Figure((self._size[0] / DPI, self._size[1] / DPI), DPI, facecolor=PAPER)

    def axes(self, row: int, column: int, margin: int = 0) -> "Axes":
        """`margin` leaves room for a plot's labels on the left and below."""
        (width, height), (across, down) = self._cell, self._size
        left, top = _GAP + column * (width + _GAP), (row + 1) * (height + _CAPTION)
        box = left + 1.3 * margin, down - top + margin, width - 1.6 * margin, height - margin
        return self._figure.add_axes(
            (box[0] / across, box[1] / down, box[2] / across, box[3] / down)
        )

    def plot(self, row: int, column: int, across: str, up: str) -> "Axes":
        """Empty axes for curves, with their labels."""
        axes = self.axes(row, column, margin=48)
        axes.set_facecolor(PAPER)
        axes.tick_params(colors=INK)
        axes.grid(color="#383838")
        axes.set_xlabel(across, color=INK)
        axes.set_ylabel(up, color=INK)
        return axes

    def tile(self, row: int, column: int, hu: np.ndarray, title: str, figures: str = "") -> "Axes":
        low, high = self._window
        grey = (
            ((hu.astype(np.float32) - low) * (255 / (high - low)))
            .clip(0, 255)
            .round()
            .astype(np.uint8)
        )
        axes = self.axes(row, column)
        axes.imshow(grey, "gray", vmin=0, vmax=255, aspect=self._aspect, interpolation="hanning")
        axes.set_axis_off()
        axes.set_title(f"{title}\n{figures}", color=INK, size=11, pad=4, y=1, parse_math=False)
        return axes

    def png(self, note: str = "", notice: str = NOTICE) -> bytes:
        """The sheet grows downwards if its footer needs several lines."""
        from matplotlib.transforms import Bbox

        footer = f"{note}Window {self._window[0]:g} to {self._window[1]:g} HU. {notice}"
        lines = textwrap.wrap(footer, self._size[0] // _LETTER)
        for number, line in enumerate(lines):
            place = 0.5, (8 - number * _LINE) / self._size[1]
            self._figure.text(*place, line, color="#a0a0a0", size=9, ha="center", parse_math=False)
        box = Bbox(np.array([[0, (1 - len(lines)) * _LINE], self._size]) / DPI)
        file = BytesIO()
        self._figure.savefig(
            file,
            format="png",
            bbox_inches=box if len(lines) > 1 else None,
            pil_kwargs={"compress_level": 3},
        )
        return file.getvalue()


def curve(
    plot: "Axes",
    across: Sequence[float],
    up: Sequence[float],
    colour: str,
    label: str,
    intervals: Sequence[Sequence[float] | None] = (),
    style: str = "o-",
) -> None:
    """Over a doubling axis that is marked at `across`, with a bar for each interval."""
    plot.semilogx(across, up, style, color=colour, label=label.replace("$", r"\$"))
    for at, interval in zip(across, intervals, strict=False):
        if interval:
            plot.vlines(at, interval[0], interval[1], color=colour)
    plot.set_xticks(across, [f"{at:g}" for at in across])
    plot.minorticks_off()
    plot.legend(labelcolor=INK, frameon=False, fontsize=8)
