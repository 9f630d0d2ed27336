"""A result's voxels: whole HU in 16 bits, or in 32 where 16 would clip them."""

import numpy as np
from torch import Tensor

from gloredi.errors import GloReDiError
from gloredi.hounsfield import MAX_HU
from gloredi.runtime.arrays import to_array, to_tensor

_LIMIT_HU = 2e9


class WholeHu:
    """Collects a volume's chunks, from any thread."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._voxels = np.empty(shape, np.int16)
        self._wide: list[tuple[slice, np.ndarray]] = []

    def store(self, part: slice, hu: Tensor) -> None:
        """Rounds `hu` in place, so that the figures describe the very voxels that are written."""
        extreme = hu.round_().abs().max().item()
        if extreme <= MAX_HU:
            to_tensor(self._voxels[part]).copy_(hu.short())
        elif extreme <= _LIMIT_HU:
            self._wide.append((part, to_array(hu.int())))
        else:
            raise GloReDiError(
                f"An image reaches {extreme:.3g} HU, which no material does. Check the pixel size."
            )

    def voxels(self) -> np.ndarray:
        voxels = self._voxels.astype(np.int32) if self._wide else self._voxels
        for part, values in self._wide:
            voxels[part] = values
        return voxels
