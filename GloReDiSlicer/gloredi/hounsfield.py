"""Telling CT in Hounsfield units from what is not. NumPy only, so Slicer can import it."""

import numpy as np

from gloredi.errors import GloReDiError, by_interface
from gloredi.settings import Settings
from gloredi.volume import Volume

AIR_HU = -1000
MAX_HU = np.iinfo(np.int16).max
_OFFSETS = (1024, 32768)
"""What is added to HU to store them without a sign."""
_WIDEST_CROP_MM = 180
"""A field this wide always holds some air or fat."""
_WIDEST_BONE_MM = 110
"""In a narrower crop, soft tissue beside dense bone can look like air beside water, shifted."""
_WIDEST_VESSEL_MM = 35
"""A narrower crop can be half vessel and half organ, with no fat in it."""
_SMALLEST_TOLD_MM = 18
"""A narrower crop across the edge of a bone spreads its values as MR does."""


def check_modality(modality: str | None) -> None:
    if modality and modality != "CT":
        raise GloReDiError(f"The image's modality is {modality}, not CT. Choose a CT volume.")


def check_values(volume: Volume, plausible: bool | None = None) -> None:
    """Refuse values that cannot be scanned and, unless `plausible` is False, those that are not HU.

    `plausible` is the user's setting. Where there is none, as in training, no message offers it.
    """
    low, high = float(volume.voxels.min()), float(volume.voxels.max())
    if not np.isfinite([low, high]).all():
        raise GloReDiError("The image holds NaN or infinite values. Replace them, as with -1000.")
    unlike = f"The values ({low:g} to {high:g}) do not look like CT in Hounsfield units"
    override = f"{by_interface('use', 'use', 'untick')} {Settings.mention('check_values')}"
    is_strict = plausible is None or plausible
    if (is_strict or high > MAX_HU) and (offset := stored_offset(volume)):
        may_be_bone = plausible and offset == 1024 and _field_mm(volume) <= _WIDEST_BONE_MM
        raise GloReDiError(
            f"{unlike}: they seem to be shifted by {offset}, with water near {offset}. "
            + _how_to_subtract(offset)
            + (f" Only if this is a crop of dense bone, {override}." if may_be_bone else "")
        )
    if high > MAX_HU:
        raise GloReDiError(
            f"The image holds values up to {high:g}; the limit is {MAX_HU} HU. Convert it to HU."
        )
    if is_strict and (cause := _why_not_hu(volume, low, high)):
        raise GloReDiError(
            f"{unlike}: {cause}. Load the original CT"
            + (f" or, if they are HU, {override}." if plausible else ".")
        )


def _how_to_subtract(offset: int) -> str:
    in_slicer = f"updateVolumeFromArray(node, arrayFromVolume(node) - {offset}.0)"
    return by_interface(
        "Make a copy in HU with `gloredi shift INPUT -o fixed.nrrd`, and give that instead. "
        "For a folder of scans, use `gloredi shift FOLDER -o NEW_FOLDER`.",
        f"Pass `volume.shifted(-{offset})` instead. In Slicer, run `{in_slicer}` first.",
        "Subtract it in Slicer's Python console, with the volume's name for NAME: "
        f'`node = getNode("NAME"); {in_slicer}`',
    )


def _sample(volume: Volume) -> np.ndarray:
    hu = volume.stack().hu
    steps = [max(1, length // 96) for length in hu.shape]
    return hu[:: steps[0], :: steps[1], :: steps[2]].astype(np.float32)


def _field_mm(volume: Volume) -> float:
    stack = volume.stack()
    return min(n * mm for n, mm in zip(stack.hu.shape[1:], stack.spacing_mm, strict=True))


def _share(sample: np.ndarray, start: float, stop: float) -> float:
    return float(((sample >= start) & (sample <= stop)).mean())


def stored_offset(volume: Volume) -> int:
    """By how much the values seem to lie above HU, or 0."""
    sample, is_wide = _sample(volume), _field_mm(volume) > _WIDEST_BONE_MM
    return next((one for one in _OFFSETS if _is_air_and_tissue(sample - one, is_wide)), 0)


def _is_air_and_tissue(hu: np.ndarray, is_wide: bool) -> bool:
    """Whether nothing but padding lies well below air, and tissue is a sharp peak above it."""
    has_air = is_wide and _share(hu, -1100, -940) > 0.3
    if _share(hu, -2034, -1224) >= (0.003 if has_air else 0.001):
        return False
    tissue, padding = _share(hu, -150, 150), _share(hu, -np.inf, -2034)
    # A drawn phantom of bone in water in air has the values of tissue in air in padding.
    is_drawn = padding > 0 and len(np.unique(hu[np.abs(hu) <= 150])) < 50
    if is_drawn and (tissue < 0.03 or padding > 0.3):
        return False
    below, above = _share(hu, -574, -274), _share(hu, 274, 574)
    flanks = max(2 * below, 1.5 * above) if has_air else max(6 * below, 2.5 * above)
    return tissue > max(0.002, 0.25 * _share(hu, -800, np.inf), flanks)


def _why_not_hu(volume: Volume, low: float, high: float) -> str | None:
    sample = _sample(volume)
    if low == high:
        return "they are all the same"
    if low > -20 and high < 20 and volume.voxels.dtype.kind == "f" and (sample % 1).any():
        return "they seem to be rescaled, as to 0-1"
    deep = sample[sample < -1500]
    if (
        deep.size > 0.1 * sample.size
        and np.unique(deep, return_counts=True)[1].max() < deep.size / 10
    ):
        return "many lie far below air, as in an MR phase image"
    if _share(sample, low, -50) > 0.01:
        return "but for their padding they stop at 0, as in MR" if _is_padded_mr(sample) else None
    flat = (sample[:, 1:] == sample[:, :-1]).mean() > 0.8
    if flat and len(np.unique(sample)) < 200 and not (sample % 1).any():
        return "they seem to be a label map"
    if _could_be_a_crop(sample, low, high, _field_mm(volume)):
        return None
    if high <= 255:
        return "they seem to be rescaled to 0-255, or MR"
    return "there is no air or fat, as in MR"


def _is_padded_mr(sample: np.ndarray) -> bool:
    """As when it was resampled onto a CT's grid, and filled up with -1000."""
    rest = sample[sample > sample.min()]
    if not rest.size or not 0 <= rest.min() <= 1 or len(np.unique(rest)) < 200:
        return False
    return _share(rest, 0, 0.05 * float(np.percentile(rest, 99))) > 0.1


def _could_be_a_crop(sample: np.ndarray, low: float, high: float, field_mm: float) -> bool:
    """A crop inside an organ has no air either. The wider it is, the more it is soft tissue.

    Only small ones fit inside a bone or a vessel, so the ceilings fall with the field's width.
    They lie just above random crops of real CT.
    """
    least, median, upper, most = np.percentile(sample, [1, 50, 75, 99]).tolist()
    if field_mm > _WIDEST_CROP_MM or least > 100 + 1500 / field_mm:
        return False
    if low < 0:
        return median < 130 + 12000 / field_mm
    # Noise takes water below 0 HU. Magnitudes, and windowed greys, pile up on zero and stop there.
    on_zero = high == 255 or _share(sample, 0, 0) > 0.02 or _share(sample, 0, 0.03 * most) > 0.3
    if (low <= 1 and on_zero) or not 15 < median < 100 + 7000 / field_mm:
        return False
    # A tissue has one value in CT, wherever it lies; in MR it fades with the distance to the coil.
    values = np.sort(sample, axis=None)
    narrowest_half = (values[len(values) // 2 :] - values[: (len(values) + 1) // 2]).min()
    later, earlier = sample[..., 2:], sample[..., :-2]
    steps = np.abs(later - earlier)
    noise = np.median(steps) if steps.size else 0
    leeway = 1.6 if field_mm < _WIDEST_VESSEL_MM else 1
    most_spread = min(15 + 2500 / field_mm, leeway * min(0.38 * median, 5 + 2 * noise))
    return field_mm < _SMALLEST_TOLD_MM or (narrowest_half <= most_spread and least >= 0.1 * upper)
