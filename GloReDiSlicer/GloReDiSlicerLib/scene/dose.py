"""A simulated scan's dose, as a share of the dose of the volume that it is made from."""

from functools import lru_cache
from typing import Any

import slicer

from gloredi.ct.dose import dose_of, estimate_photons
from gloredi.report import Dose
from gloredi.settings import Settings
from GloReDiSlicerLib.scene.volumeNodes import contentStamp, ctOf, withoutPadding


def doseOf(node: Any, settings: Settings) -> Dose:
    """As a report has it."""
    volume = ctOf(node, settings.check_values)
    isGiven = settings.own_photons is not None
    return dose_of(volume, settings, None if isGiven else _estimate(contentStamp(node)))


@lru_cache(maxsize=16)
def _estimate(stamp: tuple[Any, ...]) -> float | None:
    return estimate_photons(withoutPadding(slicer.mrmlScene.GetNodeByID(stamp[0])))
