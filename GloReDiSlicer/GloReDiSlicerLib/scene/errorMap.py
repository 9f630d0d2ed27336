"""The error map: an image less its reference, red where too bright and blue where too dark."""

from typing import Any, NamedTuple, Self

import numpy as np
from slicer.i18n import tr as _

from gloredi.hounsfield import AIR_HU
from gloredi.volume import Volume
from GloReDiSlicerLib.scene.parameters import Parameters, declareParameters

OPACITY = 0.7
SMOOTHING_MM = 3
"""The full width at half maximum of a Gaussian. Unsmoothed, the reference's own noise is most of a
student's error, and hides a 6 mm lesion that has faded."""
_SHARE_OF_WINDOW = 0.1
_LARGEST_HU = np.iinfo(np.int16).max

declareParameters(errorMap=False, errorRange=0, errorSmoothing=True)


class ErrorScale(NamedTuple):
    limit: float
    """In HU, either way."""
    isSmoothed: bool

    @classmethod
    def of(cls, parameters: Parameters, window: tuple[float, float]) -> Self | None:
        if not parameters["errorMap"]:
            return None
        following = max(1, round(_SHARE_OF_WINDOW * (window[1] - window[0])))
        return cls(parameters["errorRange"] or following, parameters["errorSmoothing"])

    @property
    def ends(self) -> tuple[str, str]:
        """The legend's words beside its colours."""
        high = _("+{0:g} HU, smoothed") if self.isSmoothed else _("+{0:g} HU")
        return f"-{self.limit:g}", high.format(self.limit)

    @property
    def meaning(self) -> str:
        return _("Image less reference")


def colours(count: int = 255) -> np.ndarray:
    """RGB from 0 to 1, from the darkest error to the brightest. No error only dims the image."""
    blues, reds = [(0.4, 1.0, 1.0), (0.0, 0.35, 1.0)], [(1.0, 0.15, 0.0), (1.0, 0.95, 0.2)]
    channels = zip(*blues, (0, 0, 0), *reds, strict=True)
    errors = np.linspace(-1, 1, count)
    return np.column_stack([np.interp(errors, (-1, -0.5, 0, 0.5, 1), one) for one in channels])


def fillColourTable(node: Any) -> None:
    table = colours()
    node.SetName("GloReDi error")
    node.SetTypeToUser()
    node.SetNumberOfColors(len(table))
    node.GetLookupTable().SetTableRange(0, 255)
    for number, colour in enumerate(table):
        node.SetColor(number, *colour, 1.0)


def errorVolume(image: Volume, reference: Volume, isSmoothed: bool) -> Volume:
    """In whole HU, on the image's grid. Both volumes hold the same slices."""
    from scipy.ndimage import gaussian_filter

    stack = image.stack()
    sigma = SMOOTHING_MM / np.sqrt(8 * np.log(2)) / np.array(stack.spacing_mm)
    errors = np.empty(stack.hu.shape, np.int16)
    for error, hu, truth in zip(errors, stack.hu, reference.stack().hu, strict=True):
        exact = hu - np.maximum(truth.astype(np.float32), AIR_HU)
        shown = gaussian_filter(exact, sigma) if isSmoothed else exact
        error[:] = shown.round().clip(-_LARGEST_HU, _LARGEST_HU)
    return image.with_stack(errors)
