"""An organiser's choices for a reading, beside its conditions."""

from dataclasses import dataclass, replace
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.options import Number, Option, Options, Several, Text, check_names, option, same_as
from gloredi.settings import Settings
from gloredi.windows import WINDOW

SHARED_SETTINGS = [name for name in Settings.declared() if name not in ("model", "also")]
"""Those that hold for every condition which does not set them itself."""
FIGURE, RECORD = "unblinded.png", "unblinded.json"
RESULTS = ("answers.csv", "marks.csv", "statistics.csv", FIGURE, RECORD)
"""The files that unblinding writes."""
TITLE = Option("title", None, Text(), "a heading for the figure", "Heading", metavar="TEXT")


@dataclass(frozen=True)
class Design(Options):
    questions: str | None = option(
        None,
        Text(),
        "a text file of questions, in place of quality and confidence from 1 to 5",
        title="Questions",
        metavar="FILE",
        decides_result=False,
    )
    window: str = same_as(
        replace(WINDOW, default="abdomen", help="that readers start with", decides_result=False)
    )
    lesions: float = option(
        0.0,
        Number(0, 1),
        "the share of the cases that get an inserted lesion, from 0 to 1",
        title="Lesion share",
        metavar="SHARE",
    )
    diameter: float = option(
        10.0, Number(1, 100), "of each lesion, in mm", title="Diameter (mm)", metavar="MM"
    )
    contrast: float = option(
        -40.0,
        Number(-2000, 2000),
        "of each lesion, in HU; negative is darker",
        title="Contrast (HU)",
        metavar="HU",
    )
    tissue: tuple[float, float] = option(
        (40.0, 200.0),
        Several(Number(-1000, 3000), count=2),
        "lesions go into even tissue within these HU",
        title="Tissue (HU)",
        metavar=("LOW", "HIGH"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if abs(self.contrast) < 1:
            raise GloReDiError("A lesion of under 1 HU leaves no trace. Give it more contrast.")
        if self.tissue[0] >= self.tissue[1]:
            raise GloReDiError(f"Give {self.mention('tissue')} the lower value first.")


def split_options(**options: Any) -> tuple[Settings, Design]:
    check_names(options, [*Design.declared(), *SHARED_SETTINGS])
    return Settings.stored(options), Design.stored(options)
