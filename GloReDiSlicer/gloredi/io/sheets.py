"""A dark sheet of CT images, which all the pictures share."""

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
        window: tuple[int, int],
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
        box = left + margin, down - top + margin, width - 1.2 * margin, height - margin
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

    def tile(self, row: int, column: int, hu: np.ndarray, title: str, figures: str = "") -> None:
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

    def png(self, note: str = "") -> bytes:
        footer = f"{note}Window {self._window[0]} to {self._window[1]} HU. {NOTICE}"
        self._figure.text(0.5, 8 / self._size[1], footer, color="#a0a0a0", size=9, ha="center")
        file = BytesIO()
        self._figure.savefig(file, format="png", pil_kwargs={"compress_level": 3})
        return file.getvalue()
