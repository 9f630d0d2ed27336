"""What a sinogram shows at a glance: its noise, its level of air, and where the object lies."""

from dataclasses import dataclass

import numpy as np

_MEDIAN_PER_DEVIATION = 0.6745
_LEVELS = 8
_CUT_SHARE = 0.02
"""An end of the detector cuts the object if it reads this share of the peak."""
_FAINTEST_SHARE = 0.001
_SPIKE_SHARE, _SPIKE_DEVIATIONS = 0.2, 5


def deviations(views: np.ndarray) -> np.ndarray:
    """The noise of each ray in (views, bins), as a function of its value.

    It comes from fourth differences along the detector. Their median passes over edges, but fine
    texture counts as noise, so this is an upper bound.
    """
    rough = np.abs(np.diff(views, 4)).ravel() / np.sqrt(70)
    values = running_mean(views, 5)[:, 2:-2].ravel()
    low, high = np.percentile(values, [0.5, 99.5])
    level = ((values - low) * (_LEVELS / max(high - low, 1e-12))).clip(0, _LEVELS - 1).astype(int)
    groups = [level == one for one in range(_LEVELS)]
    groups = [group for group in groups if group.sum() >= 20] or [level >= 0]
    found = [(values[group].mean(), np.median(rough[group])) for group in groups]
    return np.interp(views, *np.transpose(found)) / _MEDIAN_PER_DEVIATION


def running_mean(views: np.ndarray, width: int) -> np.ndarray:
    """Along the detector, over an odd `width`."""
    sums = np.pad(views, [(0, 0), (width // 2 + 1, width // 2)], mode="edge").cumsum(1, float)
    return (sums[:, width:] - sums[:, :-width]) / width


def ends_of(views: np.ndarray) -> np.ndarray:
    """The outer bins on both sides, (2, views, a few), from the outside in."""
    width = max(3, views.shape[1] // 32)
    return np.stack([views[:, :width], views[:, : -width - 1 : -1]])


def without_flicker(views: np.ndarray, peak: float) -> np.ndarray:
    """Less what both ends of a view gain together, as when the beam's strength varies."""
    ends = ends_of(views).mean(2)
    left, right = ends - ends.mean(1, keepdims=True)
    both = (left + right) / 2
    if not 0 < np.abs(both).max() < _CUT_SHARE * peak:
        return views
    return views - both[:, None] * max(left @ right / (both @ both), 0)


def without_spikes(views: np.ndarray) -> np.ndarray:
    """Dead or hot bins, which stand far from both neighbours, take their neighbours' median."""
    padded = np.pad(views, [(0, 0), (2, 2)], mode="reflect")
    median = np.median(np.lib.stride_tricks.sliding_window_view(padded, 5, 1), 2)
    least = max(_SPIKE_SHARE * np.ptp(median), _SPIKE_DEVIATIONS * _deviation(views))
    return np.where(np.abs(views - median) > least, median, views)


def _deviation(views: np.ndarray) -> float:
    """The typical noise, along the last axis."""
    return float(np.median(np.abs(np.diff(views, 2)))) / (_MEDIAN_PER_DEVIATION * 6**0.5)


def stripe_variance(views: np.ndarray) -> float:
    """Of the error that a bin makes in every view alike, as from a wrong flat field."""
    rough = np.diff(views, 4) / np.sqrt(70)
    steady = np.median(np.abs(rough.mean(0))) / _MEDIAN_PER_DEVIATION
    return max(float(steady**2 - np.median(rough.var(0)) / len(views)), 0)


@dataclass(frozen=True)
class Shadow:
    air: float
    """What a ray through air reads. It is 0 unless the data plainly say otherwise."""
    peak: float
    """Above air."""
    spans: np.ndarray
    """Each view's first and last bin that the object reaches, (views, 2); reversed if none."""
    is_cut: bool
    """Whether the object reaches past the detector."""

    @classmethod
    def of(cls, views: np.ndarray, like: "Shadow | None" = None) -> "Shadow":
        """`like` lends its air and its peak, so that a faint slice is judged as the others are."""
        bins = views.shape[1]
        smooth = running_mean(views, 5)
        ends = ends_of(views)
        noise = _deviation(ends)
        air = like.air if like else _air_level(ends, float(smooth.max()), noise)
        peak = like.peak if like else float(smooth.max()) - air
        outermost = ends[..., :2].mean(2) - air
        # In much noise, only all the views together show that an end lies in the object.
        sure = outermost.max() - 4 * noise, outermost.mean(1).max() - 4 * noise / len(views) ** 0.5
        is_cut = max(sure) > _CUT_SHARE * peak
        inside = smooth - air > _FAINTEST_SHARE * peak + 2.5 * noise
        spans = np.stack([inside.argmax(1), bins - 1 - inside[:, ::-1].argmax(1)], 1)
        spans[~inside.any(1)] = bins - 1, 0
        return cls(air, peak, spans, bool(is_cut))

    def joined(self, other: "Shadow") -> "Shadow":
        both = np.stack([self.spans, other.spans])
        spans = np.stack([both[..., 0].min(0), both[..., 1].max(0)], 1)
        return Shadow(self.air, self.peak, spans, self.is_cut or other.is_cut)


def _air_level(ends: np.ndarray, top: float, noise: float) -> float:
    """A wrong flat field lifts both ends of every view alike, and leaves them level."""
    level, half = float(np.median(ends)), ends.shape[2] // 2
    contrast = top - level
    slopes = ends[..., half:].mean((1, 2)) - ends[..., :half].mean((1, 2))
    chance = 4 * noise / np.sqrt(ends[0].size)
    is_level = np.abs(slopes).max() < 0.01 * contrast + 2 * chance
    spread_by_chance = noise * (1.1 / np.sqrt(ends.shape[2]) + 1.5 / np.sqrt(ends[0].size))
    is_alike = ends.mean(2).std() < 0.02 * contrast + spread_by_chance
    is_plain = 0.002 * contrast + chance < abs(level) < contrast
    return level if is_level and is_alike and is_plain else 0.0
