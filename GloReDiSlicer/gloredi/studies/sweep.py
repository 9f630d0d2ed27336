"""The same slices at several view counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gloredi.pipeline import process_stack
from gloredi.pipeline.engine import engines_for
from gloredi.progress import Progress, part_of, silent
from gloredi.report import METHODS
from gloredi.settings import Settings
from gloredi.volume import Stack


@dataclass(frozen=True)
class Sweep:
    reference: np.ndarray
    """The middle slice."""
    images: list[dict[str, np.ndarray]]
    """That slice by each method, for each view count."""
    reports: list[dict[str, Any]]
    """For each view count, with figures over all the slices."""
    aspect: float
    """A pixel's height over its width."""


def sweep(
    stack: Stack, settings: Settings, views: Sequence[int], progress: Progress = silent
) -> Sweep:
    engines = engines_for(settings, views)
    middle = len(stack.hu) // 2
    images, reports = [], []
    for done, engine in enumerate(engines):
        result = process_stack(stack, engine, part_of(progress, done, len(engines), "view counts"))
        reference = result.images.get("reference", stack.hu)[middle].copy()
        images.append({method: result.images[method][middle].copy() for method in METHODS})
        reports.append(
            {name: value for name, value in result.report.items() if name != "per_slice"}
        )
    rows_mm, columns_mm = engines[0].frame(stack).spacing_mm
    return Sweep(reference, images, reports, rows_mm / columns_mm)
