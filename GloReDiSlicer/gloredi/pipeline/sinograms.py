"""Reconstructing measured sinograms."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.frame import Frame
from gloredi.ct.scan import Scan
from gloredi.ct.scanner import Scanner
from gloredi.errors import GloReDiError
from gloredi.pipeline.engine import Engine
from gloredi.progress import Progress, silent
from gloredi.report import Result
from gloredi.settings import PIXEL_MM, Settings
from gloredi.volume import Volume, check_shape


def reconstruct(
    line_integrals: np.ndarray,
    size: int,
    pixel_mm: float,
    settings: Settings,
    progress: Progress = silent,
) -> Result:
    """From measured data in TomoPy's order, (angles, slices, detector), with a pitch of one pixel.

    The view count is the data's own; the settings give the geometry and the photons per ray.
    """
    engine = Engine(replace(settings, views=len(line_integrals), size=size))
    pixel_mm = PIXEL_MM.check("pixel_mm", pixel_mm)
    check_shape((line_integrals.shape[1], size, size))
    source = MeasuredSource(line_integrals, size, pixel_mm, engine.settings)
    images, report = engine.collect(source, False, progress)
    volumes = {key: Volume(hu, np.diag([pixel_mm] * 3 + [1])) for key, hu in images.items()}
    return Result(None, volumes, {**report, "simulator": None})


class MeasuredSource:
    def __init__(self, data: np.ndarray, size: int, pixel_mm: float, settings: Settings) -> None:
        self._data, (_, count, bins) = data, data.shape
        self.frame = Frame.around((size, size), (pixel_mm, pixel_mm), None)
        covering = Scanner(settings, size, pixel_mm).geometry
        _check_line_integrals(data, size, pixel_mm)
        self._margin = (covering.detectors - bins + 1) // 2  # air beside a narrow detector
        geometry = replace(covering, detectors=bins + 2 * self._margin)
        self.scanner = Scanner(settings, size, pixel_mm, geometry)
        self.heights_mm, self.wanted = np.arange(count) * pixel_mm, range(count)

    def _slices(self, part: slice) -> np.ndarray:
        return np.array(self._data[:, part].swapaxes(0, 1), np.float32, order="C")

    def scan(self, part: slice, device: torch.device) -> tuple[Scan, Tensor | None]:
        padded = torch.nn.functional.pad(torch.from_numpy(self._slices(part)), [self._margin] * 2)
        return self.scanner.measured(padded.to(device), self.wanted[part]), None

    def describe(self) -> dict[str, Any]:
        digest = hashlib.sha256()
        for index in self.wanted:
            digest.update(self._slices(slice(index, index + 1)).data)
        pixel_mm = self.scanner.pixel_mm
        return {"shape": self._data.shape, "pixel_mm": pixel_mm, "sha256": digest.hexdigest()}


def _check_line_integrals(data: np.ndarray, size: int, pixel_mm: float) -> None:
    if data.shape[2] < size:
        raise GloReDiError(
            f"The detector has {data.shape[2]} bins, too few for an image of {size} pixels. Check "
            f"that the order is (angles, slices, detector), or lower {Settings.mention('size')}."
        )
    low, high = float(data.min()), float(data.max())
    if not np.isfinite([low, high]).all():
        raise GloReDiError("The sinogram holds NaN or infinite values. Replace them.")
    if high > 100 or low < -5:
        raise GloReDiError(
            f"The sinogram's values ({low:g} to {high:g}) are not line integrals, which are "
            "about 7 through a body. Give -ln(transmitted share); from tomopy.project, that is the "
            f"projection of attenuation per mm, times the pixel size ({pixel_mm:g} mm)."
        )
