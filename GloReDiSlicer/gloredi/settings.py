"""What to simulate and how to reconstruct it. Declared and checked here, without torch."""

import math
from dataclasses import dataclass, replace
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.options import (
    Choice,
    Flag,
    MethodName,
    Number,
    Option,
    Options,
    Several,
    Text,
    Whole,
    option,
    same_as,
)

GEOMETRIES = ("parallel", "fan", "paper")
FILTERS = ("ramp", "shepp-logan", "hann")
FORMATS = ("nrrd", "nifti", "dicom")
USUAL_VIEWS = (18, 36, 72, 144)
FULL_SCAN_VIEWS = 720

MAX_VIEWS = 2880
MIN_SIZE, MAX_SIZE = 32, 2048
MAX_SLICES = 10_000
MAX_VOXELS = 2**32

STAGGER_PERIOD = 3
"""Staggered views repeat after this many slices, so a slice and its two neighbours all differ."""
STAGGER_REACH = 12
"""With staggered views, the slices on each side that a method may draw on."""
STAGGER_WIDEST_MM = 10.5
"""A slice with no neighbour this near is not turned: upright views suit a lying body best."""

PAPER_SOURCE_WIDTHS = 1075 / 256
NEAREST_SOURCE_WIDTHS = 0.78
"""The image's corners are 0.707 widths from its centre, and the source must stay clear of them."""

VIEWS, SIZE, SEED = Whole(2, MAX_VIEWS), Whole(MIN_SIZE, MAX_SIZE), Whole(0, 2**31 - 1)
PHOTONS = Number(100, 1e12, or_none=True)
ELECTRONIC_NOISE = Number(0, 1e4)
PIXEL_MM = Number(0.005, 50)

DEVICE = Option(
    "device",
    "auto",
    Choice(("auto", "cpu", "cuda")),
    "auto takes CUDA if it works",
    "Device",
    decides_result=False,
)
SERIES = Option("series", None, Text(), "which DICOM series, if there are several", metavar="UID")
OVERWRITE = Option("overwrite", False, Flag(), "replace earlier results", "Overwrite")
FORMAT = Option(
    "format", None, Choice(FORMATS), "default: nrrd, or dicom for unevenly spaced slices", "Format"
)
VIEW_COUNTS = Option(
    "views",
    USUAL_VIEWS,
    Several(VIEWS, least=1, most=32, ordered=True),
    "the view counts to compare",
    "View counts",
)
PHOTON_COUNTS = Option(
    "photons",
    (1e6,),
    Several(PHOTONS, least=1, most=16),
    "per ray, or none for no noise; several are compared",
    "Photons per ray",
)


@dataclass(frozen=True)
class Acquisition(Options):
    """A simulated scan."""

    views: int = option(72, VIEWS, "the number of projections", title="Views")
    stagger: bool = option(
        False,
        Flag(),
        "turn the views a little from slice to slice, and let methods read the neighbours",
        title="Stagger the views",
    )
    geometry: str = option(
        "parallel", Choice(GEOMETRIES), "the shape of the beam", title="Geometry"
    )
    source_mm: float = option(
        595.0,
        Number(1, 1e5),
        "from the fan's source to the centre",
        title="Source distance",
        metavar="MM",
    )
    photons: float | None = option(
        1e6, PHOTONS, "per ray, or none for no noise", title="Photons per ray"
    )
    electronic_noise: float = option(
        0.0,
        ELECTRONIC_NOISE,
        "the detector's own noise, as a standard deviation in photons; not without photon noise",
        title="Electronic noise",
    )
    seed: int = option(0, SEED, "the same seed gives the same noise", title="Seed")

    @property
    def margin(self) -> int:
        """The slices on each side of a range that its reconstruction may depend on."""
        return STAGGER_REACH if self.stagger else 0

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
                f"{size * pixel_mm:.0f} mm wide. Use "
                f"{self.mention('source_mm', math.ceil(nearest_mm))}, or more."
            )
        # Rounded, so that scans which differ only by rounding error share their matrices.
        return round(self.source_mm / pixel_mm, 6)


@dataclass(frozen=True)
class Settings(Acquisition):
    """An acquisition, and everything else that decides a result."""

    model: Any = option(
        "gloredi-dc", MethodName(), "the method or model file to compare with FBP", title="Model"
    )
    also: tuple[Any, ...] = option(
        (), Several(MethodName(), most=16), "further methods, which get the same scan"
    )
    filter: str = option("ramp", Choice(FILTERS), "FBP's kernel", title="FBP kernel")
    own_photons: float | None = option(
        None,
        Number(100, 1e12),
        f"the loaded scan's own dose, as photons per ray in {FULL_SCAN_VIEWS} views; "
        "by default it is estimated from the scan's noise",
        title="The scan's own photons",
        metavar="N",
    )
    size: int | None = option(None, SIZE, "resample slices to N pixels along their longer side")
    slices: tuple[int, int] | None = option(
        None,
        Several(Whole(0, MAX_SLICES), count=2),
        "the first and last axial slice, counted from 0 as the volume stores them",
        title="Slices",
        metavar=("FIRST", "LAST"),
    )
    simulator: str = option(
        "auto",
        Choice(("auto", "tomopy", "builtin")),
        "auto takes TomoPy if it is installed; both give the same numbers",
        title="Simulator",
        decides_result=False,
    )
    device: str = same_as(DEVICE)
    check_values: bool = option(
        True,
        Flag(),
        "refuse values that do not look like HU",
        title="Check that values are HU",
        spelling="--no-value-check",
        decides_result=False,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.slices is not None:
            Whole(self.slices[0], MAX_SLICES).check("The last slice", self.slices[1])
        if self.simulator == "tomopy" and self.geometry != "parallel":
            raise GloReDiError(
                f"TomoPy simulates only a parallel beam, not the {self.geometry} "
                "geometry. Choose the parallel geometry, or the built-in simulator."
            )

    def at_each(self, views: Any) -> "list[Settings]":
        """These settings for one view count or several, from the fewest up."""
        return [replace(self, views=count) for count in VIEW_COUNTS.check(views)]
