"""Whether another program's image lies on the reference, and in which units it is.

A flip or a wrong unit would otherwise be scored as a poor method. Both arguments are always the
same few slices, (slices, rows, columns), and the reference's are in HU.
"""

import math
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from gloredi.ct.units import WATER_PER_MM, to_density
from gloredi.errors import GloReDiError
from gloredi.io.sinograms import AUTO, Scoring

_LEAST_CORRELATION = 0.5
_NOTABLE_SHIFT = 0.25
_UNIT_TOLERANCE = 0.2


def mirrored_samples(count: int, most: int) -> np.ndarray:
    """Slice indices that reversing the volume maps onto each other."""
    half = ((np.arange(most // 2) + 0.5) * count / most).astype(int)
    return np.unique([*half, *(count - 1 - half)])


def _blurred(images: Tensor) -> Tensor:
    """Without the streaks and the noise, in which methods differ."""
    width = min(max(3, images.shape[-1] // 64 | 1), *images.shape[1:])
    return avg_pool2d(images, width, 1)


def _circle(images: Tensor) -> Tensor:
    """Many programs reconstruct only this."""
    rows, columns = (torch.linspace(-1, 1, length).square() for length in images.shape[1:])
    return rows[:, None] + columns < 0.9


def _correlation(images: Tensor, reference: Tensor) -> float:
    pair = torch.stack([one[:, _circle(one)].flatten() for one in (images, reference)])
    return float(torch.corrcoef(pair.double())[0, 1].nan_to_num())


def check_alignment(images: Tensor, reference: Tensor) -> float:
    """Refuses a flipped, turned or foreign image. Returns its shift in pixels, if it matters."""
    images, reference = _blurred(images), _blurred(reference)
    if reference.std() < 1:  # nothing but air
        return 0
    own = best = _correlation(images, reference)
    remedy = ""
    swaps = (False, True) if images.shape[1] == images.shape[2] else (False,)
    for swap, *flips in product(swaps, *[(False, True)] * 3):
        axes = [axis for axis in range(3) if flips[axis]]
        found = _correlation((images.mT if swap else images).flip(axes), reference)
        if found > best + 1e-6:
            steps = ", ".join("::-1" if flip else ":" for flip in flips)
            best, remedy = found, "array" + ".swapaxes(1, 2)" * swap + f"[{steps}]" * any(flips)
    if best > _LEAST_CORRELATION and 1 - best < 0.6 * (1 - own) - 1e-5:
        raise GloReDiError(
            "The reconstruction seems to be flipped or turned against the reference. With its "
            f"array as (slices, rows, columns), save {remedy} instead."
        )
    if own < _LEAST_CORRELATION:
        raise GloReDiError(
            "The reconstruction does not resemble the reference. Check that it is of this "
            "result's sinogram, with its angles in the unit that the other program takes."
        )
    inside = _circle(reference)
    terms = [*torch.gradient(reference, dim=(1, 2)), reference, torch.ones_like(reference)]
    system = torch.stack([term[:, inside].flatten() for term in terms], 1).double()
    down, across, gain, _ = (system.pinverse() @ images[:, inside].flatten().double()).tolist()
    shift = math.hypot(down, across) / gain
    return shift if shift >= _NOTABLE_SHIFT else 0


def to_hu(
    images: Tensor, reference: Tensor, units: str, pixel_mm: float
) -> tuple[str, float, float]:
    """The units, and the gain and offset that give HU. Auto goes by the slices' total mass."""
    water = {"density": 1, "per-mm": WATER_PER_MM, "per-pixel": WATER_PER_MM * pixel_mm}
    scales = {"hu": (1.0, 0.0)} | {name: (1000 / value, -1000.0) for name, value in water.items()}
    if units != AUTO:
        return units, *scales[units]
    inside = _circle(reference)
    values, density = images[:, inside].double(), to_density(reference[:, inside]).double()
    is_hu = values.std() > 30 * density.std()
    errors = {
        name: abs(float((values.mean() * gain + offset + 1000) / (1000 * density.mean())) - 1)
        for name, (gain, offset) in scales.items()
        if (name == "hu") == is_hu
    }
    best, *others = sorted(errors, key=lambda name: errors[name])
    is_clear = all(
        errors[other] > 3 * errors[best] or math.isclose(water[other], water[best], rel_tol=1e-3)
        for other in others
    )
    if not (errors[best] < _UNIT_TOLERANCE and is_clear):
        raise GloReDiError(
            f"The reconstruction's values ({images.min():.3g} to {images.max():.3g}) do not show "
            f"their units. Use {Scoring.mention('units')} to state them: {', '.join(scales)}. "
            "An exported sinogram, reconstructed with pixels of size 1, gives per-pixel."
        )
    return best, *scales[best]
