"""The key: what each code stands for. It stays with the organiser."""

from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np

from gloredi.reading.answers import Mark
from gloredi.reading.formats import content_of, parsed


class Lesion(TypedDict):
    centre_lps: list[float]
    diameter_mm: float
    contrast_hu: float


class Grid(TypedDict):
    """Where the voxels of a coded image lie in the patient, in LPS millimetres."""

    origins: list[list[float]]
    """Of each slice."""
    steps: list[list[float]]
    """To the next row, and to the next column."""


class KeyCase(TypedDict):
    name: str
    """Its place in the folder of cases."""
    patient: int
    codes: list[str]
    """One for each condition."""
    grid: Grid
    lesions: list[Lesion]


class _Titled(TypedDict):
    title: str


class KeyCondition(_Titled, total=False):
    provenance: dict[str, object]
    """The parts of a report's that are about this condition. The reference has none."""


class Key(TypedDict):
    study: str
    secret: str
    """It decided the codes, the rounds, and the lesions' cases and places."""
    design: dict[str, Any]
    conditions: list[KeyCondition]
    cases: list[KeyCase]


def read_key(path: Path) -> Key:
    return cast(Key, parsed(content_of(path), "key", path))


def position_lps(grid: Grid, mark: Mark) -> np.ndarray:
    return np.add(grid["origins"][mark[0]], np.dot(mark[1:], grid["steps"]))
