"""Where the engine's scans come from."""

from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.frame import Frame
from gloredi.ct.resample import resize
from gloredi.ct.scan import Scan
from gloredi.ct.scanner import Scanner
from gloredi.ct.simulator import Simulator
from gloredi.ct.units import to_density
from gloredi.hounsfield import AIR_HU
from gloredi.runtime.arrays import to_tensor
from gloredi.settings import Settings
from gloredi.volume import Stack


class Source(Protocol):
    frame: Frame
    scanner: Scanner
    heights_mm: np.ndarray
    """Of every slice that it can scan."""
    wanted: range
    """The slices to deliver. The others are only their neighbours."""

    def scan(self, part: slice, device: torch.device) -> tuple[Scan, Tensor | None]:
        """The scan of some slices, and their reference in HU if there is one."""

    def describe(self) -> dict[str, Any]:
        """The report's `input`."""


class SimulatedSource:
    def __init__(self, stack: Stack, settings: Settings, simulator: Simulator) -> None:
        self._stack, self._simulator = stack, simulator
        self.frame = Frame.around(stack.hu.shape[1:], stack.spacing_mm, settings.size)
        self.scanner = Scanner(settings, self.frame.size, self.frame.pixel_mm)
        self.heights_mm, self.wanted = np.asarray(stack.heights_mm, float), stack.wanted

    def scan(self, part: slice, device: torch.device) -> tuple[Scan, Tensor | None]:
        integrals, reference = self._record(part, device)
        return self.scanner.measured(integrals, self._stack.numbers[part]), reference

    def line_integrals(self, part: slice, device: torch.device) -> Tensor:
        return self._record(part, device)[0]

    def _record(self, part: slice, device: torch.device) -> tuple[Tensor, Tensor]:
        hu = to_tensor(np.array(self._stack.hu[part], np.float32, order="C"))
        reference = resize(hu.to(device).clamp_(min=AIR_HU), *self.frame.shape)
        density, numbers = self.frame.enter(to_density(reference)), self._stack.numbers[part]
        return self.scanner.line_integrals(density, numbers, self._simulator), reference

    def describe(self) -> dict[str, Any]:
        return self._stack.core.describe()
