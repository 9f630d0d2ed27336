"""What to simulate and how to reconstruct it. Validated here, once, without importing torch."""

import math
import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.options import Option, Text

GEOMETRIES = ("parallel", "fan", "paper")
SIMULATORS = ("auto", "tomopy", "builtin")
DEVICES = ("auto", "cpu", "cuda")
FORMATS = ("nrrd", "nifti", "dicom")
SHIPPED_MODELS = ("gloredi-dc", "gloredi")
MODELS = (*SHIPPED_MODELS, "tv")
USUAL_VIEWS = (18, 36, 72, 144)
FULL_SCAN_VIEWS = 720

MAX_VIEWS = 2880
MOST_VIEW_COUNTS = 32
MIN_SIZE, MAX_SIZE = 32, 2048
MAX_SLICES = 10_000
MAX_VOXELS = 2**32
PIXEL_MM_RANGE = (0.005, 50)

PAPER_SOURCE_WIDTHS = 1075 / 256
NEAREST_SOURCE_WIDTHS = 0.78
"""The image's corners are 0.707 widths from its centre, and the source must stay clear of them."""


def check_whole(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise GloReDiError(f"{name} must be a whole number from {low} to {high}, not {value!r}.")
    return int(value)


def check_number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise GloReDiError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise GloReDiError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    return value


def check_photons(value: Any) -> float | None:
    return None if value is None else check_number("photons", value, 100, 1e12)


def check_names(options: Collection[str], known: Collection[str]) -> None:
    if unknown := sorted(set(options) - set(known)):
        raise GloReDiError(f"There is no setting {unknown[0]!r}. Use: {', '.join(known)}.")


def several(value: Any, check: Callable[[Any], Any]) -> tuple[Any, ...]:
    """One value or many, each checked."""
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(check(one) for one in values)


def view_counts(views: Any) -> list[int]:
    """One count or several, from the fewest up."""
    counts = sorted(set(several(views, lambda count: Acquisition(count).views)))
    if not 1 <= len(counts) <= MOST_VIEW_COUNTS:
        raise GloReDiError(f"Give from 1 to {MOST_VIEW_COUNTS} view counts, not {len(counts)}.")
    return counts


def assign(frozen: object, **values: Any) -> None:
    """Store checked values, as plain Python types, in a frozen dataclass under construction."""
    for name, value in values.items():
        object.__setattr__(frozen, name, value)


SERIES = Option("series", None, Text(), "which DICOM series, if there are several", metavar="UID")


@dataclass(frozen=True)
class Acquisition:
    """A simulated scan. `photons` counts per ray, and None means no noise."""

    views: int = 72
    geometry: str = "parallel"
    photons: float | None = 1e6
    seed: int = 0
    source_mm: float = 595.0
    """From the source to the centre, for the `fan` geometry."""

    def __post_init__(self) -> None:
        assign(
            self,
            views=check_whole("views", self.views, 2, MAX_VIEWS),
            geometry=check_choice("geometry", self.geometry, GEOMETRIES),
            photons=check_photons(self.photons),
            seed=check_whole("seed", self.seed, 0, 2**31 - 1),
            source_mm=check_number("source_mm", self.source_mm, 1, 1e5),
        )

    def source_pixels(self, size: int, pixel_mm: float) -> float:
        """The source's distance from the centre of a square image; infinite for a parallel beam."""
        if self.geometry == "parallel":
            return math.inf
        if self.geometry == "paper":
            return PAPER_SOURCE_WIDTHS * size
        nearest_mm = NEAREST_SOURCE_WIDTHS * size * pixel_mm
        if self.source_mm < nearest_mm:
            raise GloReDiError(
                f"A source {self.source_mm:g} mm from the centre is too close to an image "
                f"{size * pixel_mm:.0f} mm wide. Set the source distance (--source-mm) to "
                f"{math.ceil(nearest_mm)} or more."
            )
        return self.source_mm / pixel_mm


@dataclass(frozen=True)
class Settings:
    """An acquisition, and everything else that decides a result."""

    acquisition: Acquisition = field(default_factory=Acquisition)
    model: str = "gloredi-dc"
    simulator: str = "auto"
    device: str = "auto"
    size: int | None = None
    """Resample each slice to this many pixels along its longer side."""
    slices: tuple[int, int] | None = None
    """The first and last axial slice to process, counted from 0 as the volume stores them."""
    check_values: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.model, str | os.PathLike):
            raise GloReDiError(f"model must be a name or a file's path, not {self.model!r}.")
        assign(self, model=os.fspath(self.model), check_values=bool(self.check_values))
        check_choice("simulator", self.simulator, SIMULATORS)
        check_choice("device", self.device, DEVICES)
        if self.size is not None:
            assign(self, size=check_whole("size", self.size, MIN_SIZE, MAX_SIZE))
        if self.slices is not None:
            if not isinstance(self.slices, tuple | list) or len(self.slices) != 2:
                raise GloReDiError(f"slices must be a first and a last index, not {self.slices!r}.")
            first = check_whole("The first slice", self.slices[0], 0, MAX_SLICES)
            last = check_whole("The last slice", self.slices[1], first, MAX_SLICES)
            assign(self, slices=(first, last))
        if self.simulator == "tomopy" and self.acquisition.geometry != "parallel":
            raise GloReDiError(
                f"TomoPy simulates only a parallel beam, not the {self.acquisition.geometry} "
                "geometry. Choose the parallel geometry, or the built-in simulator."
            )

    @classmethod
    def of(cls, **options: Any) -> "Settings":
        """From the fields of both classes side by side, as in `Settings.of(views=36, size=256)`."""
        check_names(options, cls().options())
        scan = {f.name: options.pop(f.name) for f in fields(Acquisition) if f.name in options}
        return cls(Acquisition(**scan), **options)

    def options(self) -> dict[str, Any]:
        """The arguments of `of` that give these settings."""
        options = asdict(self)
        return {**options.pop("acquisition"), **options}

    def but(self, **changes: Any) -> "Settings":
        return Settings.of(**{**self.options(), **changes})
