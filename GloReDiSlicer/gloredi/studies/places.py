"""The organ around a point, and the places in it where a lesion fits."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from gloredi.hounsfield import AIR_HU

type Spacing = tuple[float, float]

_CELL_MM, _CELLS = 2.0, 5
"""Tissue is judged by the median of 5 x 5 cells, which drops what is narrower than about 5 mm."""
_SAME_WITHIN_HU, _SAME_WITHIN_SHARE = 20, 0.12
"""Lung and bone vary more than soft tissue."""
_BRIDGE_MM = 4
_NEAR_MM = 10
_UNUSUAL_DEVIATIONS = 3.5
"""Noise alone hardly ever reaches this, so leaving out what does flatters no image."""
_SCANS = 16
"""What a small organ, which fills few groups, may cost."""
_PER_SCAN = 12
"""More lesions in one scan would add their streaks to each other's backgrounds."""


class Group(NamedTuple):
    """Places in one axial slice that lie far enough apart to share a scan."""

    slice_index: int
    places: np.ndarray
    """Whole rows and columns, (places, 2)."""


def tissue_map(hu: np.ndarray, spacing_mm: Spacing) -> np.ndarray:
    """A slice without its noise and small vessels, but with its organs' edges."""
    from scipy import ndimage

    down, across = (max(1, round(_CELL_MM / mm)) for mm in spacing_mm)
    means = ndimage.uniform_filter(np.maximum(hu.astype(np.float32), AIR_HU), (down, across))
    cells = ndimage.median_filter(means[down // 2 :: down, across // 2 :: across], _CELLS)
    rows, columns = np.ogrid[: hu.shape[0], : hu.shape[1]]
    return cells[
        np.minimum(rows // down, len(cells) - 1), np.minimum(columns // across, cells.shape[1] - 1)
    ]


def room_mm(mask: np.ndarray, spacing_mm: Spacing) -> np.ndarray:
    """Each pixel's distance from the edge of `mask`, or of the slice."""
    from scipy import ndimage

    return ndimage.distance_transform_edt(np.pad(mask, 1), spacing_mm)[1:-1, 1:-1]


def organ_around(
    slices: Iterable[np.ndarray], spacing_mm: Spacing, row: int, column: int
) -> Iterator[np.ndarray]:
    """In each slice, the tissue that is like and joined to that at a point of the first.

    Each further slice continues the organ of the one before.
    """
    from scipy import ndimage

    level, earlier = None, None
    for hu in slices:
        tissue = tissue_map(hu, spacing_mm)
        level = tissue[row, column] if level is None else level
        alike = np.abs(tissue - level) <= max(_SAME_WITHIN_HU, _SAME_WITHIN_SHARE * abs(level))
        parts, count = ndimage.label(room_mm(alike, spacing_mm) > _BRIDGE_MM)
        if earlier is None:
            rows, columns = np.ogrid[: hu.shape[0], : hu.shape[1]]
            distance = np.hypot((rows - row) * spacing_mm[0], (columns - column) * spacing_mm[1])
            kept = (
                np.arange(count + 1)
                == np.bincount(parts[(distance <= _NEAR_MM) & (parts > 0)], minlength=1).argmax()
            )
        else:
            shared, whole = (
                np.bincount(p, None, count + 1) for p in (parts[earlier], parts.ravel())
            )
            kept = shared > whole / 3
        kept[0] = False
        earlier = kept[parts]
        if earlier.any():
            yield alike & (ndimage.distance_transform_edt(~earlier, spacing_mm) <= _BRIDGE_MM)
        else:
            yield earlier


def closed(mask: np.ndarray, spacing_mm: Spacing, gap_mm: float) -> np.ndarray:
    """With its holes and clefts filled, where they are narrower than `gap_mm`."""
    from scipy import ndimage

    if not mask.any():
        return mask
    grown = ndimage.distance_transform_edt(~mask, spacing_mm) <= gap_mm / 2
    return mask | (room_mm(grown, spacing_mm) > gap_mm / 2)


def off_vessels(
    mask: np.ndarray, hu: np.ndarray, spacing_mm: Spacing, diameter_mm: float
) -> np.ndarray:
    """Without the places where something of a lesion's size stands out already.

    The few lesions that fell on a vessel would decide d' for all the others.
    """
    from scipy import ndimage

    if not mask.any():
        return mask
    near, wide = (
        ndimage.gaussian_filter(hu.astype(np.float32), share * diameter_mm / np.array(spacing_mm))
        for share in (0.2, 0.4)
    )
    difference = np.abs(near - wide - np.median((near - wide)[mask]))
    deviation = 1.48 * np.median(difference[mask])
    return mask & (difference <= max(_UNUSUAL_DEVIATIONS * deviation, 0.5))


def groups_in(
    room: dict[int, np.ndarray], spacing_mm: Spacing, apart_mm: float, wanted: int
) -> list[Group]:
    """Up to `wanted` places on a lattice, inside each slice's mask of where they fit.

    They lie `apart_mm` from each other, and twice as far within a group.
    """
    step = np.ceil(apart_mm / np.array(spacing_mm)).astype(int)
    rng = np.random.default_rng(0)
    candidates = []
    for phase, (index, mask) in product(np.ndindex(2, 2), room.items()):
        first = step * phase + step // 2
        places = np.argwhere(mask[first[0] :: 2 * step[0], first[1] :: 2 * step[1]])
        places = rng.permutation(places) * 2 * step + first
        for turn, start in enumerate(range(0, len(places), _PER_SCAN)):
            candidates.append((turn, Group(index, places[start : start + _PER_SCAN])))
    # Full groups first, as each costs a scan; and among those, every slice in its turn.
    candidates.sort(key=lambda one: (-len(one[1].places), one[0]))
    groups = []
    for _, (index, places) in candidates[: max(wanted // 8, _SCANS)]:
        if wanted > 0:
            groups.append(Group(index, places[:wanted]))
            wanted -= len(places)
    return sorted(groups, key=lambda group: group.slice_index)
