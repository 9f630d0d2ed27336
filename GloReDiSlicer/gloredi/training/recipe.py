"""The settings of a training run. Validated here, once, without importing torch."""

from dataclasses import dataclass

from gloredi.errors import GloReDiError
from gloredi.methods.catalogue import ARCHITECTURES
from gloredi.options import (
    Choice,
    Flag,
    Number,
    Option,
    Options,
    Several,
    Text,
    Whole,
    option,
    same_as,
)
from gloredi.settings import DEVICE, GEOMETRIES, PHOTONS, SEED, SIZE, VIEWS, Settings

DEFAULT_MINUTES = 60
RESUME = Option("resume", False, Flag(), "go on from the checkpoint", "Resume")
_OF_TEACHER = "teacher_factor", "momentum", "distillation", "alpha", "beta", "band", "bank"
_SHARE, _WEIGHT = Number(0, 1), Number(0, 1e4)


@dataclass(frozen=True)
class Recipe(Options):
    """An empty tuple leaves the choice to the model."""

    model: str | None = option(
        None, Choice(ARCHITECTURES), f"the architecture (default: {Settings.model})"
    )
    init: str | None = option(
        None,
        Text(),
        "fine-tune this shipped model or model file",
        title="Start from",
        metavar="MODEL",
    )
    steps: int | None = option(None, Whole(1, 10**8), "the budget in steps", decides_result=False)
    minutes: float | None = option(
        None,
        Number(0.01, 10**6),
        f"the budget in time (default: {DEFAULT_MINUTES})",
        title="Time",
        metavar="M",
        decides_result=False,
    )
    size: tuple[int, ...] = option((), Several(SIZE), "slice sizes (default: the model's)")
    patch: int | None = option(None, SIZE, "train on patches of N pixels, which is faster")
    views: tuple[int, ...] = option((), Several(VIEWS), "default: the model's whole range")
    geometry: tuple[str, ...] = option((), Several(Choice(GEOMETRIES)), "default: the model's")
    photons: tuple[float | None, ...] = option(
        (), Several(PHOTONS), "default: from 1e4 to noise-free"
    )
    stagger: bool = option(
        False,
        Flag(),
        "also train on adjacent slices with staggered views",
        title="Stagger the views",
    )
    links_only: bool = option(
        False,
        Flag(),
        "train only the layers that read the neighbours, so that other results stay as they are",
    )
    batch: int = option(2, Whole(1, 1024), "slices per step and process")
    rate: float | None = option(None, Number(1e-7, 1), "the peak learning rate")
    decay: float = option(0.6, _SHARE, "the last share of the run, in which the rate falls to zero")
    blocks: tuple[int, ...] = option(
        (), Several(Whole(0, 32)), "of a new gloredi's encoder and decoder (default: 7 2)"
    )
    variant: str | None = option(
        None,
        Choice(("E", "S", "P", "N")),
        "E is the paper's, and N trains with no teacher (default: that of the checkpoint, E if an "
        "option of the distillation is set, else N)",
        title="Distil from a teacher",
    )
    teacher_factor: int = option(2, Whole(1, 16), "the teacher's views over the student's")
    momentum: float = option(0.9, _SHARE, "of the teacher's decoder")
    distillation: str = option(
        "gloredi", Choice(("gloredi", "l1", "l2")), "gloredi is the paper's two losses"
    )
    alpha: float = option(0.3, _WEIGHT, "the weight of the directional, L1 or L2 loss")
    beta: float = option(0.003, _WEIGHT, "the weight of the contrastive loss")
    band: tuple[float, ...] = option(
        (0.2, 0.5), Several(_SHARE, count=2), "of the contrastive loss", metavar=("LOW", "HIGH")
    )
    bank: int = option(300, Whole(0, 10_000), "vectors in the memory bank")
    validation_share: float = option(0.1, Number(0, 0.9), "of the patients")
    seed: int = option(0, SEED, "of the first weights and of the samples")
    device: str = same_as(DEVICE)

    @property
    def implied_variant(self) -> str:
        """Without a teacher, options of the distillation would silently do nothing."""
        is_tuned = any(getattr(self, name) != getattr(Recipe, name) for name in _OF_TEACHER)
        return self.variant or ("E" if is_tuned else "N")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is not None and self.minutes is not None:
            raise GloReDiError("Give the budget in steps or in minutes, not in both.")
        if self.steps is None and self.minutes is None:
            object.__setattr__(self, "minutes", float(DEFAULT_MINUTES))
        if self.links_only and not (self.stagger and self.init and self.implied_variant == "N"):
            raise GloReDiError(
                f"{self.mention('links_only')} needs {self.mention('stagger')} and "
                f"{self.mention('init')}, and no teacher."
            )
        if self.band[0] >= self.band[1]:
            raise GloReDiError("band must be a lower and a higher limit, such as 0.2 0.5.")
        if self.blocks and (len(self.blocks) != 2 or self.model != "gloredi" or self.init):
            raise GloReDiError(
                "blocks must be two counts, such as 7 2, and applies only to a new gloredi model."
            )
