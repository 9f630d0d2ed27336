"""The way from slices in HU to their reconstructions, in chunks of bounded size."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.frame import Frame
from gloredi.ct.geometry import Geometry
from gloredi.ct.projector import Projector
from gloredi.ct.resample import resize
from gloredi.ct.scan import Scan
from gloredi.ct.simulator import choose_simulator
from gloredi.ct.units import to_density, to_hu
from gloredi.errors import GloReDiError
from gloredi.hounsfield import AIR_HU
from gloredi.methods.model import Model, load_model, model_path
from gloredi.runtime.device import Device, choose_device
from gloredi.runtime.lanes import LANES, in_lanes, threads_divide
from gloredi.settings import Settings, view_counts
from gloredi.volume import Stack

T = TypeVar("T")

_CPU_CHUNK_PIXELS = 4 * 512**2
_CUDA_CHUNK_PIXELS = 48 * 512**2
_CUDA_BYTES_PER_PIXEL = 600
_KEPT_PROJECTOR_PIXELS = 300 * 512**2
"""Projectors are kept for reuse while their views times pixels add up to no more than this."""

_projectors: dict[tuple[Geometry, torch.device], Projector] = {}
_projectors_lock = Lock()


class Images(NamedTuple):
    """HU on the results' grid, each (slices, rows, columns)."""

    reference: Tensor
    fbp: Tensor
    gloredi: Tensor


class Engine:
    """A device, a simulator and a model. Making one refuses settings that cannot work."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.simulator = choose_simulator(settings.simulator, settings.acquisition.geometry)
        self._use(choose_device(settings.device))
        self.model.check(settings.acquisition)

    def _use(self, device: Device) -> None:
        self.device = device
        name, stamp = self.settings.model, None
        if name != "tv":
            status = model_path(name).stat()
            stamp = status.st_mtime_ns, status.st_size
        self.model = _placed_model(name, stamp, device.torch)

    def describe(self) -> dict[str, Any]:
        """What really ran."""
        return {
            "device": self.device.description,
            "simulator": self.simulator.name,
            "model": {"architecture": self.model.architecture, "checksum": self.model.checksum},
        }

    def frame(self, stack: Stack) -> Frame:
        return Frame.around(stack.hu.shape[1:], stack.spacing_mm, self.settings.size)

    def geometry(self, frame: Frame) -> Geometry:
        acquisition = self.settings.acquisition
        source = acquisition.source_pixels(frame.size, frame.pixel_mm)
        return Geometry.covering(frame.size, acquisition.views, source)

    def images(self, stack: Stack, part: slice = slice(None)) -> Images:
        """Scan and reconstruct `part` of a stack at once."""
        frame, acquisition = self.frame(stack), self.settings.acquisition
        hu = torch.from_numpy(np.array(stack.hu[part], np.float32, order="C"))
        with torch.no_grad():
            reference = resize(hu.to(self.device.torch).clamp_(min=AIR_HU), *frame.shape)
            projector = self.projector(self.geometry(frame))
            sinograms = self.simulator.project(projector, frame.enter(to_density(reference)))
            seeds = [(acquisition.seed, number) for number in stack.numbers[part]]
            scan = Scan.simulated(projector, sinograms, frame.pixel_mm, acquisition.photons, seeds)
            return Images(reference, *self.reconstruct(scan, frame))

    def reconstruct(self, scan: Scan, frame: Frame) -> tuple[Tensor, Tensor]:
        """FBP's HU and the model's."""
        with torch.no_grad():
            density = self.model.network(scan)
        if not density.sum().isfinite():
            raise GloReDiError("The model gave values that are not finite. Choose another model.")
        return to_hu(frame.leave(scan.fbp)), to_hu(frame.leave(density))

    def projector(self, geometry: Geometry) -> Projector:
        key = geometry, self.device.torch
        with _projectors_lock:
            _projectors[key] = _projectors.pop(key) if key in _projectors else Projector(*key)
            while len(_projectors) > 1 and (
                len(_projectors) > 8
                or sum(one.views * one.size**2 for one, _ in _projectors) > _KEPT_PROJECTOR_PIXELS
            ):
                del _projectors[next(iter(_projectors))]
            return _projectors[key]

    def in_chunks(
        self, count: int, geometry: Geometry, work: Callable[[slice], T]
    ) -> Iterator[tuple[slice, T]]:
        """Apply `work` to consecutive parts of `count` slices, on a CPU to several at once.

        A GPU that runs out of memory gets smaller parts, and then hands over to the CPU.
        """
        start, step = 0, self._chunk_slices(geometry)
        while start < count:
            share = max(1, step // LANES)
            rounds = (count - start) // (LANES * share)
            # The first part builds the matrices that the lanes then share.
            if start and rounds and self._has_room_for_lanes(geometry):
                firsts = range(start, start + rounds * LANES * share, share)
                yield from in_lanes(work, [slice(first, first + share) for first in firsts])
                start = firsts.stop
                continue
            part = slice(start, min(start + step, count))
            try:
                result = work(part)
            except torch.cuda.OutOfMemoryError:
                pass  # handled below, once the traceback no longer holds the tensors
            else:
                yield part, result
                start = part.stop
                continue
            step = (part.stop - start) // 2
            if step == 0:
                self._leave_gpu()
                step = self._chunk_slices(geometry)
            torch.cuda.empty_cache()
        torch.cuda.empty_cache()

    def _chunk_slices(self, geometry: Geometry) -> int:
        pixels = _CPU_CHUNK_PIXELS
        if self.device.torch.type == "cuda":
            free, _ = torch.cuda.mem_get_info(self.device.torch)
            pixels = min(_CUDA_CHUNK_PIXELS, free // _CUDA_BYTES_PER_PIXEL)
        return min(max(1, pixels // self._slice_pixels(geometry)), 64)

    def _slice_pixels(self, geometry: Geometry) -> int:
        """The memory that a slice takes, in pixels of the data-consistent student."""
        image = self.model.network.footprint * geometry.size**2
        return max(image, 2 * geometry.views * geometry.detectors)

    def _has_room_for_lanes(self, geometry: Geometry) -> bool:
        fits = self._slice_pixels(geometry) <= _CPU_CHUNK_PIXELS
        return self.device.torch.type == "cpu" and fits and threads_divide()

    def _leave_gpu(self) -> None:
        _projectors.clear()
        if self.settings.device != "auto":
            raise GloReDiError(
                "The GPU has too little free memory for one slice. Choose the device auto or cpu."
            )
        self._use(Device(torch.device("cpu"), "CPU (the GPU ran out of memory)"))


def engines_for(settings: Settings, views: int | Sequence[int]) -> list[Engine]:
    """One for each view count, from the fewest up. They share the loaded model."""
    return [Engine(settings.but(views=count)) for count in view_counts(views)]


@lru_cache(maxsize=4)
def _placed_model(name: str, stamp: object, device: torch.device) -> Model:
    """Loaded once, and again when the file's `stamp` changes."""
    model = load_model(name)
    model.network.prepare_for_use(device)
    return model
