"""Places in a stack's slices, on the grid of the results, which a `size` makes another one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.volume import Stack

if TYPE_CHECKING:
    from gloredi.pipeline.engine import Engine

type Box = tuple[slice, slice]
CORE, RING = 0.75, (1.25, 2.0)
"""A round finding is read in its core, and its surroundings in a ring, both in its radii."""


@dataclass(frozen=True)
class Grid:
    stored: tuple[int, ...]
    """The rows and columns of the stack."""
    shape: tuple[int, int]
    spacing_mm: tuple[float, float]

    @classmethod
    def of(cls, engine: "Engine", stack: Stack) -> Self:
        frame = engine.source(stack).frame
        return cls(stack.hu.shape[1:], frame.shape, frame.spacing_mm)

    @property
    def aspect(self) -> float:
        return self.spacing_mm[0] / self.spacing_mm[1]

    def from_stored(self, places: np.ndarray) -> np.ndarray:
        """Of rows and columns, (..., 2)."""
        return (places + 0.5) * self.shape / self.stored - 0.5

    def to_stored(self, places: np.ndarray) -> np.ndarray:
        return (places + 0.5) * self.stored / self.shape - 0.5

    def resampled(self, image: np.ndarray) -> np.ndarray:
        """A stored slice, by the nearest pixels."""
        rows, columns = (
            ((np.arange(count) + 0.5) * stored / count).astype(np.intp)
            for count, stored in zip(self.shape, self.stored, strict=True)
        )
        return image[np.ix_(rows, columns)]

    def check_diameter(self, diameter_mm: float, what: str) -> None:
        least = 2 * max(self.spacing_mm)
        if diameter_mm < least:
            raise GloReDiError(
                f"{what} must span two pixels. Make it {np.ceil(10 * least) / 10} mm or wider."
            )

    def distances_mm(self, place: np.ndarray) -> np.ndarray:
        """Of every pixel."""
        rows, columns = np.ogrid[: self.shape[0], : self.shape[1]]
        return np.hypot(
            (rows - place[0]) * self.spacing_mm[0], (columns - place[1]) * self.spacing_mm[1]
        )

    def close_up(self, place: np.ndarray, diameter_mm: float) -> Box:
        rows, columns = np.nonzero(self.distances_mm(place) <= max(2 * diameter_mm, 25))
        return slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)

    def cropped(self, crop: tuple[int, int, int, int] | None) -> Box:
        """`crop` holds the top, bottom, left and right in the stack's pixels."""
        top, bottom, left, right = crop or (0, self.stored[0], 0, self.stored[1])
        if not (top < bottom <= self.stored[0] and left < right <= self.stored[1]):
            raise GloReDiError(
                f"A crop must run downwards within rows 0 to {self.stored[0]}, and to the right "
                f"within columns 0 to {self.stored[1]}, not {top} {bottom} {left} {right}."
            )
        scale = np.divide(self.shape, self.stored)
        first, last = np.floor((top, left) * scale), np.ceil((bottom, right) * scale)
        return slice(int(first[0]), int(last[0])), slice(int(first[1]), int(last[1]))
