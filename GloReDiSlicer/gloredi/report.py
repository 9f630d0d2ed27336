"""The record of a run. Plain values only, so that Slicer can read it without torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from gloredi.settings import Settings
from gloredi.volume import Volume

REPORT_VERSION = 1
NOTICE = "Simulated for research. Not for diagnosis."
METHODS = ("fbp", "gloredi")
Report = dict[str, Any]
Table = list[list[Any]]
IMAGES = ("reference", *METHODS)


@dataclass(frozen=True)
class Result:
    """Volumes in whole HU, and the report. Measured sinograms have no reference."""

    reference: Volume | None
    fbp: Volume
    gloredi: Volume
    report: dict[str, Any]

    @property
    def metrics(self) -> dict[str, Any]:
        """As in `metrics["gloredi"]["wide"]["psnr_db"]`."""
        return self.report["metrics"]

    def volumes(self) -> dict[str, Volume]:
        return {name: volume for name in IMAGES if (volume := getattr(self, name)) is not None}


class Column(NamedTuple):
    """One figure of a method, as every table shows it."""

    title: str
    window: str
    metric: str
    digits: int

    def of(self, figures: dict[str, Any]) -> Any:
        return figures[self.window][self.metric]

    def text(self, figures: dict[str, Any]) -> str:
        return f"{self.of(figures):.{self.digits}f}"


COLUMNS = (
    Column("PSNR (dB)", "wide", "psnr_db", 2),
    Column("SSIM", "wide", "ssim", 3),
    Column("RMSE (HU)", "wide", "rmse_hu", 1),
    Column("Soft PSNR (dB)", "soft_tissue", "psnr_db", 2),
    Column("Soft SSIM", "soft_tissue", "ssim", 3),
    Column("Soft RMSE (HU)", "soft_tissue", "rmse_hu", 1),
)


def recorded_settings(settings: Settings) -> dict[str, Any]:
    """The settings for a report: without the model's folder, since a path can name a person."""
    return settings.options() | {"model": Path(settings.model).name}


def model_title(model: str) -> str:
    return Path(model).name.removesuffix(".safetensors")


def image_title(image: str, model: str) -> str:
    return {"reference": "Reference", "fbp": "FBP", "gloredi": model_title(model)}[image]


def titles(report: Report, with_views: bool = True) -> dict[str, str]:
    """What to call each image of a result."""
    settings = report["settings"]
    names = {image: image_title(image, settings["model"]) for image in IMAGES}
    if not with_views:
        return names
    return names | {method: f"{names[method]}, {settings['views']} views" for method in METHODS}


def _each_list(figures: Any, change: Callable[[list[float]], Any]) -> Any:
    if isinstance(figures, dict):
        return {name: _each_list(inner, change) for name, inner in figures.items()}
    return change(figures)


def extend_figures(figures: dict[str, Any], more: dict[str, Any]) -> None:
    """Append further slices' figures."""
    for name, inner in more.items():
        if isinstance(inner, dict):
            extend_figures(figures.setdefault(name, {}), inner)
        else:
            figures.setdefault(name, []).extend(inner)


def mean_figures(per_slice: dict[str, Any]) -> dict[str, Any]:
    return _each_list(per_slice, fmean)


def with_slice_indices(
    report: dict[str, Any], volume: Volume, slices: tuple[int, int] | None
) -> dict[str, Any]:
    """A stack's report, with its per-slice figures in the order and numbering of `volume`."""
    per_slice = _each_list(report["per_slice"], volume.in_stored_order)
    return report | {"per_slice": {"slice": list(volume.span(slices)), **per_slice}}
