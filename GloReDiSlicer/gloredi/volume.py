"""A CT volume in patient space, and its axial slices. NumPy only, so Slicer can import it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.settings import MAX_SIZE, MAX_SLICES, MAX_VOXELS, STAGGER_WIDEST_MM

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Slicer and NIfTI count towards the right and the front; DICOM and GloReDi the other way."""
_EVEN_WITHIN_VOXELS = 0.05
_ROUNDED_WITHIN_VOXELS = 0.26
"""Some headers round positions, as to a tenth of a millimetre, which is no uneven spacing."""


@dataclass(frozen=True, eq=False)
class Stack:
    """Axial slices in HU: from feet to head, rows towards the back, columns towards the left."""

    hu: np.ndarray
    spacing_mm: tuple[float, float]
    """Between rows, and between columns."""
    numbers: Sequence[int]
    """Each slice's place in its whole volume, which sets its noise and its staggered angles."""
    heights_mm: Sequence[float]
    """Each slice's position along their normal. Slices far apart do not read each other."""
    margins: tuple[int, int] = (0, 0)
    """How many slices at each end are only there as neighbours."""
    lone: Sequence[int] = ()
    """The numbers of those that have no near neighbour in their whole volume."""

    @property
    def wanted(self) -> range:
        return range(self.margins[0], len(self.hu) - self.margins[1])

    @property
    def core(self) -> "Stack":
        """Without the margins."""
        part = slice(self.wanted.start, self.wanted.stop)
        own = self.numbers[part], self.heights_mm[part]
        return Stack(self.hu[part], self.spacing_mm, *own, lone=self.lone)

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for one in self.hu:
            digest.update(np.ascontiguousarray(one).data)
        return digest.hexdigest()

    def describe(self) -> dict[str, Any]:
        """For a report: no path, name or UID."""
        return {"shape": self.hu.shape, "spacing_mm": self.spacing_mm, "sha256": self.sha256()}


def check_shape(shape: Sequence[int]) -> None:
    """Refuse an image past the limits. Readers call this before they allocate anything."""
    *plane, longest = sorted(shape)
    if min(shape) < 1 or plane[0] * plane[1] * longest < 2:
        raise GloReDiError("The image is empty. Choose a CT volume.")
    if plane[1] > MAX_SIZE or longest > MAX_SLICES or plane[0] * plane[1] * longest > MAX_VOXELS:
        raise GloReDiError(
            f"The image has {' x '.join(map(str, shape))} voxels. The limits are {MAX_SIZE} pixels "
            f"along a slice, {MAX_SLICES} slices and {MAX_VOXELS} voxels. Crop or resample it."
        )


def _is_even(origins: np.ndarray, steps: np.ndarray) -> bool:
    """Whether each origin is within a small part of a voxel of where even steps would put it."""
    drift_mm = origins - origins[0] - np.arange(len(origins))[:, None] * steps[:, 2]
    drift_voxels = np.abs(drift_mm @ np.linalg.inv(steps).T).max()
    moving = origins[:, np.ptp(origins, axis=0) > 0]
    is_rounded = any(
        np.allclose(moving.round(digits), moving, rtol=0, atol=1e-5)
        and np.abs(drift_mm).max() <= 1.01 * 10.0**-digits
        for digits in (1, 2, 3)
    )
    return drift_voxels <= (_ROUNDED_WITHIN_VOXELS if is_rounded else _EVEN_WITHIN_VOXELS)


@dataclass(frozen=True, eq=False)
class Volume:
    voxels: np.ndarray
    """Indexed (k, j, i)."""
    affine: np.ndarray
    """4x4, from (i, j, k, 1) to LPS millimetres. It may be sheared, as by a tilted gantry."""
    origins: np.ndarray | None = None
    """Where each k's first voxel truly lies, if the slices are unevenly spaced."""
    dicom_file: Path | None = None
    """A file of the source series, whose patient and study an export joins."""
    moved: bool = False
    """Whether it has left that series' frame of reference."""
    notes: tuple[str, ...] = ()
    """What its reader left out, joined or assumed. They name no file and no patient."""

    def __post_init__(self) -> None:
        if self.voxels.ndim != 3 or self.voxels.dtype.kind not in "iuf":
            raise GloReDiError(
                "The image is not a 3-D volume with one real number in each voxel. Choose a CT."
            )
        check_shape(self.voxels.shape)
        steps = self.affine[:3, :3]
        if not np.isfinite(self.affine).all() or (
            abs(np.linalg.det(steps)) <= 1e-6 * np.linalg.norm(steps, axis=0).prod()
        ):
            raise GloReDiError("The image's spacing or orientation is zero or missing. Set them.")

    @classmethod
    def placed(
        cls,
        voxels: np.ndarray,
        axes: np.ndarray,
        origins: np.ndarray,
        thickness_mm: float,
        dicom_file: Path | None,
    ) -> "Volume":
        """From the steps along i and j, and each slice's origin. Thickness serves a lone slice."""
        if len(origins) > 1:
            step = (origins[-1] - origins[0]) / (len(origins) - 1)
        else:
            step = np.cross(*axes) / np.linalg.norm(np.cross(*axes)) * thickness_mm
        affine = np.eye(4)
        affine[:3] = np.column_stack([*axes, step, origins[0]])
        even = cls(voxels, affine, None, dicom_file)
        return even if _is_even(origins, affine[:3, :3]) else replace(even, origins=origins)

    def shifted(self, hu: int) -> "Volume":
        """With `hu` added to every value, as int16 where that holds them."""
        ends = [float(self.voxels.min()) + hu, float(self.voxels.max()) + hu]
        fits = self.voxels.dtype.kind in "iu" and ends[0] >= -(2**15) and ends[1] < 2**15
        voxels = np.empty(self.voxels.shape, np.int16 if fits else np.float32)
        for k, plane in enumerate(self.voxels):
            voxels[k] = plane.astype(np.float64) + hu
        return replace(self, voxels=voxels)

    @property
    def spacing_mm(self) -> np.ndarray:
        """Along k, j and i."""
        return np.linalg.norm(self.affine[:3, 2::-1], axis=0)

    @cached_property
    def _directions(self) -> np.ndarray:
        """A row for each of k, j and i."""
        return (self.affine[:3, 2::-1] / self.spacing_mm).T

    @property
    def is_sheared(self) -> bool:
        return not np.allclose(self._directions @ self._directions.T, np.eye(3), atol=1e-4)

    @cached_property
    def _axes(self) -> tuple[int, int, int]:
        """The array's axes that become slices, rows and columns."""
        directions = self._directions
        planes = {axis: [other for other in range(3) if other != axis] for axis in range(3)}
        usable = [
            axis
            for axis, (a, b) in planes.items()
            if abs(directions[a] @ directions[b]) < 1e-2
            and min(self.voxels.shape[a], self.voxels.shape[b]) > 1
            and (axis == 0 or self.origins is None)
        ]
        if not usable:
            raise GloReDiError("The image has no slices of rectangular pixels. Resample it.")
        axial = max(usable, key=lambda axis: abs(np.cross(*directions[planes[axis]])[2]))
        columns, rows = sorted(planes[axial], key=lambda axis: -abs(directions[axis, 0]))
        return axial, rows, columns

    @property
    def axial_axis(self) -> int:
        """The array's axis along which the axial slices follow each other."""
        return self._axes[0]

    @property
    def slice_count(self) -> int:
        return self.voxels.shape[self.axial_axis]

    @cached_property
    def _signs(self) -> list[int]:
        wanted = ([0, 0, 1], [0, 1, -1e-3], [1, 1e-3, 0])
        return [
            1 if self._directions[axis] @ towards >= 0 else -1
            for axis, towards in zip(self._axes, wanted, strict=True)
        ]

    def stack_steps(self) -> np.ndarray:
        """A row for each of a stack's slices, rows and columns: one step along it, in LPS."""
        return self.affine[:3, 2::-1].T[list(self._axes)] * np.array(self._signs)[:, None]

    def _flipped(self, array: np.ndarray) -> np.ndarray:
        return array[tuple(slice(None, None, sign) for sign in self._signs)]

    def span(self, slices: tuple[int, int] | None) -> range:
        """The indices from the first to the last of `slices`; all of them for None."""
        if slices is None:
            return range(self.slice_count)
        if slices[1] >= self.slice_count:
            raise GloReDiError(
                f"The volume's axial slices are 0 to {self.slice_count - 1}, so it has no slice "
                f"{slices[1]}. Choose a range within them."
            )
        return range(slices[0], slices[1] + 1)

    def stack(self, slices: tuple[int, int] | None = None, margin: int = 0) -> Stack:
        """A view of the voxels that is the same whichever way the volume is stored.

        Up to `margin` neighbours on each side come with `slices`.
        """
        span, sign = self.span(slices), self._signs[0]
        start, stop = max(span.start - margin, 0), min(span.stop + margin, self.slice_count)
        hu = self._flipped(self.voxels.transpose(self._axes)[start:stop])
        first = start if sign > 0 else self.slice_count - stop
        _, rows, columns = self.spacing_mm[list(self._axes)].tolist()
        before, after = (span.start - start, stop - span.stop)[::sign]
        heights = self._heights_mm()[start:stop][::sign].tolist()
        numbers, is_lone = range(first, first + len(hu)), self._is_lone[::sign]
        lone = [number for number in numbers if is_lone[number]]
        return Stack(hu, (rows, columns), numbers, heights, (before, after), lone)

    @cached_property
    def _is_lone(self) -> np.ndarray:
        gaps = np.abs(np.diff(self._heights_mm(), prepend=-np.inf, append=np.inf))
        return np.minimum(gaps[:-1], gaps[1:]) > STAGGER_WIDEST_MM

    def _heights_mm(self) -> np.ndarray:
        """Of the axial slices along their normal, from the first one that is stored."""
        normal = np.cross(*self._directions[list(self._axes[1:])])
        if self.origins is not None:
            return (self.origins - self.origins[0]) @ normal
        return np.arange(self.slice_count) * (self.affine[:3, 2 - self.axial_axis] @ normal)

    def in_stored_order(self, values: Sequence[float]) -> list[float]:
        """Per-slice values of a stack, in the order of the volume's own slices."""
        return list(values)[:: self._signs[0]]

    def with_stack(self, hu: np.ndarray, slices: tuple[int, int] | None = None) -> "Volume":
        """The reverse of `stack`. Slices of another size cover the same field."""
        voxels = self._flipped(hu).transpose(np.argsort(self._axes).tolist())
        scale = np.array(self.voxels.shape) / voxels.shape
        scale[self.axial_axis] = 1
        shift = (scale - 1) / 2
        span = self.span(slices)
        shift[self.axial_axis] = span.start
        to_source = np.diag([*scale[::-1], 1])
        to_source[:3, 3] = shift[::-1]
        affine = self.affine @ to_source
        origins = self.origins
        if origins is not None:
            origins = origins[span.start : span.stop] + self.affine[:3, :2] @ shift[:0:-1]
        return replace(self, voxels=voxels, affine=affine, origins=origins)

    def part(self, slices: tuple[int, int] | None) -> "Volume":
        """A view of a range of axial slices, in their place."""
        return self.with_stack(self.stack(slices).hu, slices)

    def slice_origins(self) -> np.ndarray:
        """The position of each k's first voxel."""
        if self.origins is not None:
            return self.origins
        return self.affine[:3, 3] + np.arange(len(self.voxels))[:, None] * self.affine[:3, 2]

    def indices(self, points_lps: np.ndarray) -> np.ndarray:
        """Fractional (k, j, i) of points, (..., 3)."""
        inverse = np.linalg.inv(self.affine[:3, :3])[::-1].T
        indices = (points_lps - self.affine[:3, 3]) @ inverse
        if self.origins is not None:
            nominal = (self.origins - self.affine[:3, 3]) @ inverse
            k = np.arange(len(nominal))
            for axis in (2, 1, 0):
                drift = nominal[:, axis] - (k if axis == 0 else 0)
                indices[..., axis] -= np.interp(indices[..., 0], nominal[:, 0], drift)
        return indices

    def locate(self, point_lps: Sequence[float] | np.ndarray) -> tuple[int, float, float]:
        """The axial slice that holds a point, and the point's row and column in its stack."""
        indices = self.indices(np.array(point_lps, float))
        shape = np.array(self.voxels.shape)
        if not ((indices >= -0.5) & (indices < shape - 0.5)).all():
            raise GloReDiError(
                "The point lies outside the volume. Check that its coordinates are millimetres, "
                "and whether they are RAS or LPS."
            )
        row, column = (
            float(indices[axis] if sign > 0 else shape[axis] - 1 - indices[axis])
            for axis, sign in zip(self._axes[1:], self._signs[1:], strict=True)
        )
        return int(np.floor(indices[self.axial_axis] + 0.5)), row, column
