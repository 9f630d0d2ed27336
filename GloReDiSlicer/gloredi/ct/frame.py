"""Placing slices of any shape on the square grid of square pixels that is scanned."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import pad

from gloredi.ct.resample import resize
from gloredi.errors import GloReDiError
from gloredi.settings import MAX_SIZE, MIN_SIZE, PIXEL_MM, Settings


@dataclass(frozen=True)
class Frame:
    shape: tuple[int, int]
    """The rows and columns of the results."""
    spacing_mm: tuple[float, float]
    """Between those rows, and between those columns."""
    scanned: tuple[int, int]
    """The same field in square pixels."""
    pixel_mm: float

    @classmethod
    def around(
        cls, shape: tuple[int, ...], spacing_mm: tuple[float, float], size: int | None
    ) -> "Frame":
        """For slices of `shape`, resampled if `size` sets the pixels along their longer side."""
        height, width = shape[0] * spacing_mm[0], shape[1] * spacing_mm[1]
        if not PIXEL_MM.low <= min(spacing_mm) <= max(spacing_mm) <= PIXEL_MM.high:
            raise GloReDiError(
                f"The pixels measure {spacing_mm[1]:g} x {spacing_mm[0]:g} mm, outside "
                f"{PIXEL_MM.low} to {PIXEL_MM.high} mm. Correct the image's spacing."
            )
        pixel_mm = max(height, width) / size if size else min(spacing_mm)
        scanned = max(1, round(height / pixel_mm)), max(1, round(width / pixel_mm))
        if max(scanned) > MAX_SIZE:
            raise GloReDiError(
                f"A slice is {max(scanned)} square pixels wide, and the limit is {MAX_SIZE}. "
                f"Use {Settings.mention('size')} to resample it."
            )
        rows, columns = scanned if size else shape
        return cls((rows, columns), (height / rows, width / columns), scanned, pixel_mm)

    @property
    def size(self) -> int:
        return max(*self.scanned, MIN_SIZE)

    def _margins(self) -> tuple[int, int, int, int]:
        rows, columns = (self.size - length for length in self.scanned)
        return columns // 2, columns - columns // 2, rows // 2, rows - rows // 2

    def enter(self, density: Tensor) -> Tensor:
        """(slices, *shape) to (slices, size, size), with air around."""
        return pad(resize(density, *self.scanned).clamp(min=0), self._margins())

    def leave(self, density: Tensor) -> Tensor:
        return resize(pad(density, [-margin for margin in self._margins()]), *self.shape)
