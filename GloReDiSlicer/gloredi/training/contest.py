"""The terms on which architectures are compared. Validated here, without importing torch."""

from dataclasses import dataclass

from gloredi.methods.catalogue import ARCHITECTURES
from gloredi.options import Choice, Number, Options, Several, Whole, option, same_as
from gloredi.settings import GEOMETRIES, SIZE, VIEW_COUNTS, Acquisition
from gloredi.training.recipe import Recipe

STUDENTS = ("gloredi", "gloredi-dc")
_PAPER_ORDER = ("ddnet", "fbpconvnet", "dudonet", "ddptrans", "dudotrans", *STUDENTS)
_RECIPE = Recipe.declared()


@dataclass(frozen=True)
class Contest(Options):
    """The scan is the paper's unless it is changed."""

    model: tuple[str, ...] = option(
        _PAPER_ORDER, Several(Choice(ARCHITECTURES), least=1), "the architectures to compare"
    )
    steps: int = option(1000, Whole(1, 10**8), "the budget of each")
    batch: int = same_as(_RECIPE["batch"])
    size: int = option(256, SIZE, "of the slices")
    views: tuple[int, ...] = same_as(VIEW_COUNTS)
    geometry: str = option("paper", Choice(GEOMETRIES), "the shape of the beam")
    photons: float | None = same_as(Acquisition.declared()["photons"])
    rate: float | None = same_as(_RECIPE["rate"])
    variant: str = option(
        "E", _RECIPE["variant"].kind, "of the students; the others have no teacher"
    )
    validation_share: float = option(0.1, Number(0.001, 0.9), "of the patients, who are scored")
    seed: int = same_as(_RECIPE["seed"])
    device: str = same_as(_RECIPE["device"])

    def recipes(self) -> dict[str, Recipe]:
        """By architecture. They all draw the same slices and scans, in the same order."""
        shared = self.options() | {"photons": (self.photons,)}
        return {
            name: Recipe.of(
                **shared | {"model": name, "variant": self.variant if name in STUDENTS else "N"}
            )
            for name in self.model
        }
