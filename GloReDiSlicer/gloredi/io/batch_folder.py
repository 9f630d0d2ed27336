"""Where a batch keeps its results: a folder for each case, and in it one for each condition."""

import math
from pathlib import Path
from typing import NamedTuple, Self

from gloredi.io.results import REPORT
from gloredi.report import Report


class Condition(NamedTuple):
    """The settings that vary within a batch."""

    views: int
    photons: float | None

    @classmethod
    def of(cls, report: Report) -> Self:
        return cls(report["settings"]["views"], report["settings"]["photons"])

    def order(self) -> tuple[int, float]:
        return self.views, self.photons or math.inf

    def folder_name(self, with_photons: bool) -> str:
        dose = "noise-free" if self.photons is None else f"{self.photons:.16g}-photons"
        return f"{dose}-{self.views}-views" if with_photons else f"{self.views}-views"


def names_photons(folder: Path) -> bool:
    return "-photons-" in folder.name or folder.name.startswith("noise-free-")


def result_folders(case_folder: Path) -> list[Path]:
    """Those with a report, whichever batch made them."""
    found = [path.parent for path in case_folder.glob(f"*-views/{REPORT}")]
    return sorted(
        one for one in found if names_photons(one) or one.name.removesuffix("-views").isdecimal()
    )
