"""The way from scans to their reconstructions, in chunks of bounded size."""

import logging
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from gloredi import __version__
from gloredi.ct import projector_cache
from gloredi.ct.scan import gaps_between
from gloredi.ct.simulator import choose_simulator
from gloredi.ct.units import to_hu
from gloredi.errors import GloReDiError
from gloredi.methods.loading import load_method
from gloredi.methods.protocol import LinkedMethod
from gloredi.pipeline.delays import SLOW, is_slow
from gloredi.pipeline.metrics import measure
from gloredi.pipeline.sources import SimulatedSource, Source
from gloredi.pipeline.whole_hu import WholeHu
from gloredi.progress import Progress, silent
from gloredi.report import (
    NOTICE,
    REFERENCE,
    REPORT_VERSION,
    STUDENT,
    Figures,
    MethodRecord,
    Provenance,
    Report,
    Scanned,
    extend_figures,
    mean_figures,
    method_names,
    method_titles,
)
from gloredi.runtime.arrays import to_array
from gloredi.runtime.chunks import Chunking, Work, plan_chunks
from gloredi.runtime.device import Device, choose_device
from gloredi.runtime.gpu_memory import CPU_INSTEAD, Shortage, release
from gloredi.runtime.precision import convolution_dtype
from gloredi.runtime.waves import Linked, in_waves
from gloredi.settings import DEVICE, STAGGER_PERIOD, Settings
from gloredi.volume import Stack, Volume

Images = dict[str, Tensor]
"""HU on the results' grid, (slices, rows, columns): each method's, and the reference if any."""
_COLUMNS = 32
"""A CPU multiplies a sparse matrix by this many columns nearly as fast as by one."""


class StackResult(NamedTuple):
    images: dict[str, np.ndarray]
    """Each method's whole HU, and the reference's if it was resampled."""
    report: Report


class Engine:
    """A device, a simulator and the methods. Making one refuses settings that cannot work."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.simulator = choose_simulator(settings.simulator, settings.geometry)
        self.titles = method_titles(settings)
        with Shortage() as shortage:
            self._use(choose_device(settings.device))
        if shortage.happened:
            self._leave_gpu()

    def _use(self, device: Device) -> None:
        self.device = device
        self.methods = {
            key: load_method(name, self.settings, device.torch)
            for key, name in method_names(self.settings).items()
        }

    def varied(self, **changes: Any) -> "Engine":
        """One with other settings. They share their loaded models."""
        return Engine(replace(self.settings, **changes))

    def stack(self, volume: Volume) -> Stack:
        """The settings' slices, with the neighbours that they need."""
        return volume.stack(self.settings.slices, self.settings.margin)

    def source(self, stack: Stack) -> SimulatedSource:
        return SimulatedSource(stack, self.settings, self.simulator)

    def provenance(self, source: Mapping[str, object]) -> Provenance:
        """What really ran, on the input that `source` describes."""
        methods = {
            key: MethodRecord(
                title=self.titles[key], architecture=one.architecture, checksum=one.checksum
            )
            for key, one in self.methods.items()
        }
        student = self.methods[STUDENT]
        versions = {"gloredi": __version__, "torch": torch.__version__, "numpy": np.__version__}
        return Provenance(
            format_version=REPORT_VERSION,
            notice=NOTICE,
            versions=versions,
            settings=self.settings.recorded(),
            device=self.device.description,
            precision=str(convolution_dtype(self.device.torch)).removeprefix("torch."),
            simulator=self.simulator.name,
            model={"architecture": student.architecture, "checksum": student.checksum},
            methods=methods,
            input=cast(Scanned, dict(source)),
        )

    def process(self, stack: Stack, progress: Progress = silent) -> StackResult:
        source = self.source(stack)
        return self.collect(source, source.frame.shape != stack.hu.shape[1:], progress)

    def collect(self, source: Source, keep_reference: bool, progress: Progress) -> StackResult:
        """Whole volumes in whole HU, with their figures if the source has a reference."""
        began, count = time.perf_counter(), len(source.wanted)
        keys = [*[REFERENCE] * keep_reference, *self.methods]
        volumes = {key: WholeHu((count, *source.frame.shape)) for key in keys}

        def store(part: slice, images: Images) -> dict[str, Figures]:
            for key, volume in volumes.items():
                volume.store(part, images[key])
            reference = images.pop(REFERENCE, None)
            return {} if reference is None else measure(reference, images)

        per_slice: dict[str, Any] = {}
        for figures in self.run(source, store, progress):
            extend_figures(per_slice, figures)
        report = Report(
            **self.provenance(source.describe()), seconds=round(time.perf_counter() - began, 3)
        )
        if per_slice:
            report["metrics"], report["per_slice"] = mean_figures(per_slice), per_slice
        return StackResult({key: volume.voxels() for key, volume in volumes.items()}, report)

    def images(self, stack: Stack, progress: Progress = silent) -> dict[str, np.ndarray]:
        """The reference and each method's image of a few slices, unrounded, and no figures."""

        def fetch(_: slice, images: Images) -> dict[str, np.ndarray]:
            return {key: to_array(image) for key, image in images.items()}

        parts = list(self.run(self.source(stack), fetch, progress))
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def run[T](
        self, source: Source, finish: Callable[[slice, Images], T], progress: Progress = silent
    ) -> Iterator[T]:
        """What `finish` makes of each chunk's images, in order. It may run on any thread.

        Its slice counts from the first wanted one. A GPU that runs out of memory gets smaller
        chunks, and then hands over to the CPU.
        """
        wanted, done = source.wanted, 0
        chunking, remark = self._chunking(source), ""
        if is_slow(source.scanner, (one.method for one in self.methods.values())):
            logging.getLogger("gloredi").warning("Note: %s.", SLOW)
            remark = f"; {SLOW}"

        def report() -> None:
            progress(done, len(wanted), f"slice {done} of {len(wanted)}{remark}")

        report()
        while done < len(wanted):
            with Shortage():
                chunks = self._chunks(source, wanted[done:], chunking, finish, report)
                with closing(chunks):
                    for count, result in chunks:
                        done = count
                        yield result
                        report()
                break
            chunking = chunking._replace(slices=chunking.slices // 2)
            if chunking.slices == 0:
                self._leave_gpu()
                chunking = self._chunking(source)
            release()
        torch.cuda.empty_cache()

    @property
    def margin(self) -> int:
        """The neighbours on each side that its methods read."""
        is_linked = any(isinstance(one.method, LinkedMethod) for one in self.methods.values())
        return self.settings.margin if is_linked else 0

    def _chunking(self, source: Source) -> Chunking:
        geometry = source.scanner.geometry
        factor = max(getattr(one.method, "memory_factor", 1) for one in self.methods.values())
        pixels = max(factor * geometry.size**2, 2 * geometry.views * geometry.detectors)
        count = min(len(source.wanted) + 2 * self.margin, len(source.heights_mm))
        is_safe = all(getattr(one.method, "thread_safe", True) for one in self.methods.values())
        least = (
            2 * STAGGER_PERIOD if self.settings.stagger else _COLUMNS // len(geometry.symmetries)
        )
        work = Work(count, pixels, least if factor == 1 else 1, self.margin, is_safe)
        return plan_chunks(work, self.device.torch)

    def _chunks[T](
        self,
        source: Source,
        wanted: range,
        chunking: Chunking,
        finish: Callable[[slice, Images], T],
        on_pause: Callable[[], None],
    ) -> Generator[tuple[int, T], None, None]:
        """Each chunk's result, after the number of slices that are then done."""
        first = max(wanted.start - self.margin, 0)
        stop = min(wanted.stop + self.margin, len(source.heights_mm))
        starts = range(first, stop, chunking.slices)
        gaps_mm = gaps_between(source.heights_mm[first:stop], self.device.torch)

        def work(chunk: int) -> Linked[tuple[int, T] | None]:
            part = slice(starts[chunk], min(starts[chunk] + chunking.slices, stop))
            own_gaps = gaps_mm[part.start - first : part.stop - first] if self.margin else None
            images = yield from self._reconstruct(source, part, own_gaps)
            low, high = max(part.start, wanted.start), min(part.stop, wanted.stop)
            if low >= high:
                return None
            kept = {key: hu[low - part.start : high - part.start] for key, hu in images.items()}
            place = slice(low - source.wanted.start, high - source.wanted.start)
            return place.stop, finish(place, kept)

        with closing(in_waves(work, len(starts), chunking.lanes, on_pause)) as results:
            yield from filter(None, results)

    def _reconstruct(self, source: Source, part: slice, gaps_mm: Tensor | None) -> Linked[Images]:
        scan = replace(source.scan(part, self.device.torch), gaps_mm=gaps_mm)
        # All else comes after the methods that wait for neighbours, so as not to wait in memory.
        linked = {}
        for key, loaded in self.methods.items():
            if isinstance(loaded.method, LinkedMethod):
                linked[key] = yield from loaded.method.linked(scan)
        reference = source.reference(part, self.device.torch)
        images = {} if reference is None else {REFERENCE: reference}
        for key, loaded in self.methods.items():
            density = linked.pop(key) if key in linked else loaded.method(scan)
            if not density.sum().isfinite():
                raise GloReDiError(
                    f"{self.titles[key]} gave values that are not finite. Choose another model."
                )
            images[key] = to_hu(source.frame.leave(density))
        return images

    def _leave_gpu(self) -> None:
        projector_cache.SHARED.clear()
        if self.settings.device != "auto":
            raise GloReDiError(
                f"The GPU has too little free memory for one slice. Use {DEVICE.mention('cpu')}."
            )
        self._use(CPU_INSTEAD)
