"""The record of a run. Plain values only, so that Slicer can read it without torch."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from numbers import Real
from statistics import fmean
from typing import Any, NamedTuple, TypedDict, cast

from gloredi.errors import GloReDiError
from gloredi.options import short_name
from gloredi.settings import Settings
from gloredi.volume import Volume

REPORT_VERSION = 1
NOTICE = "Simulated for research. Not for diagnosis."
MEASURED_NOTICE = "Reconstructed from measured data, for research. Not for diagnosis."
REFERENCE, FBP, STUDENT = "reference", "fbp", "gloredi"
"""The keys of the images that every result has. The student is whichever model was chosen."""

type Table = list[list[Any]]
"""The first row holds the titles."""
type Figures = dict[str, dict[str, Any]]
"""By window and then by metric: a mean, or a list with a value for each slice."""
EMPTY = "empty"
"""Beside the windows of a method's per-slice figures: which slices hold nothing to reconstruct."""


class ModelRecord(TypedDict):
    architecture: str
    checksum: int | None


class MethodRecord(ModelRecord):
    title: str


class Scanned(TypedDict, total=False):
    """A volume's part of a report. Sinograms and folders of scans add keys of their own."""

    shape: tuple[int, ...]
    spacing_mm: tuple[float, float]
    sha256: str
    notes: list[str]


class Dose(TypedDict):
    own_photons: float | None
    estimated: bool
    share: float | None


class BatchStamp(TypedDict):
    """What a batch made a result from, and in which format it was asked for."""

    input: str
    format: str | None


class Provenance(TypedDict):
    """What really ran, and on what. It holds no path, name or UID."""

    format_version: int
    notice: str
    versions: dict[str, str]
    settings: dict[str, Any]
    """Their types are those that `Settings` declares."""
    device: str
    precision: str | None
    simulator: str | None
    model: ModelRecord
    methods: dict[str, MethodRecord]
    """By the keys of their images."""
    input: Scanned


class Report(Provenance, total=False):
    """Measured sinograms have no figures."""

    seconds: float
    metrics: dict[str, Figures]
    per_slice: dict[str, Any]
    empty_slices: list[int]
    dose: Dose
    notes: list[str]
    window_hu: tuple[int, int]
    """For the picture, if the soft-tissue window does not suit it."""
    files: dict[str, str]
    attachments: list[str]
    checksums: dict[str, str]
    """By the names of the files."""
    slice_count: int
    batch: BatchStamp


@dataclass(frozen=True)
class Result:
    """Volumes in whole HU, and the report. Measured sinograms have no reference."""

    reference: Volume | None
    images: dict[str, Volume]
    """Each method's reconstruction of one scan."""
    report: Report

    @property
    def fbp(self) -> Volume:
        return self.images[FBP]

    @property
    def gloredi(self) -> Volume:
        return self.images[STUDENT]

    @property
    def metrics(self) -> dict[str, Figures]:
        """As in `metrics["gloredi"]["wide"]["psnr_db"]`."""
        return self.report["metrics"]

    def volumes(self) -> dict[str, Volume]:
        return ({} if self.reference is None else {REFERENCE: self.reference}) | self.images


class Column(NamedTuple):
    """One figure of a method, as every table shows it."""

    title: str
    window: str
    metric: str
    digits: int

    def of(self, figures: Figures) -> Any:
        return figures[self.window][self.metric]

    def text(self, figures: Figures) -> str:
        return f"{self.of(figures):.{self.digits}f}"


COLUMNS = (
    Column("PSNR (dB)", "wide", "psnr_db", 2),
    Column("SSIM", "wide", "ssim", 3),
    Column("RMSE (HU)", "wide", "rmse_hu", 1),
    Column("Soft PSNR (dB)", "soft_tissue", "psnr_db", 2),
    Column("Soft SSIM", "soft_tissue", "ssim", 3),
    Column("Soft RMSE (HU)", "soft_tissue", "rmse_hu", 1),
)


def model_title(model: Any) -> str:
    return short_name(model).removesuffix(".safetensors")


def method_names(settings: Settings) -> dict[str, Any]:
    """The methods of a run by the keys of their images, which also serve as file names."""
    names = {FBP: FBP, STUDENT: settings.model}
    for name in settings.also:
        stem = re.sub(r"[^a-z0-9_]+", "-", model_title(name).lower()).strip("-")[:60] or "method"
        keys = [stem, *(f"{stem}-{number}" for number in range(2, len(names) + 3))]
        names[next(key for key in keys if key not in (REFERENCE, *names))] = name
    return names


def method_titles(settings: Settings) -> dict[str, str]:
    """By the same keys. Models of the same name are numbered."""
    kernel = "" if settings.filter == "ramp" else f" ({settings.filter})"
    names = method_names(settings)
    plain = [f"FBP{kernel}" if name == FBP else model_title(name) for name in names.values()]
    return {
        key: f"{title} ({number})" if number and plain.count(title) > 1 else title
        for number, (key, title) in enumerate(zip(names, plain, strict=True))
    }


def titles(report: Provenance, with_views: bool = True) -> dict[str, str]:
    """What to call each image of a result."""
    settings = report["settings"]
    scan = f", {settings['views']}{' staggered' * settings['stagger']} views" if with_views else ""
    methods = {key: method["title"] + scan for key, method in report["methods"].items()}
    return {REFERENCE: "Reference", **methods}


def as_measured(report: Report) -> Report:
    """The report of a scan that was not simulated."""
    return {**report, "notice": MEASURED_NOTICE, "simulator": None}


def stored_report(content: Any, place: object) -> Report:
    """A report as it was read from JSON, with whatever later releases added filled in."""
    try:
        if content["format_version"] <= REPORT_VERSION:
            return _whole(_filled(content))
    except (KeyError, TypeError, ValueError, AttributeError, GloReDiError) as error:
        cause = f"lacks {error}" if isinstance(error, KeyError) else "has a damaged entry"
        raise GloReDiError(
            f"{place} is not a whole report of GloReDi: it {cause}. Make the result again."
        ) from error
    raise GloReDiError(f"{place} was written by a newer GloReDi. Update GloReDi.")


def _filled(content: Any) -> Report:
    settings = Settings.stored(content["settings"] | {"views": content["settings"]["views"]})
    named = method_titles(settings)
    models = {FBP: {"architecture": FBP, "checksum": None}, STUDENT: content["model"]}
    methods = {key: model | {"title": named[key]} for key, model in models.items()}
    added: dict[str, Any] = {"methods": methods, "precision": None, "empty_slices": []}
    filled = {"settings": settings.recorded() | content["settings"]}
    report = cast(Report, added | content | filled)
    return as_measured(report) if report["simulator"] is None else report


def _whole(report: Report) -> Report:
    """Raises if it lacks anything that those who read a report rely on."""

    def need(record: Any, **kinds: Any) -> None:
        for key, kind in kinds.items():
            if not isinstance(record[key], kind):
                raise TypeError(key)

    need(report, notice=str, device=str, empty_slices=list)
    need(report["versions"], gloredi=str)
    need(report["input"], shape=list | tuple, sha256=str)
    need({"notes": []} | report["input"], notes=list)
    need({"slice_count": 0, "notes": []} | report, slice_count=int, notes=list)
    if "dose" in report:
        need(report["dose"], own_photons=Real | None, estimated=bool, share=Real | None)
    if report["simulator"] is not None:
        (_, *plane), spacing_mm = report["input"]["shape"], report["input"]["spacing_mm"]
        fmean(count * mm for count, mm in zip(plane, spacing_mm, strict=True))
    need(report["model"], architecture=str, checksum=int | None)
    need(report["methods"], **{FBP: dict, STUDENT: dict})
    for key, method in report["methods"].items():
        need(method, title=str, architecture=str, checksum=int | None)
        if report["simulator"] is not None:
            figure_cells(report["metrics"][key])
            for column in COLUMNS:
                pairs = report["per_slice"]["slice"], column.of(report["per_slice"][key])
                fmean(index + value for index, value in zip(*pairs, strict=True))
    return report


def figure_cells(figures: Figures) -> list[float]:
    return [round(column.of(figures), column.digits) for column in COLUMNS]


def metrics_table(reports: Sequence[Report]) -> Table:
    table: Table = [["Method", "Views", *(column.title for column in COLUMNS)]]
    for report in reports:
        for key, method in report["methods"].items():
            cells = figure_cells(report["metrics"][key])
            table.append([method["title"], report["settings"]["views"], *cells])
    return table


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
    """Of one method's figures or of several's. Empty slices count only if there are no others."""
    counted = [not empty for empty in per_slice.get(EMPTY, ())]
    if not counted:
        return {
            name: mean_figures(inner) if isinstance(inner, dict) else fmean(inner)
            for name, inner in per_slice.items()
        }
    return _each_list(
        _windows(per_slice),
        lambda values: fmean(compress(values, counted) if any(counted) else values),
    )


def _windows(figures: Figures) -> Figures:
    return {name: inner for name, inner in figures.items() if name != EMPTY}


def with_slice_indices(report: Report, volume: Volume, slices: tuple[int, int] | None) -> Report:
    """A stack's report, with its per-slice figures in the order and numbering of `volume`."""
    ordered = _each_list(report["per_slice"], volume.in_stored_order)
    indices = list(volume.span(slices))
    return {
        **report,
        "input": report["input"] | {"notes": list(volume.notes)},
        "per_slice": {"slice": indices, **{key: _windows(one) for key, one in ordered.items()}},
        "empty_slices": list(compress(indices, ordered[FBP].get(EMPTY, ()))),
    }


def slices_note(report: Report) -> str:
    """What a result's figures are means of. Nothing, for one slice that is not empty."""
    count, empty = len(report["per_slice"]["slice"]), len(report.get("empty_slices", ()))
    if empty == count:
        return "The figures are of nothing but empty slices."
    if empty:
        return f"Figures are means of {count - empty} of {count} slices; the rest are empty."
    return f"Figures are means of {count} slices." if count > 1 else ""
