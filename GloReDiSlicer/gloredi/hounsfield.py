"""Telling CT in Hounsfield units from what is not. NumPy only, so Slicer can import it."""

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.volume import Volume

AIR_HU = -1000
MAX_HU = np.iinfo(np.int16).max
_WIDEST_CROP_MM = 180
"""A field this wide always holds some air or fat."""


def check_modality(modality: str | None) -> None:
    if modality and modality != "CT":
        raise GloReDiError(f"The image's modality is {modality}, not CT. Choose a CT volume.")


def check_values(volume: Volume, plausible: bool = True) -> None:
    """Refuse values that cannot be scanned, and, if `plausible`, values that are not HU."""
    low, high = float(volume.voxels.min()), float(volume.voxels.max())
    if not np.isfinite([low, high]).all():
        raise GloReDiError("The image holds NaN or infinite values. Replace them, as with -1000.")
    if high > MAX_HU:
        raise GloReDiError(f"The image holds values up to {high:g}; the limit is {MAX_HU} HU.")
    if plausible and (cause := _why_not_hu(volume, low, high)):
        raise GloReDiError(
            f"The values ({low:g} to {high:g}) do not look like CT in Hounsfield units: {cause}. "
            "Load the original CT, or turn off the value check (--no-value-check) if they are HU."
        )


def _why_not_hu(volume: Volume, low: float, high: float) -> str | None:
    stack = volume.stack()
    steps = [max(1, length // 96) for length in stack.hu.shape]
    sample = stack.hu[:: steps[0], :: steps[1], :: steps[2]].astype(np.float32)

    def share(start: float, stop: float) -> float:
        return float(((sample >= start) & (sample <= stop)).mean())

    if low == high:
        return "they are all the same"
    if low > -20 and high < 20 and volume.voxels.dtype.kind == "f" and (sample % 1).any():
        return "they seem to be rescaled, as to 0-1"
    # Stored values have their air at 0 and their water at 1024, with or without padding below.
    if share(-1010, -200) < 0.001 and share(874, 1174) > max(0.03, 6 * share(450, 750)):
        return "they seem to be shifted by 1024, with water near 1024"
    if share(low, -50) > 0.01:
        return None
    flat = (sample[:, 1:] == sample[:, :-1]).mean() > 0.8
    if flat and len(np.unique(sample)) < 200 and not (sample % 1).any():
        return "they seem to be a label map"
    # A crop inside an organ has no air either, but it is small and has no background near zero.
    background = (
        high == 255 or share(0, 0) > 0.1 or share(0, 0.03 * float(np.percentile(sample, 99))) > 0.3
    )
    field_mm = min(n * mm for n, mm in zip(stack.hu.shape[1:], stack.spacing_mm, strict=True))
    if field_mm > _WIDEST_CROP_MM or (0 <= low <= 1 and background):
        return "they seem to be rescaled to 0-255" if high <= 255 else "there is no air, as in MR"
    return None
