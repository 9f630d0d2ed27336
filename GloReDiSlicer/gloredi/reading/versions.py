"""One case in every condition."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gloredi.hounsfield import check_values
from gloredi.pipeline.engine import Engine
from gloredi.progress import Progress, part_of
from gloredi.reading.conditions import Condition
from gloredi.reading.design import Design
from gloredi.reading.disguise import Disguise
from gloredi.reading.key import Grid, KeyCondition, Lesion, position_lps
from gloredi.reading.lesions import place_lesion
from gloredi.report import FBP, REFERENCE, STUDENT
from gloredi.settings import Settings
from gloredi.studies.spheres import slice_thickness_mm, with_spheres
from gloredi.volume import Volume

_UNRELATED = ("model", "input")
"""Parts of an engine's provenance that say nothing about one condition."""


class Scans:
    """The conditions' engines. Methods on one acquisition share its simulation, noise and all."""

    def __init__(self, conditions: Sequence[Condition]) -> None:
        self.conditions = conditions
        self.references = [n for n, one in enumerate(conditions) if one.settings is None]
        sharing: dict[Settings, dict[int, Any]] = {}
        for number, (_, settings) in enumerate(conditions):
            if settings is not None:
                sharing.setdefault(replace(settings, model=FBP), {})[number] = settings.model
        self.engines: list[tuple[Engine, dict[int, str]]] = []
        """Each with the keys of its images, by the numbers of their conditions."""
        for settings, models in sharing.items():
            others = {number: model for number, model in models.items() if model != FBP}
            model, *also = others.values() or [FBP]
            engine = Engine(replace(settings, model=model, also=tuple(also)))
            keys = [STUDENT, *(key for key in engine.methods if key not in (FBP, STUDENT))]
            self.engines.append(
                (engine, dict.fromkeys(models, FBP) | dict(zip(others, keys, strict=False)))
            )

    def described(self) -> list[KeyCondition]:
        """The conditions, for the key."""
        described: list[KeyCondition] = [{"title": one.title} for one in self.conditions]
        for engine, keys in self.engines:
            for number, key in keys.items():
                made, settings = engine.provenance({}), self.conditions[number].settings
                described[number]["provenance"] = {
                    **{name: value for name, value in made.items() if name not in _UNRELATED},
                    "settings": settings and settings.recorded(),
                    "methods": {key: made["methods"][key]},
                }
        return described


class Versions:
    """They all lie on one grid, which keeps the case's spacing and nothing else of its place."""

    def __init__(self, volume: Volume, scans: Scans) -> None:
        self._volume, self._scans = volume, scans
        engine = max((engine for engine, _ in scans.engines), key=lambda one: one.settings.margin)
        check_values(volume, engine.settings.check_values)
        self._scan = self._stack = engine.stack(volume)
        self._slices = engine.settings.slices
        frame = engine.source(self._stack).frame
        self.shape = [len(self._stack.wanted), *frame.shape]
        gaps = np.abs(np.diff(self._stack.core.heights_mm))
        between = gaps.mean() if len(gaps) else slice_thickness_mm(volume)
        self.spacing_mm = [round(float(mm), 5) for mm in (between, *frame.spacing_mm)]
        self.grid = self._grid(self.shape)
        self.lesions: list[Lesion] = []

    def _grid(self, shape: Sequence[int]) -> Grid:
        placed = self._volume.with_stack(np.broadcast_to(np.int8(0), shape), self._slices)
        axes: Sequence[np.ndarray] = np.indices(placed.voxels.shape, sparse=True)
        k, j, i = (
            replace(placed, voxels=np.broadcast_to(along, placed.voxels.shape)).stack().hu[:, 0, 0]
            for along in axes
        )
        origins = placed.slice_origins()[k] + np.column_stack([i, j]) @ placed.affine[:3, :2].T
        return Grid(origins=origins.round(4).tolist(), steps=placed.stack_steps()[1:].tolist())

    def insert_lesion(self, design: Design, rng: np.random.Generator) -> None:
        """`lesions` stays empty if the case has no place for one, or pixels too coarse."""
        if design.diameter < 2 * max(self.spacing_mm[1:]):
            return
        stack = self._stack
        if (sphere := place_lesion(stack, design, rng)) is not None:
            self._stack = with_spheres(stack, [sphere], slice_thickness_mm(self._volume))
            at = sphere.number - stack.wanted.start, sphere.row, sphere.column
            centre = position_lps(self._grid(stack.core.hu.shape), at).round(3).tolist()
            self.lesions.append(
                Lesion(centre_lps=centre, diameter_mm=design.diameter, contrast_hu=design.contrast)
            )

    def made(self, progress: Progress) -> Iterator[tuple[int, Volume]]:
        """Each condition's number and image."""
        affine, disguise = np.diag([*self.spacing_mm[::-1], 1.0]), None
        for done, (engine, keys) in enumerate(self._scans.engines):
            part = part_of(progress, done, len(self._scans.engines))
            images = engine.process(self._stack, part).images
            if disguise is None:
                disguise = Disguise(images.get(REFERENCE, self._scan.core.hu))
                images.setdefault(REFERENCE, self._stack.core.hu)
                keys = dict.fromkeys(self._scans.references, REFERENCE) | keys
            for number, key in keys.items():
                yield number, Volume(disguise(images[key]), affine)
