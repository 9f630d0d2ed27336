"""Writing a simulated scan's sinogram, for other programs and for `reconstruct`."""

import hashlib
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from gloredi.ct.simulator import choose_simulator
from gloredi.io.folders import write_json
from gloredi.io.results import Attachments
from gloredi.io.sinograms import ANGLES, DATA, KIND, RECORD, SCAN_SETTINGS, SINOGRAM_VERSION
from gloredi.pipeline.sources import SimulatedSource
from gloredi.runtime.arrays import to_array
from gloredi.runtime.device import choose_device
from gloredi.settings import Settings
from gloredi.volume import Volume

_CHUNK_VALUES = 6 * 512**2


def sinogram_files(volume: Volume, settings: Settings | None = None) -> Attachments:
    """The `attachments` of `write_result` that hold the scan which `process` simulates."""
    export = _Export(volume, settings or Settings())
    return {DATA: export.write_data, ANGLES: export.write_angles, RECORD: export.write_record}


class _Export:
    """The seed fixes a scan, so it is simulated again, chunk by chunk, rather than kept."""

    def __init__(self, volume: Volume, settings: Settings) -> None:
        self._volume, self._settings = volume, settings
        self._stack = volume.stack(settings.slices, settings.margin)
        simulator = choose_simulator(settings.simulator, settings.geometry)
        self._source = SimulatedSource(self._stack, settings, simulator)
        self._geometry = self._source.scanner.geometry
        self._shape = self._geometry.views, len(self._stack.hu), self._geometry.detectors
        self._sha256 = ""

    def write_data(self, path: Path) -> None:
        (views, count, bins), digest = self._shape, hashlib.sha256()
        device = choose_device(self._settings.device).torch
        step = max(1, _CHUNK_VALUES // max(self._geometry.size**2, views * bins))
        with path.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": self._shape}
            np.lib.format.write_array_header_1_0(file, header)
            start = file.tell()
            for first in range(0, count, step):
                chunk = to_array(self._source.line_integrals(slice(first, first + step), device))
                digest.update(chunk.data)
                for view in range(views):
                    file.seek(start + (view * count + first) * bins * chunk.itemsize)
                    file.write(chunk[:, view].astype("<f4").tobytes())
        self._sha256 = digest.hexdigest()

    def write_angles(self, path: Path) -> None:
        angles = np.array(self._geometry.angles_rad)
        if self._settings.stagger:
            turns = [self._source.scanner.turn_rad(number) for number in self._stack.numbers]
            angles = np.add.outer(turns, angles)
        np.save(path, np.degrees(angles))

    def write_record(self, path: Path) -> None:
        write_json(path, self._record())

    def _record(self) -> dict[str, Any]:
        settings, frame, geometry = self._settings, self._source.frame, self._geometry
        wanted = self._stack.wanted
        blank = np.broadcast_to(np.int16(0), (len(wanted), *frame.shape))
        grid = self._volume.with_stack(blank, settings.slices)
        options = {name: getattr(settings, name) for name in (*SCAN_SETTINGS, "photons")}
        return {
            "kind": KIND,
            "format_version": SINOGRAM_VERSION,
            "order": ["angles", "slices", "detector"],
            "shape": self._shape,
            "sha256": self._sha256,
            "options": {"size": frame.size, "pixel_mm": frame.pixel_mm, "centre": geometry.centre}
            | options,
            "source_pixels": geometry.source if math.isfinite(geometry.source) else None,
            "slice_numbers": list(self._stack.numbers),
            "heights_mm": list(self._stack.heights_mm),
            "wanted": [wanted.start, wanted.stop],
            "frame": asdict(frame),
            "grid": {
                "shape": grid.voxels.shape,
                "affine": grid.affine.tolist(),
                "origins": None if grid.origins is None else grid.origins.tolist(),
            },
        }
