"""The job behind every interface: a volume goes in; FBP, the student and their figures come out."""

import hashlib
import time
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gloredi import __version__
from gloredi.ct.frame import Frame
from gloredi.ct.geometry import Geometry
from gloredi.ct.scan import Scan
from gloredi.errors import GloReDiError
from gloredi.hounsfield import MAX_HU, check_values
from gloredi.pipeline.engine import Engine
from gloredi.pipeline.metrics import measure
from gloredi.progress import Progress, silent
from gloredi.report import (
    IMAGES,
    METHODS,
    NOTICE,
    REPORT_VERSION,
    Result,
    extend_figures,
    mean_figures,
    recorded_settings,
    with_slice_indices,
)
from gloredi.settings import MAX_SIZE, MIN_SIZE, PIXEL_MM_RANGE, Settings, check_number, check_whole
from gloredi.volume import Stack, Volume, check_shape


class StackResult(NamedTuple):
    images: dict[str, np.ndarray]
    """Those of `METHODS`, and the reference if it was resampled."""
    report: dict[str, Any]


def process(volume: Volume, settings: Settings, progress: Progress = silent) -> Result:
    engine = Engine(settings)
    stack = volume.stack(settings.slices)
    check_values(volume, settings.check_values)
    images, report = process_stack(stack, engine, progress)
    reference, fbp, gloredi = (
        volume.with_stack(images.get(name, stack.hu), settings.slices) for name in IMAGES
    )
    return Result(reference, fbp, gloredi, with_slice_indices(report, volume, settings.slices))


def process_stack(stack: Stack, engine: Engine, progress: Progress = silent) -> StackResult:
    began, count = time.perf_counter(), len(stack.hu)
    frame = engine.frame(stack)
    geometry = engine.geometry(frame)
    names = METHODS if frame.shape == stack.hu.shape[1:] else IMAGES
    images = {name: np.empty((count, *frame.shape), np.int16) for name in names}
    per_slice: dict[str, Any] = {}

    def work(part: slice) -> list[Any]:
        chunk = engine.images(stack, part)._asdict()
        for name in names:
            images[name][part] = _whole_hu(chunk[name])
        return measure(chunk["reference"], [chunk[method] for method in METHODS])

    progress(0, count, f"slice 0 of {count}")
    for part, figures in engine.in_chunks(count, geometry, work):
        extend_figures(per_slice, dict(zip(METHODS, figures, strict=True)))
        progress(part.stop, count, f"slice {part.stop} of {count}")
    source = {"shape": stack.hu.shape, "spacing_mm": stack.spacing_mm, "sha256": stack.sha256()}
    figures_by_name = {"metrics": mean_figures(per_slice), "per_slice": per_slice}
    return StackResult(images, _report(engine, source, began) | figures_by_name)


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
    began = time.perf_counter()
    size = check_whole("size", size, MIN_SIZE, MAX_SIZE)
    pixel_mm = check_number("pixel_mm", pixel_mm, *PIXEL_MM_RANGE)
    views, count, bins = line_integrals.shape
    check_shape((count, size, size))
    engine = Engine(settings.but(views=views, size=size))
    frame = Frame.around((size, size), (pixel_mm, pixel_mm), None)
    covering = engine.geometry(frame)
    _check_line_integrals(line_integrals, size, pixel_mm)
    margin = (covering.detectors - bins + 1) // 2  # air beside a narrow detector
    geometry = Geometry(size, views, bins + 2 * margin, covering.source)
    images = [np.empty((count, size, size), np.int16) for _ in METHODS]
    digest = hashlib.sha256()

    def work(part: slice) -> np.ndarray:
        data = np.array(line_integrals[:, part].swapaxes(0, 1), np.float32, order="C")
        padded = torch.nn.functional.pad(torch.from_numpy(data), (margin, margin))
        projector, photons = engine.projector(geometry), settings.acquisition.photons
        scan = Scan.measured(projector, padded.to(projector.device), pixel_mm, photons)
        for image, hu in zip(images, engine.reconstruct(scan, frame), strict=True):
            image[part] = _whole_hu(hu)
        return data

    progress(0, count, f"slice 0 of {count}")
    for part, data in engine.in_chunks(count, geometry, work):
        digest.update(data.data)
        progress(part.stop, count, f"slice {part.stop} of {count}")
    source = {"shape": line_integrals.shape, "pixel_mm": pixel_mm, "sha256": digest.hexdigest()}
    fbp, gloredi = (Volume(image, np.diag([pixel_mm] * 3 + [1])) for image in images)
    return Result(None, fbp, gloredi, _report(engine, source, began) | {"simulator": None})


def _check_line_integrals(data: np.ndarray, size: int, pixel_mm: float) -> None:
    if data.shape[2] < size:
        raise GloReDiError(
            f"The detector has {data.shape[2]} bins, too few for an image of {size} pixels. Check "
            "that the order is (angles, slices, detector), or lower --size."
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


def _whole_hu(hu: Tensor) -> np.ndarray:
    """Rounds `hu` in place, so that the figures describe the very voxels that are written."""
    return hu.round_().clamp_(-MAX_HU, MAX_HU).short().cpu().numpy()


def _report(engine: Engine, source: dict[str, Any], began: float) -> dict[str, Any]:
    return {
        "format_version": REPORT_VERSION,
        "notice": NOTICE,
        "versions": {"gloredi": __version__, "torch": torch.__version__, "numpy": np.__version__},
        "settings": recorded_settings(engine.settings),
        **engine.describe(),
        "input": source,
        "seconds": round(time.perf_counter() - began, 3),
    }
