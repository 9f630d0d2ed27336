"""Projection and FBP beside ASTRA's and TomoPy's."""

from collections.abc import Iterator

import astra
import numpy as np

from gloredi.ct.fbp import fbp
from gloredi.ct.geometry import Geometry
from gloredi.ct.projector import Projector
from gloredi.ct.simulator import project_exactly, tomopy_problem
from gloredi.runtime.arrays import to_array, to_tensor
from measuring import DEVICE, Row, ms, scan_of, seconds


def projectors() -> Iterator[Row]:
    density = scan_of(16).voxels.astype(np.float32) / 1000 + 1
    ours, placed = (
        Projector(Geometry.covering(512, 72), DEVICE.torch),
        to_tensor(density).to(DEVICE.torch),
    )
    sinograms, angles = project_exactly(ours, placed), np.array(ours.geometry.angles_rad)
    project = seconds(lambda: [project_exactly(ours, part) for part in placed.split(4)], 9) / 16
    back = seconds(lambda: [fbp(ours, part) for part in sinograms.split(4)], 9) / 16

    def row(what: str, own: float, rival: str, theirs: float) -> Row:
        return Row(f"{what}, per slice", ms(own), f"{theirs / own:.0f}x faster than {rival}")

    rays = astra.create_proj_geom("parallel", 1, ours.geometry.detectors, angles)
    line = astra.create_projector("line", rays, astra.create_vol_geom(512, 512))
    one = to_array(sinograms[0])
    astra.log.disableScreen()
    yield row("Projection", project, "ASTRA", seconds(lambda: astra.create_sino(density[0], line)))
    yield row("FBP", back, "ASTRA", seconds(lambda: astra.create_reconstruction("FBP", line, one)))
    if tomopy_problem() is None:
        import tomopy

        measured = tomopy.project(density, angles)
        yield row(
            "Projection", project, "TomoPy", seconds(lambda: tomopy.project(density, angles)) / 16
        )
        gridrec = seconds(lambda: tomopy.recon(measured, angles, algorithm="gridrec"))
        yield row("FBP", back, "gridrec", gridrec / 16)
