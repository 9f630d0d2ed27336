"""The noise-free scan: TomoPy's where it can be used, and the same numbers without it."""

import importlib
import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.projector import Projector
from gloredi.errors import GloReDiError
from gloredi.runtime.arrays import to_array, to_tensor


class Simulator(NamedTuple):
    name: str
    project: Callable[[Projector, Tensor], Tensor]


def choose_simulator(request: str, geometry: str) -> Simulator:
    if request == "builtin" or geometry != "parallel":
        return BUILTIN
    problem = tomopy_problem()
    if problem is None:
        return Simulator("tomopy", project_with_tomopy)
    if request == "tomopy":
        raise GloReDiError(
            f"TomoPy {problem}. Install it from conda-forge, or choose the built-in simulator, "
            "which gives the same numbers."
        )
    return BUILTIN


def _tomopy_projection() -> Callable[..., None]:
    """The compiled core of `tomopy.project`, which itself starts a process at every call."""
    return importlib.import_module("tomopy.util.extern").c_project


@cache
def tomopy_problem() -> str | None:
    try:
        _tomopy_projection()
    except Exception as error:  # its compiled parts fail in many ways
        missing = isinstance(error, ModuleNotFoundError) and error.name in ("tomopy", "tomopy.util")
        return "is not installed" if missing else f"is installed but does not load ({error})"
    return None


def project_exactly(projector: Projector, images: Tensor) -> Tensor:
    return projector.trace(images)


BUILTIN = Simulator("builtin", project_exactly)


def project_with_tomopy(projector: Projector, images: Tensor) -> Tensor:
    """TomoPy's detector is always even. For an odd one, its last bin is set aside."""
    geometry = projector.geometry
    # TomoPy miscounts a few rays where they enter the image, so it gets a rim of air.
    rimmed = torch.nn.functional.pad(images, (1, 1, 1, 1))
    bins = 2 * math.ceil(rimmed.shape[-1] / math.sqrt(2) + 1) - geometry.size % 2
    # TomoPy moves a centre that falls exactly on a bin by a hundredth of a pixel.
    centre = np.nextafter(np.float32(bins / 2), np.float32(bins))
    sinograms = np.zeros((len(images), geometry.views, bins + bins % 2), np.float32)
    angles = np.array(geometry.angles_rad, np.float32)
    _tomopy_projection()(to_array(rimmed.float()), np.full(len(images), centre), sinograms, angles)
    used = to_tensor(sinograms[..., :bins])
    margin = (geometry.detectors - bins) // 2
    return torch.nn.functional.pad(used, (margin, margin)).to(images.device)
