"""What the checks of a sinogram share: the part that they read, and how they refuse."""

import math
from typing import NoReturn

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.io.sinograms import Measurement

LEAST_BINS, MOST_VIEWS, _MOST_SLICES = 8, 480, 8
LEAST_FAULT = 0.04
"""Of the views' own size. Real detectors, beam hardening and scatter stay below it."""


def evenly(count: int, most: int) -> np.ndarray:
    """Indices in equal steps, and the last one."""
    return np.unique([*range(0, count, math.ceil(count / most)), count - 1])


def binned(values: np.ndarray, most: int) -> np.ndarray:
    """The means of up to `most` runs along the first axis."""
    return np.stack([run.mean(0) for run in np.array_split(values, min(most, len(values)))])


def mean_slice(data: np.ndarray, slices: np.ndarray) -> np.ndarray:
    """The mean of sinograms with the same angles is a sinogram too, and has less noise."""
    count = min(len(slices), _MOST_SLICES)
    picked = slices[((np.arange(count) + 0.5) * len(slices) / count).astype(int)]
    return np.mean([data[:, index] for index in picked], 0, float)


def refuse(cause: str) -> NoReturn:
    raise GloReDiError(
        f"{cause} If the scan is as stated all the same, use {Measurement.mention('check_fit')}."
    )
