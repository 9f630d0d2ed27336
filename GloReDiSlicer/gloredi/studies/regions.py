"""Figures inside segments. NumPy only, so Slicer can import it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.hounsfield import AIR_HU
from gloredi.report import Report, Result, Table, titles
from gloredi.volume import Volume

MAX_LABELS = 2**16


def region_figures(
    result: Result, label_maps: Iterable[tuple[Volume, Mapping[int, str]]]
) -> list[dict[str, Any]]:
    """A row for each label but 0 and each image: its mean, bias, noise and error in HU.

    Each label map comes with names for its labels, if it has any. It may be on any grid: each
    voxel takes the label at its place in the patient.
    """
    rows = [row for labels, names in label_maps for row in _rows(result, labels, names)]
    if not rows:
        raise GloReDiError(
            "No segment overlaps the result. Check that they belong to the same scan."
        )
    return rows


def unmeasured(
    rows: Iterable[dict[str, Any]], label_maps: Iterable[tuple[Volume, Mapping[int, str]]]
) -> list[str]:
    """The segments and labels that got no row, since they are empty or lie outside the result."""
    wanted: Counter[str] = Counter()
    for labels, names in label_maps:
        present = {int(label) for plane in labels.voxels for label in np.unique(plane)} - {0}
        wanted.update(names.get(label, str(label)) for label in sorted({*present, *names}))
    return list(wanted - Counter(row["region"] for row in rows if row["image"] == "reference"))


def _rows(result: Result, labels: Volume, names: Mapping[int, str]) -> list[dict[str, Any]]:
    reference = result.reference
    if reference is None:
        raise GloReDiError("This result has no reference, as it was made from a measured sinogram.")
    if labels.voxels.min() < 0 or not labels.voxels.max() < MAX_LABELS:
        raise GloReDiError(
            f"A label map holds whole numbers from 0 to {MAX_LABELS - 1}; this does not."
        )
    volumes = result.volumes()
    length = int(labels.voxels.max()) + 1
    counts = np.zeros(length, np.int64)
    sums = {image: np.zeros((3, length)) for image in volumes}
    rows, columns = np.ogrid[: reference.voxels.shape[1], : reference.voxels.shape[2]]
    plane = columns[..., None] * reference.affine[:3, 0] + rows[..., None] * reference.affine[:3, 1]
    for k, origin in enumerate(reference.slice_origins()):
        found = labels_at(labels, plane + origin)
        inside = found > 0
        found = found[inside]
        counts += np.bincount(found, minlength=length)
        truth = np.maximum(reference.voxels[k][inside].astype(float), AIR_HU)
        for image, volume in volumes.items():
            hu = truth if volume is reference else volume.voxels[k][inside].astype(float)
            for total, values in zip(sums[image], (hu, hu**2, (hu - truth) ** 2), strict=True):
                total += np.bincount(found, values, length)
    table = []
    for label in np.flatnonzero(counts).tolist():
        for image in volumes:
            mean, square, error = (sums[image][:, label] / counts[label]).tolist()
            table.append(
                {
                    "region": names.get(label, str(label)),
                    "image": image,
                    "voxels": int(counts[label]),
                    "mean_hu": mean,
                    "bias_hu": mean - float(sums["reference"][0, label] / counts[label]),
                    "noise_hu": max(square - mean**2, 0) ** 0.5,
                    "rmse_hu": error**0.5,
                }
            )
    return table


def labels_at(labels: Volume, points_lps: np.ndarray) -> np.ndarray:
    indices = np.floor(labels.indices(points_lps) + 0.5).astype(np.intp)
    inside = ((indices >= 0) & (indices < labels.voxels.shape)).all(-1)
    values = labels.voxels[tuple(indices[inside].T)]
    if (values % 1).any():
        raise GloReDiError("A label map holds whole numbers, and this image holds fractions.")
    found = np.zeros(inside.shape, np.intp)
    found[inside] = values
    return found


def region_table(rows: Iterable[dict[str, Any]], report: Report) -> Table:
    named = titles(report, with_views=False)
    table: Table = [
        ["Region", "Image", "Voxels", "Mean (HU)", "Bias (HU)", "Noise (HU)", "RMSE (HU)"]
    ]
    for row in rows:
        figures = [round(row[name], 1) for name in ("mean_hu", "bias_hu", "noise_hu", "rmse_hu")]
        table.append([row["region"], named[row["image"]], row["voxels"], *figures])
    return table
