"""The noise-free scan: TomoPy's where it can be used, and the same numbers without it."""

import importlib
import math
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.footprints import Kernel
from gloredi.ct.projector import Projector
from gloredi.errors import GloReDiError

_tomopy_lock = Lock()
"""TomoPy passes a projection's arrays through global variables."""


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


@cache
def tomopy_problem() -> str | None:
    try:
        importlib.import_module("tomopy.sim.project")  # a mere folder called tomopy lacks it
    except Exception as error:  # its compiled parts fail in many ways
        missing = isinstance(error, ModuleNotFoundError) and error.name in ("tomopy", "tomopy.sim")
        return "is not installed" if missing else f"is installed but does not load ({error})"
    return None


def project_exactly(projector: Projector, images: Tensor) -> Tensor:
    return projector.project(images, Kernel.EXACT)


BUILTIN = Simulator("builtin", project_exactly)


def project_with_tomopy(projector: Projector, images: Tensor) -> Tensor:
    """TomoPy's detector is always even. For an odd one, its last bin is set aside."""
    geometry = projector.geometry
    # TomoPy miscounts a few rays where they enter the image, so it gets a rim of air.
    rimmed = torch.nn.functional.pad(images, (1, 1, 1, 1))
    bins = 2 * math.ceil(rimmed.shape[-1] / math.sqrt(2) + 1) - geometry.size % 2
    # TomoPy moves a centre that falls exactly on a bin by a hundredth of a pixel.
    centre = np.nextafter(np.float32(bins / 2), np.float32(bins))
    with _tomopy_lock:
        sinograms = importlib.import_module("tomopy").project(
            rimmed.cpu().numpy(),
            np.array(geometry.angles_rad),
            center=centre,
            sinogram_order=True,
            ncore=1,  # more would start a pool of processes for every chunk
        )
    used = torch.from_numpy(sinograms[..., :bins].copy())
    margin = (geometry.detectors - bins) // 2
    return torch.nn.functional.pad(used, (margin, margin)).to(images.device)
