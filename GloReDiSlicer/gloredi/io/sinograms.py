"""Measured sinograms."""

from pathlib import Path

import numpy as np

from gloredi.errors import GloReDiError


def read_sinograms(path: Path) -> np.ndarray:
    """A .npy file of (angles, slices, detector), or of one slice's (angles, detector)."""
    try:
        data = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise GloReDiError(f"{path} is not a whole .npy file of numbers: {error}") from error
    if data.ndim not in (2, 3) or data.dtype.kind not in "iuf" or data.size == 0:
        raise GloReDiError(
            f"{path} holds {data.dtype} of shape {data.shape}. Give real numbers in the order "
            "(angles, slices, detector)."
        )
    return data[:, None] if data.ndim == 2 else data
