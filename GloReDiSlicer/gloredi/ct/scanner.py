"""The one way from an acquisition to a scan, for runs, studies, training and validation."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gloredi.ct.geometry import Geometry
from gloredi.ct.noise import add_noise
from gloredi.ct.projector import Projector
from gloredi.ct.projector_cache import SHARED, ProjectorCache
from gloredi.ct.scan import Scan
from gloredi.ct.simulator import BUILTIN, Simulator
from gloredi.ct.units import WATER_PER_MM
from gloredi.settings import STAGGER_PERIOD, Acquisition


class Scanner:
    """An acquisition on a square grid. Its views are evenly spread unless `geometry` is given.

    The slices whose numbers are in `lone` are not turned.
    """

    def __init__(
        self,
        acquisition: Acquisition,
        size: int,
        pixel_mm: float,
        geometry: Geometry | None = None,
        projectors: ProjectorCache = SHARED,
        lone: Sequence[int] = (),
    ) -> None:
        self._lone = set(lone)
        self.acquisition, self.pixel_mm, self._projectors = acquisition, pixel_mm, projectors
        self.geometry = geometry or Geometry.covering(
            size, acquisition.views, acquisition.source_pixels(size, pixel_mm)
        )

    @property
    def stagger_rad(self) -> float:
        """How far the views turn from one slice to the next."""
        if not self.acquisition.stagger:
            return 0
        # Opposite views of a fan nearly repeat each other, so an odd count has gaps half as wide.
        repeats = self.geometry.is_fan and self.geometry.views % 2
        gap = self.geometry.period / self.geometry.views / (2 if repeats else 1)
        return gap / STAGGER_PERIOD

    def turn_rad(self, number: int) -> float:
        """How far the views of the slice with this number in its volume are turned."""
        return 0 if number in self._lone else number % STAGGER_PERIOD * self.stagger_rad

    def projector(self, numbers: Sequence[int], device: torch.device) -> Projector:
        projector = self._projectors.get(self.geometry, device)
        return projector.turned([self.turn_rad(number) for number in numbers])

    def simulate(
        self, density: Tensor, numbers: Sequence[int], simulator: Simulator = BUILTIN
    ) -> Scan:
        """Scan (slices, size, size). A slice's number in its volume sets its angles and noise."""
        return self.measured(self.line_integrals(density, numbers, simulator), numbers)

    def line_integrals(
        self, density: Tensor, numbers: Sequence[int], simulator: Simulator = BUILTIN
    ) -> Tensor:
        """What the detector records: -ln(transmitted share), with its noise."""
        projector = self.projector(numbers, density.device)
        return self.exposed(projector.each(simulator.project, density), numbers)

    def exposed(self, projections: Tensor, numbers: Sequence[int]) -> Tensor:
        """The same, from a simulator's projections."""
        acquisition, integrals = self.acquisition, projections * (WATER_PER_MM * self.pixel_mm)
        if acquisition.photons is not None:
            seeds = [(acquisition.seed, number) for number in numbers]
            exposure = acquisition.photons, acquisition.electronic_noise
            integrals = add_noise(integrals, *exposure, seeds)
        return integrals

    def measured(self, line_integrals: Tensor, numbers: Sequence[int]) -> Scan:
        """From -ln(transmitted share), (slices, views, detectors)."""
        return Scan.measured(
            self.projector(numbers, line_integrals.device),
            line_integrals,
            self.pixel_mm,
            self.acquisition.photons,
            self.acquisition.electronic_noise,
        )
