"""The error map: an image less its reference, red where too bright and blue where too dark."""

from typing import Any, NamedTuple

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
_CLEAR_SHARE = 0.15
"""Errors below this share of the scale are left uncoloured, so that the anatomy shows."""

declareParameters(errorMap=False, errorRange=0, errorSmoothing=True)


class ErrorScale(NamedTuple):
    limit: float
    """In HU, either way."""
    isSmoothed: bool

    @classmethod
    def of(cls, parameters: Parameters, window: tuple[float, float]) -> "ErrorScale | None":
        if not parameters["errorMap"]:
            return None
        following = max(1, round(_SHARE_OF_WINDOW * (window[1] - window[0])))
        return cls(parameters["errorRange"] or following, parameters["errorSmoothing"])

    @property
    def ends(self) -> tuple[str, str]:
        """The legend's words beside its colours."""
        return _("-{0:g} HU").format(self.limit), _("+{0:g} HU").format(self.limit)

    @property
    def meaning(self) -> str:
        smoothed = _("Image less reference, smoothed over {0} mm").format(SMOOTHING_MM)
        return smoothed if self.isSmoothed else _("Image less reference")


def colours(count: int = 255) -> np.ndarray:
    """RGBA from 0 to 1, from the darkest error to the brightest."""
    errors = np.linspace(-1, 1, count)
    stops = -1, -0.5, -_CLEAR_SHARE, _CLEAR_SHARE, 0.5, 1
    blues = (0.0, 0.05, 0.6), (0.0, 0.35, 1.0), (0.5, 0.8, 1.0)
    reds = (1.0, 0.7, 0.45), (1.0, 0.15, 0.05), (0.55, 0.0, 0.1)
    channels = [np.interp(errors, stops, channel) for channel in zip(*blues, *reds, strict=True)]
    return np.column_stack([*channels, np.abs(errors) >= _CLEAR_SHARE])


def fillColourTable(node: Any) -> None:
    table = colours()
    node.SetName("GloReDi error")
    node.SetTypeToUser()
    node.SetNumberOfColors(len(table))
    node.GetLookupTable().SetTableRange(0, 255)
    for number, colour in enumerate(table):
        node.SetColor(number, *colour)


def errorVolume(image: Volume, reference: Volume, isSmoothed: bool) -> Volume:
    """In HU, on the image's grid. Both volumes hold the same slices."""
    from scipy.ndimage import gaussian_filter

    stack = image.stack()
    sigma = SMOOTHING_MM / np.sqrt(8 * np.log(2)) / np.array(stack.spacing_mm)
    errors = np.empty(stack.hu.shape, np.float32)
    for error, hu, truth in zip(errors, stack.hu, reference.stack().hu, strict=True):
        error[:] = hu - np.maximum(truth.astype(np.float32), AIR_HU)
        if isSmoothed:
            error[:] = gaussian_filter(error, sigma)
    return image.with_stack(errors)
