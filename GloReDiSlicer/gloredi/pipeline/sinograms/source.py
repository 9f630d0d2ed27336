"""Measured sinograms as a source of scans for the engine."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.frame import Frame
from gloredi.ct.geometry import Geometry
from gloredi.ct.scan import Scan
from gloredi.ct.scanner import Scanner
from gloredi.ct.units import WATER_PER_MM
from gloredi.errors import GloReDiError
from gloredi.io.sinograms import Sinograms
from gloredi.methods.consistency import KNOTS, STEP_CONTROLS, Consistency
from gloredi.pipeline.sinograms import field
from gloredi.pipeline.sinograms.shadow import Shadow, without_spikes
from gloredi.runtime.arrays import to_array, to_tensor
from gloredi.settings import Acquisition

_TRIAL_SIZE, _TRIAL_STEPS = 96, 40
_TRIAL_GAIN = -0.7
"""The control for 0.6 of a step. So many whole ones diverge on a few views of a wide fan."""
_LIKE_A_BODY = (0.5, 2)
"""The typical densities that the methods take as they are. Others are scaled to water's."""


class Survey(NamedTuple):
    """What one pass over every slice finds."""

    sha256: str
    low: float
    high: float
    totals: np.ndarray

    @classmethod
    def of(cls, sinograms: Sinograms) -> "Survey":
        digest, found = hashlib.sha256(), []
        for number, views in enumerate(sinograms.each_slice()):
            if not (finite := np.isfinite(views)).all():
                view, bin = np.argwhere(~finite)[0]
                raise GloReDiError(
                    f"The sinogram holds NaN or infinite values, first in view {view}, slice "
                    f"{number}, bin {bin}. Replace them with their neighbours' values; a count of "
                    "zero must be raised before the logarithm."
                )
            digest.update(views.data)
            found.append((views.min(), views.max(), views.sum(dtype=float)))
        lows, highs, totals = np.transpose(found)
        return cls(digest.hexdigest(), lows.min(), highs.max(), totals)


class Layout(NamedTuple):
    """Where the slices lie, and how each was scanned."""

    frame: Frame
    geometry: Geometry
    """Of the detector as it is, and an image of the frame's size."""
    turns_rad: Sequence[float]
    """By which each slice's views are turned."""
    heights_mm: np.ndarray
    wanted: range


@dataclass(frozen=True)
class _Middle(Frame):
    """The middle of a wider field, whose densities were divided by `scale`."""

    field: int
    scale: float

    @property
    def size(self) -> int:
        return self.field

    def leave(self, density: Tensor) -> Tensor:
        return super().leave(density) * self.scale


class _TurningScanner(Scanner):
    turns_rad: Sequence[float]

    def turn_rad(self, number: int) -> float:
        return self.turns_rad[number % len(self.turns_rad)]


class Trial(NamedTuple):
    """What a quick, coarse reconstruction of one slice shows."""

    residual: float
    """What it leaves of the measured rays beyond their noise, over their size."""
    density: float
    """Half of the slice's mass is denser than this."""


def _fitted(scan: Scan, air: Tensor | float) -> tuple[Tensor, Tensor]:
    """One slice's image with the density `air` added everywhere, and what it leaves of the rays."""
    start = torch.zeros(1, scan.geometry.size, scan.geometry.size) + air
    sinograms = scan.sinograms + scan.projector.project(start)
    # Without the noise, a step is the same for a faint sample as for a dense one.
    consistency = Consistency(replace(scan, sinograms=sinograms, variance=0 * scan.variance))
    controls = torch.zeros(1, _TRIAL_STEPS, STEP_CONTROLS)
    controls[..., :KNOTS] = _TRIAL_GAIN
    image, _ = consistency.steps(start, controls)
    return image, sinograms - scan.projector.project(image)


class MeasuredSource:
    """With a `shadow`, the field is made to hold the object, and truncated views are continued."""

    def __init__(
        self, sinograms: Sinograms, layout: Layout, acquisition: Acquisition, shadow: Shadow | None
    ) -> None:
        self._sinograms, self._layout, self._exposure = sinograms, layout, acquisition
        self.heights_mm, self.wanted = layout.heights_mm, layout.wanted
        self._air, self._tails = shadow.air if shadow else 0, None
        geometry, reach = layout.geometry, 0.0
        if shadow and shadow.is_cut:
            geometry = field.mirrored(geometry)
            self._tails = self._tails_for(shadow.peak, geometry.detectors)
            longest = max(self._tails.length(self._seen(one)) for one in sinograms.each_slice())
            reach = geometry.detectors / 2 + abs(geometry.offset) + longest
        elif shadow:
            reach = field.half_width(geometry, shadow.spans)
        size = field.field_size(geometry, reach, self._tails is not None)
        if self._tails:
            room = size / 2 - geometry.detectors / 2 - abs(geometry.offset)
            self._tails = replace(self._tails, longest=max(min(self._tails.longest, room), 1))
        self._geometry, self._added = field.widened(geometry, size)
        self._scale(1)

    def _tails_for(self, peak: float, bins: int) -> field.Tails:
        """Of water, unless the object cannot be a body that is about as wide as the detector."""
        water = WATER_PER_MM * self._layout.frame.pixel_mm
        is_body = 0.3 < peak / (water * bins) < 4
        return field.Tails(water if is_body else peak / (1.3 * bins), 0.75 * bins)

    def _scale(self, scale: float) -> None:
        frame, size = self._layout.frame, self._geometry.size
        self.frame: Frame = _Middle(*astuple(frame), size, scale)  # type: ignore[call-arg]
        scanner = _TurningScanner(self._exposure, size, frame.pixel_mm * scale, self._geometry)
        scanner.turns_rad = self._layout.turns_rad
        self.scanner: Scanner = scanner
        self.scale = scale

    def scale_to_water(self, density: float) -> None:
        """The networks know bodies. A tooth or a foam is shown to them with a body's densities."""
        if density > 0 and not _LIKE_A_BODY[0] <= density <= _LIKE_A_BODY[1]:
            self._scale(float(f"{density:.3g}"))

    def _seen(self, views: np.ndarray) -> np.ndarray:
        return field.with_opposite_rays(views - self._air, self._layout.geometry)

    def _completed(self, views: np.ndarray) -> np.ndarray:
        if self._tails:
            return self._tails.added(self._seen(views), *self._added)
        return np.pad(views - self._air, [(0, 0), self._added])

    def scan(self, part: slice, device: torch.device) -> Scan:
        whole = np.stack([self._completed(views) for views in self._sinograms.slices(part)])
        numbers = range(len(self.heights_mm))[part]
        return self.scanner.measured(to_tensor(whole, np.float32).to(device), numbers)

    def reference(self, part: slice, device: torch.device) -> None:
        return None

    def trial(self, number: int) -> Trial:
        views = without_spikes(self._sinograms.slices(slice(number, number + 1))[0])
        full = self.scanner.measured(to_tensor(self._completed(views)[None], np.float32), [number])
        scan = full.binned(size := min(_TRIAL_SIZE, self._geometry.size))
        measured, pitch = self._layout.geometry, self._geometry.size / size
        bins = (torch.arange(scan.geometry.detectors) - scan.geometry.centre) * pitch
        seen = (bins + measured.offset).abs() < (measured.detectors - pitch) / 2
        # Noise reaches below air, and the steps do not. So the fit is judged with the air lifted.
        (image, _), (_, misfit) = (_fitted(scan, air) for air in (0, Consistency(scan).noise))
        left = misfit.square() - 2 * scan.variance
        share = left[..., seen].sum() / scan.sinograms[..., seen].square().sum().clamp(min=1e-30)
        values = np.sort(to_array(image).ravel())
        typical = values[np.searchsorted(values.cumsum(), values.sum() / 2)]
        return Trial(math.sqrt(max(float(share), 0)), float(typical))

    def describe(self) -> dict[str, Any]:
        geometry = self._layout.geometry
        return {
            "shape": self._sinograms.data.shape,
            "pixel_mm": self._layout.frame.pixel_mm,
            "angles_deg": np.degrees(geometry.angles_rad).round(6).tolist(),
            "centre": geometry.centre,
            "field": self._geometry.size,
            "density_scale": self.scale,
        }
