"""How much of a lesion survives: the same scan with and without one that we put in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.hounsfield import AIR_HU
from gloredi.pipeline.engine import engines_for
from gloredi.progress import Progress, silent
from gloredi.report import IMAGES, METHODS
from gloredi.settings import Settings, check_number
from gloredi.volume import Stack

CORE, RING = 0.75, (1.25, 2.0)
"""Contrast is read in the core and noise in the ring, both in radii of the lesion."""


@dataclass(frozen=True)
class Lesion:
    """A disc in a stack's slice."""

    row: float
    column: float
    diameter_mm: float = 12
    contrast_hu: float = -50

    def __post_init__(self) -> None:
        check_number("The lesion's diameter", self.diameter_mm, 0.01, 200)
        if abs(check_number("The lesion's contrast", self.contrast_hu, -5000, 5000)) < 1:
            raise GloReDiError("The lesion's contrast must be at least 1 HU darker or brighter.")


@dataclass(frozen=True)
class LesionTest:
    lesion: Lesion
    rows: list[dict[str, Any]]
    """The method, views, contrast_kept (a share), contrast_hu, noise_hu and cnr of each image."""
    images: list[np.ndarray]
    """The surroundings of the lesion, for each row. The first row is the reference."""
    aspect: float


def lesion_test(
    stack: Stack,
    lesion: Lesion,
    settings: Settings,
    views: Sequence[int],
    progress: Progress = silent,
) -> LesionTest:
    """Both scans get the same noise, so their difference is the lesion alone."""
    engines = engines_for(settings, views)
    frame = engines[0].frame(stack)
    shape, spacing_mm = frame.shape, frame.spacing_mm
    if lesion.diameter_mm < 2 * max(spacing_mm):
        raise GloReDiError(
            f"A lesion must span two pixels. Make it {2 * max(spacing_mm):.1f} mm or wider."
        )
    clean = np.maximum(stack.hu[0].astype(np.float32), AIR_HU)
    fine = _radii(stack, lesion, (4 * clean.shape[0], 4 * clean.shape[1]))
    covered = (fine <= 1).reshape(clean.shape[0], 4, -1, 4).mean((1, 3))
    pair = np.stack([clean + lesion.contrast_hu * covered, clean])
    both = Stack(pair, stack.spacing_mm, [stack.numbers[0]] * 2)

    radii = _radii(stack, lesion, shape)
    core, ring = radii <= CORE, (radii >= RING[0]) & (radii <= RING[1])
    near = np.nonzero(radii <= max(4, 50 / lesion.diameter_mm))
    around = tuple(slice(indices.min(), indices.max() + 1) for indices in near)
    if not core.any() or ring.sum() < 2:
        raise GloReDiError("The lesion does not fit in the slice. Move it, or make it smaller.")
    rows: list[dict[str, Any]] = []
    images = []

    def add(method: str, view_count: int | None, hu: np.ndarray) -> None:
        contrast, noise = float((hu[0] - hu[1])[core].mean()), float(hu[0][ring].std())
        if not rows and contrast / lesion.contrast_hu < 0.5:
            raise GloReDiError(
                "The point lies in air, where nothing can be darker. Move it into tissue."
            )
        inserted = rows[0]["contrast_hu"] if rows else contrast
        figures = {"contrast_kept": contrast / inserted, "contrast_hu": contrast, "noise_hu": noise}
        cnr = contrast * np.sign(inserted) / noise if noise else None
        rows.append({"method": method, "views": view_count, **figures, "cnr": cnr})
        images.append(hu[0][around])

    for done, engine in enumerate(engines):
        progress(done, len(engines), "view counts")
        chunks = engine.in_chunks(2, engine.geometry(frame), partial(engine.images, both))
        parts = [chunk._asdict() for _, chunk in chunks]
        for method in METHODS if rows else IMAGES:
            hu = np.concatenate([part[method].cpu().numpy() for part in parts])
            add(method, None if method == "reference" else engine.settings.acquisition.views, hu)
    progress(1, 1, "view counts")
    return LesionTest(lesion, rows, images, spacing_mm[0] / spacing_mm[1])


def _radii(stack: Stack, lesion: Lesion, shape: tuple[int, int]) -> np.ndarray:
    """Each pixel's distance from the lesion's centre, in its radii, on any grid over the slice."""
    rows, columns = (
        (((np.arange(count) + 0.5) * stored / count - 0.5 - centre) * mm).astype(np.float32)
        for count, stored, centre, mm in zip(
            shape, stack.hu.shape[1:], (lesion.row, lesion.column), stack.spacing_mm, strict=True
        )
    )
    return np.hypot(rows[:, None], columns) / (lesion.diameter_mm / 2)
