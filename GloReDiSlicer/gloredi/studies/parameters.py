"""The parameters that several studies share."""

from dataclasses import dataclass

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.options import Number, Option, Options, Several, Whole, option, same_as
from gloredi.settings import MAX_SIZE, STAGGER_REACH, VIEW_COUNTS
from gloredi.windows import WINDOW, WINDOW_HU, Window, window_of

_POINT = Several(Number(-1e6, 1e6), count=3)

NEIGHBOURS = Option(
    "neighbours",
    2,
    Whole(0, STAGGER_REACH),
    f"with staggered views, the slices scanned on each side; {STAGGER_REACH} is exact, and slow",
)


@dataclass(frozen=True)
class Pictured(Options):
    views: tuple[int, ...] = same_as(VIEW_COUNTS)
    window: str = same_as(WINDOW)
    window_hu: tuple[float, float] | None = same_as(WINDOW_HU)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window_hu:
            window_of(self.window_hu)

    @property
    def shown_hu(self) -> Window:
        return window_of(self.window_hu or self.window)


@dataclass(frozen=True)
class Cropped(Pictured):
    crop: tuple[int, int, int, int] | None = option(
        None,
        Several(Whole(0, MAX_SIZE), count=4),
        "show only these rows and columns of the slice as it is pictured, ends excluded",
        metavar=("TOP", "BOTTOM", "LEFT", "RIGHT"),
    )


@dataclass(frozen=True)
class Placed(Pictured):
    ras: tuple[float, ...] | None = option(
        None, _POINT, "the centre in mm, as Slicer shows it", metavar=("R", "A", "S")
    )
    lps: tuple[float, ...] | None = option(
        None, _POINT, "the centre in mm, as DICOM gives it", metavar=("L", "P", "S")
    )
    neighbours: int = same_as(NEIGHBOURS)

    def check_point(self, purpose: str) -> None:
        if (self.ras is None) == (self.lps is None):
            ras, lps = self.mention("ras"), self.mention("lps")
            raise GloReDiError(f"Use either {ras} or {lps} to {purpose}.")

    @property
    def point_lps(self) -> np.ndarray:
        return np.array(self.lps) if self.lps else np.multiply(self.ras or 0, (-1, -1, 1))
