"""Drawing what is scanned in a training step."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from gloredi.ct.units import to_density
from gloredi.methods.neighbours import FAR_MM
from gloredi.runtime.arrays import to_tensor
from gloredi.training.augment import augmented, with_inserts
from gloredi.training.quiet_scans import HEAD_FIELD_MM, made_up_head, quietened
from gloredi.training.slice_cache import SliceCache

_QUIET_SHARE, _HEAD_SHARE = 0.08, 0.08
_THICKEST_MM = 7.5


class Sample(NamedTuple):
    density: Tensor
    """(slices, size, size)."""
    pixel_mm: float
    gap_mm: float


class Samples:
    """Slabs of `length` adjacent slices, from among `numbers`."""

    def __init__(self, cache: SliceCache, numbers: np.ndarray, length: int) -> None:
        self._cache, self.length = cache, length
        self._numbers = cache.in_runs(numbers, length)
        self._chances = cache.chances(self._numbers)

    def draw(self, size: int, share: float, rng: np.random.Generator) -> Sample:
        """On `size` pixels, which stand for `share` of a whole slice's."""
        hu, pixel_mm, gap_mm = self._slab(rng.choice(self._numbers, p=self._chances), rng)
        slab, kind = to_density(to_tensor(hu)), rng.random()
        if kind < _HEAD_SHARE:
            slab, pixel_mm = made_up_head(slab, gap_mm, rng), HEAD_FIELD_MM / slab.shape[-1]
        elif kind < _HEAD_SHARE + _QUIET_SHARE:
            slab = quietened(slab, rng)
        field = share ** rng.choice([0, rng.random(), 1], p=[0.25, 0.25, 0.5])
        pixel_mm *= slab.shape[-1] * field / size
        slab = with_inserts(augmented(slab, size, field, rng), size / field, gap_mm / pixel_mm, rng)
        # A patch stands for a whole slice: as thick a body, and as much noise in its image.
        return Sample(slab, pixel_mm / field**0.6, gap_mm)

    def _slab(self, number: int, rng: np.random.Generator) -> tuple[np.ndarray, float, float]:
        """Its HU, pixel size and spacing. Thin slices also make thick ones, and ones with gaps."""
        cache, run = self._cache, self._cache.run_of(number)
        gap_mm = float(cache.gaps_mm[run[-1]])
        stride = merged = 1
        if gap_mm and (most := len(run) // self.length) > 1:
            kind = rng.random()
            if kind < 0.3:
                stride = merged = _up_to(min(most, _THICKEST_MM / gap_mm), rng)
            elif kind < 0.38:
                stride = _up_to(min(most, FAR_MM / gap_mm), rng)
        span = (self.length - 1) * stride + merged
        first = min(max(number - span // 2, run.start), run.stop - span)
        hu = [
            np.mean([cache[start + at].hu for at in range(merged)], 0, np.float32)
            for start in range(first, first + span, stride)
        ]
        return np.stack(hu), float(cache.pixels_mm[number]), gap_mm * stride


def _up_to(most: float, rng: np.random.Generator) -> int:
    return int(rng.integers(1, max(1, int(most)) + 1))
