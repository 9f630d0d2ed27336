"""Scoring a volume that another program reconstructed, as one more method of a result."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from gloredi.ct.frame import Frame
from gloredi.errors import GloReDiError
from gloredi.hounsfield import AIR_HU
from gloredi.io.sinograms import Scoring, read_reconstruction
from gloredi.pipeline import likeness
from gloredi.pipeline.metrics import measure
from gloredi.pipeline.whole_hu import WholeHu
from gloredi.progress import Progress, silent
from gloredi.report import (
    EMPTY,
    FBP,
    STUDENT,
    MethodRecord,
    Report,
    Result,
    extend_figures,
    mean_figures,
    method_names,
)
from gloredi.runtime.arrays import to_tensor
from gloredi.settings import Settings
from gloredi.volume import Volume

ELSEWHERE = "reconstructed elsewhere"
_CHUNK, _SAMPLES = 4, 6


def score(
    result: Result,
    reconstruction: Volume | np.ndarray | str | os.PathLike[str],
    progress: Progress = silent,
    **options: Any,
) -> Result:
    """`result` with one more image, and its figures. The options are those of `Scoring`.

    A volume lies on the reference's grid. An array is laid out as the exported sinogram is.
    """
    if result.reference is None:
        raise GloReDiError("A measured scan has no reference to score against. Choose a run.")
    if isinstance(reconstruction, str | os.PathLike):
        reconstruction = read_reconstruction(Path(reconstruction))
    key, volume, report = scored(
        result.reference, result.report, reconstruction, progress, **options
    )
    return Result(result.reference, result.images | {key: volume}, report)


def scored(
    reference: Volume,
    report: Report,
    given: Volume | np.ndarray,
    progress: Progress = silent,
    **options: Any,
) -> tuple[str, Volume, Report]:
    """The image's key, the image in whole HU on the reference's grid, and the longer report."""
    scoring, truth = Scoring.of(**options), reference.stack().hu
    if scoring.name in (method["title"] for method in report["methods"].values()):
        raise GloReDiError(
            f"The result already has an image called {scoring.name}. Use "
            f"{Scoring.mention('name')} to give this one another name."
        )
    outside = _Outside(given, reference, report)

    def truth_of(part: Any) -> Tensor:
        return to_tensor(truth[part], np.float32).clamp(min=AIR_HU)

    samples = likeness.mirrored_samples(len(truth), _SAMPLES)
    values, expected = outside.slices(samples), truth_of(samples)
    shift = likeness.check_alignment(values, expected)
    units, gain, offset = likeness.to_hu(values, expected, scoring.units, outside.frame.pixel_mm)

    hu, figures, checksum = WholeHu(truth.shape), dict[str, Any](), 0
    for part in _chunks(len(truth), progress):
        hu.store(part, image := outside.slices(part) * gain + offset)
        extend_figures(figures, measure(truth_of(part), {"": image})[""])
    for one in (voxels := hu.voxels()):
        checksum = zlib.crc32(one.data, checksum)

    # Named as if it had run after all the others.
    earlier = [key for key in report["methods"] if key not in (FBP, STUDENT)]
    *_, key = method_names(Settings(also=(*earlier, scoring.name)))
    method = MethodRecord(title=scoring.name, architecture=ELSEWHERE, checksum=checksum)
    per_slice = {
        window: {metric: reference.in_stored_order(values) for metric, values in own.items()}
        for window, own in figures.items()
        if window != EMPTY
    }
    notes = [f"{scoring.name} was read in the units {units}."]
    if shift:
        notes.append(
            f"{scoring.name} lies about {shift:.1f} pixels off the reference, which lowers its "
            "figures. The axis runs through the middle of the image, at pixel (size - 1) / 2."
        )
    longer: Any = {name: value for name, value in report.items() if name != "batch"} | {
        "methods": report["methods"] | {key: method},
        "metrics": report["metrics"] | {key: mean_figures(figures)},
        "per_slice": report["per_slice"] | {key: per_slice},
        "notes": [*report.get("notes", ()), *notes],
    }
    return key, reference.with_stack(voxels), longer


def _chunks(count: int, progress: Progress) -> Iterator[slice]:
    for first in range(0, count, _CHUNK):
        progress(first, count, f"slice {first} of {count}")
        yield slice(first, min(first + _CHUNK, count))


class _Outside:
    """Another program's slices, brought to the reference's stack as ours are."""

    def __init__(self, given: Volume | np.ndarray, reference: Volume, report: Report) -> None:
        settings, scanned = Settings.stored(report["settings"]), report["input"]
        self.frame = Frame.around(scanned["shape"][1:], scanned["spacing_mm"], settings.size)
        self._is_placed = False
        if isinstance(given, Volume):
            if (placed := _on_grid(given, reference)) is not None:
                self._array, self._is_placed = placed, True
                return
            given = _bare_voxels(given)
        array = np.asarray(given)
        array, count, size = (
            array[None] if array.ndim == 2 else array,
            reference.slice_count,
            self.frame.size,
        )
        if array.ndim == 3 and 0 < (extra := len(array) - count) <= 2 * settings.margin:
            before = min(report["per_slice"]["slice"][0], settings.margin, extra)
            start = int(reference.in_stored_order([before, extra - before])[0])
            array = array[start : start + count]
        width = array.shape[-1] if array.ndim else 0
        fits = array.shape == (count, width, width) and width >= size and (width - size) % 2 == 0
        if array.dtype.kind not in "iuf" or not fits:
            raise GloReDiError(
                f"The reconstruction holds {array.dtype} of shape {array.shape}. Give real numbers "
                f"of shape {(count, size, size)}, as (slices, rows, columns), or with as many more "
                "pixels on every side."
            )
        self._array = array

    def slices(self, part: Any) -> Tensor:
        values = to_tensor(self._array[part], np.float32)
        if not torch.isfinite(values).all():
            raise GloReDiError("The reconstruction holds NaN or infinite values. Replace them.")
        if self._is_placed:
            return values
        return self.frame.leave(pad(values, [(self.frame.size - values.shape[-1]) // 2] * 4))


def _on_grid(given: Volume, reference: Volume) -> np.ndarray | None:
    """Its slices that lie on the reference's, however it is stored; None if some are missing."""
    own, (count, rows, columns) = given.stack().hu, reference.stack().hu.shape
    shape = np.array(reference.voxels.shape)
    corners = np.array([[k, j, i] for k in range(shape[0]) for j, i in ((0, 0), shape[1:] - 1)])
    points = (
        reference.slice_origins()[corners[:, 0]] + corners[:, :0:-1] @ reference.affine[:3, :2].T
    )
    indices = given.indices(points)
    inside = (indices > -0.5) & (indices < np.array(given.voxels.shape) - 0.5)
    if (
        own.shape[1:] != (rows, columns)
        or not inside.all()
        or np.abs(indices - indices.round()).max() > 0.1
    ):
        return None
    axial = indices[:, given.axial_axis].round().astype(int)
    first, last = int(axial.min()), int(axial.max())
    return given.stack((first, last)).hu if last - first + 1 == count else None


def _bare_voxels(given: Volume) -> np.ndarray:
    """Of a volume that was saved from an array, without a place in the patient."""
    steps = given.affine[:3, :3]
    if given.affine[:3, 3].any() or not np.allclose(steps, np.diag(steps.diagonal())):
        raise GloReDiError(
            "The reconstruction's voxels do not lie on the reference's. Save it with the origin, "
            "spacing and directions of the result's reference, or as a plain array."
        )
    return given.voxels
