"""The settings of a training run. Validated here, once, without importing torch."""

import os
from dataclasses import asdict, dataclass, fields
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.settings import (
    DEVICES,
    GEOMETRIES,
    MAX_SIZE,
    MAX_VIEWS,
    MIN_SIZE,
    assign,
    check_choice,
    check_names,
    check_number,
    check_photons,
    check_whole,
    several,
)

ARCHITECTURES = ("gloredi-dc", "gloredi", "fbpconvnet", "ddnet")
VARIANTS = ("E", "S", "P", "N")
DISTILLATION_LOSSES = ("gloredi", "l1", "l2")
DEFAULT_MINUTES = 60


@dataclass(frozen=True)
class Recipe:
    """docs/training.md explains each field. An empty tuple leaves the choice to the model."""

    model: str | None = None
    init: str | None = None
    steps: int | None = None
    minutes: float | None = None
    size: tuple[int, ...] = ()
    patch: int | None = None
    views: tuple[int, ...] = ()
    geometry: tuple[str, ...] = ()
    photons: tuple[float | None, ...] = ()
    batch: int = 2
    rate: float | None = None
    decay: float = 0.6
    blocks: tuple[int, ...] = ()
    variant: str = "E"
    teacher_factor: int = 2
    momentum: float = 0.9
    distillation: str = "gloredi"
    alpha: float = 0.3
    beta: float = 0.003
    band: tuple[float, ...] = (0.2, 0.5)
    bank: int = 300
    validation_share: float = 0.1
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.steps is not None and self.minutes is not None:
            raise GloReDiError("Give the budget in steps or in minutes, not in both.")
        if self.steps is not None:
            assign(self, steps=check_whole("steps", self.steps, 1, 10**8))
        else:
            minutes = DEFAULT_MINUTES if self.minutes is None else self.minutes
            assign(self, minutes=check_number("minutes", minutes, 0.01, 10**6))
        if self.model is not None:
            check_choice("model", self.model, ARCHITECTURES)
        if self.init is not None:
            assign(self, init=os.fspath(self.init))
            if self.init == "tv":
                raise GloReDiError("tv has no weights to start from. Choose another model.")
        if self.patch is not None:
            assign(self, patch=check_whole("patch", self.patch, MIN_SIZE, MAX_SIZE))
        if self.rate is not None:
            assign(self, rate=check_number("rate", self.rate, 1e-7, 1))
        assign(
            self,
            size=several(self.size, lambda v: check_whole("size", v, MIN_SIZE, MAX_SIZE)),
            views=several(self.views, lambda v: check_whole("views", v, 2, MAX_VIEWS)),
            geometry=several(self.geometry, lambda v: check_choice("geometry", v, GEOMETRIES)),
            photons=several(self.photons, check_photons),
            batch=check_whole("batch", self.batch, 1, 1024),
            decay=check_number("decay", self.decay, 0, 1),
            blocks=tuple(check_whole("blocks", count, 0, 32) for count in self.blocks),
            variant=check_choice("variant", self.variant, VARIANTS),
            teacher_factor=check_whole("teacher_factor", self.teacher_factor, 1, 16),
            momentum=check_number("momentum", self.momentum, 0, 1),
            distillation=check_choice("distillation", self.distillation, DISTILLATION_LOSSES),
            alpha=check_number("alpha", self.alpha, 0, 1e4),
            beta=check_number("beta", self.beta, 0, 1e4),
            band=tuple(check_number("band", limit, 0, 1) for limit in self.band),
            bank=check_whole("bank", self.bank, 0, 10_000),
            validation_share=check_number("validation_share", self.validation_share, 0, 0.9),
            seed=check_whole("seed", self.seed, 0, 2**31 - 1),
            device=check_choice("device", self.device, DEVICES),
        )
        if len(self.band) != 2 or self.band[0] >= self.band[1]:
            raise GloReDiError("band must be a lower and a higher limit, such as 0.2 0.5.")
        if self.blocks and (len(self.blocks) != 2 or self.model != "gloredi" or self.init):
            raise GloReDiError(
                "blocks must be two counts, such as 7 2, and applies only to a new gloredi model."
            )

    @classmethod
    def of(cls, **options: Any) -> "Recipe":
        check_names(options, [field.name for field in fields(cls)])
        return cls(**options)

    def options(self) -> dict[str, Any]:
        return asdict(self)
