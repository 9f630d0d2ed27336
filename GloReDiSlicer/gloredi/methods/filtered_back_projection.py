"""`fbp`: the method that every other one is compared with."""

from dataclasses import dataclass

from torch import Tensor

from gloredi.ct.fbp import fbp
from gloredi.ct.scan import Scan


@dataclass(frozen=True)
class FilteredBackProjection:
    filter: str = "ramp"

    def __call__(self, scan: Scan) -> Tensor:
        if self.filter == "ramp":
            return scan.fbp  # which the image-only networks share
        return fbp(scan.projector, scan.sinograms, self.filter)
