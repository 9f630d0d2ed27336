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

    def scan(self, part: slice, device: torch.device) -> Scan:
        """Of some slices."""

    def reference(self, part: slice, device: torch.device) -> Tensor | None:
        """In HU, if there is one."""

    def describe(self) -> dict[str, Any]:
        """The report's `input`."""


class SimulatedSource:
    def __init__(self, stack: Stack, settings: Settings, simulator: Simulator) -> None:
        self._stack, self._simulator = stack, simulator
        self.frame = Frame.around(stack.hu.shape[1:], stack.spacing_mm, settings.size)
        self.scanner = Scanner(settings, self.frame.size, self.frame.pixel_mm, lone=stack.lone)
        self.heights_mm, self.wanted = np.asarray(stack.heights_mm, float), stack.wanted

    def scan(self, part: slice, device: torch.device) -> Scan:
        return self.scanner.measured(self.line_integrals(part, device), self._stack.numbers[part])

    def line_integrals(self, part: slice, device: torch.device) -> Tensor:
        density = self.frame.enter(to_density(self.reference(part, device)))
        return self.scanner.line_integrals(density, self._stack.numbers[part], self._simulator)

    def reference(self, part: slice, device: torch.device) -> Tensor:
        stored = self._stack.hu[part]
        # The usual 16 bits travel to a GPU as they are.
        hu = to_tensor(stored, np.int16 if stored.dtype == np.int16 else np.float32).to(device)
        return resize(hu.float().clamp(min=AIR_HU), *self.frame.shape)

    def describe(self) -> dict[str, Any]:
        return self._stack.core.describe()
