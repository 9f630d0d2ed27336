"""A result's voxels: whole HU in 16 bits, or in 32 where 16 would clip them."""

import numpy as np
from torch import Tensor

from gloredi.errors import GloReDiError
from gloredi.hounsfield import MAX_HU
from gloredi.runtime.arrays import to_array

_LIMIT_HU = 2e9


class WholeHu:
    """Collects a volume's chunks, from any thread."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._voxels = np.empty(shape, np.int16)
        self._wide: list[tuple[slice, np.ndarray]] = []

    def store(self, part: slice, hu: Tensor) -> None:
        """Rounds `hu` in place, so that the figures describe the very voxels that are written."""
        values = to_array(hu.round_())
        extreme = max(-values.min(), values.max())
        if extreme <= MAX_HU:
            self._voxels[part] = values
        elif extreme <= _LIMIT_HU:
            self._wide.append((part, values.astype(np.int32)))
        else:
            raise GloReDiError(
                f"An image reaches {extreme:.3g} HU, which no material does. Check the pixel size."
            )

    def voxels(self) -> np.ndarray:
        voxels = self._voxels.astype(np.int32) if self._wide else self._voxels
        for part, values in self._wide:
            voxels[part] = values
        return voxels
