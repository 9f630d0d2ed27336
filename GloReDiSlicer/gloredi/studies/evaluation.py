"""Models and FBP on a folder of scans, with paired differences over its patients."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from gloredi.ct.dose import share_percent
from gloredi.errors import GloReDiError
from gloredi.hounsfield import check_values
from gloredi.options import MethodName, Options, Several, option, same_as
from gloredi.progress import Progress, part_of
from gloredi.report import COLUMNS, EMPTY, FBP, Table, extend_figures, figure_cells, mean_figures
from gloredi.settings import PHOTON_COUNTS, VIEW_COUNTS, Settings
from gloredi.studies.base import Findings, Study
from gloredi.studies.rows import DOSE_TITLE, OwnDose, Row

if TYPE_CHECKING:
    from gloredi.pipeline.engine import Engine

_FIGURE_TITLES = [column.title for column in COLUMNS]


@dataclass(frozen=True)
class Parameters(Options):
    views: tuple[int, ...] = same_as(VIEW_COUNTS)
    photons: tuple[float | None, ...] = same_as(PHOTON_COUNTS)
    model: tuple[Any, ...] = option(
        (Settings.model,),
        Several(MethodName(), least=1, most=17),
        "the methods or model files to compare",
    )


@dataclass
class Scanned:
    """One scan's results, with an entry in each list for each of the study's settings."""

    name: str
    patient: int
    """Counted from 1, as a patient's ID stays out of every output."""
    sha256: str
    shares: list[float | None]
    per_slice: list[dict[str, Any]] = field(default_factory=list)

    @property
    def slices(self) -> int:
        """Those that count in a mean."""
        return self.per_slice[0][FBP][EMPTY].count(False)


def evaluate(
    folder: Path, engine: "Engine", parameters: Parameters, progress: Progress
) -> Findings:
    """Every method gets the same scans, simulated once."""
    from gloredi.pipeline.statistics import Score, differences_table, paired_differences

    first, *others = [name for name in dict.fromkeys(parameters.model) if name != FBP] or [FBP]
    engine = engine.varied(model=first, also=others)
    doses = dict.fromkeys(parameters.photons)
    engines = [engine.varied(views=v, photons=p) for v, p in product(parameters.views, doses)]
    scans, skipped = _scan_all(folder, engines, progress)
    varied = [{"views": one.settings.views, "photons": one.settings.photons} for one in engines]
    conditions = list(product(range(len(engines)), engine.titles.items()))
    rows, scores = [], []
    for at, (key, title) in conditions:
        per_slice: dict[str, Any] = {}
        named = varied[at] if len(doses) > 1 else {"views": varied[at]["views"]}
        for scan in scans:
            extend_figures(per_slice, own := scan.per_slice[at][key])
            scores.append(Score(scan.patient, scan.name, title, named, mean_figures(own)))
        share = {"dose_share": _mean_share(scans, at)}
        rows.append({"model": title, **varied[at], **share, "metrics": mean_figures(per_slice)})
    patients: dict[int, list[Scanned]] = {}
    for scan in scans:
        patients.setdefault(scan.patient, []).append(scan)
    patient_rows = [
        _patient_row(own_scans, at, key, engines[at])
        for own_scans in patients.values()
        for at, (key, _) in conditions
    ]
    differences = paired_differences(scores)

    digest = hashlib.sha256("".join(scan.sha256 for scan in scans).encode())
    ran = engine.provenance({"sha256": digest.hexdigest()})
    where = {"device": ran["device"], "simulator": ran["simulator"]}
    unshared = ("views", "model", "also", *["photons"] * (len(doses) > 1))
    details = {
        "settings": {name: one for name, one in ran["settings"].items() if name not in unshared},
        "input": ran["input"],
        "methods": ran["methods"],
        "models": {
            one["title"]: where | {"model": one}
            for key, one in ran["methods"].items()
            if key != FBP
        },
        "cases": len(scans),
        "slices": sum(scan.slices for scan in scans),
        "rows": rows,
        "patients": patient_rows,
        "differences": differences,
    }
    if len(patients) > 1:
        details["comparison"] = differences_table(differences, COLUMNS[:1])
    summary = f"Scans: {len(scans)}. Slices: {details['slices']}. Patients: {len(patients)}."
    tables = {
        "patients": _patients_table(patient_rows, patients),
        "differences": differences_table(differences),
    }
    return Findings(_table(rows, len(doses) > 1), details, b"", summary, skipped, tables)


def _scan_all(
    folder: Path, engines: "list[Engine]", progress: Progress
) -> tuple[list[Scanned], list[str]]:
    """Also a line for each scan that cannot be used."""
    from gloredi.io.cases import find_cases

    cases, settings = find_cases(folder), engines[0].settings
    scans, skipped = [], []
    patients: dict[str, int] = {}
    for number, case in enumerate(cases):
        try:
            volume = case.read()
            check_values(volume, settings.check_values)
            stack = engines[0].stack(volume)
            sha256 = engines[0].source(stack).describe()["sha256"]
        except GloReDiError as error:
            skipped.append(f"{case.name}: {error}")
            continue
        own = OwnDose(volume, settings)
        scan = Scanned(case.name, 0, sha256, [own.share(one.settings) for one in engines])
        for done, one in enumerate(engines, number * len(engines)):
            part = part_of(progress, done, len(cases) * len(engines), "scans")
            scan.per_slice.append(one.process(stack, part).report["per_slice"])
        if scan.slices:
            scans.append(
                replace(scan, patient=patients.setdefault(case.patient, len(patients) + 1))
            )
        else:
            skipped.append(f"{case.name}: Its slices are empty.")
    if not scans:
        raise GloReDiError(f"None of the scans can be used. The first, {skipped[0]}")
    return scans, skipped


def _mean_share(scans: Sequence[Scanned], at: int) -> float | None:
    known = [share for scan in scans if (share := scan.shares[at]) is not None]
    return fmean(known) if known else None


def _patient_row(scans: list[Scanned], at: int, key: str, engine: "Engine") -> Row:
    """Each of a patient's scans counts alike, as in the paired differences."""
    means = [mean_figures(scan.per_slice[at][key]) for scan in scans]
    metrics: dict[str, dict[str, float]] = {}
    for column in COLUMNS:
        metrics.setdefault(column.window, {})[column.metric] = fmean(map(column.of, means))
    settings = engine.settings.recorded()
    return {
        "patient": scans[0].patient,
        "scans": [scan.sha256 for scan in scans],
        "slices": sum(scan.slices for scan in scans),
        "model": engine.titles[key],
        "settings": {name: one for name, one in settings.items() if name not in ("model", "also")},
        "dose_share": _mean_share(scans, at),
        "metrics": metrics,
    }


def _table(rows: list[Row], with_photons: bool) -> Table:
    table: Table = [["Method", "Views", *["Photons"] * with_photons, *_FIGURE_TITLES, DOSE_TITLE]]
    for row in rows:
        photons = [f"{row['photons']:g}" if row["photons"] else "none"] * with_photons
        figures = *figure_cells(row["metrics"]), share_percent(row["dose_share"])
        table.append([row["model"], row["views"], *photons, *figures])
    return table


def _patients_table(rows: list[Row], patients: dict[int, list[Scanned]]) -> Table:
    titles = "Patient", "Scans", "Slices", "Method", *_FIGURE_TITLES, DOSE_TITLE
    table: Table = [[*titles, *rows[0]["settings"]]]
    for row in rows:
        names = "; ".join(scan.name for scan in patients[row["patient"]])
        figures = *figure_cells(row["metrics"]), share_percent(row["dose_share"])
        settings = ("none" if one is None else str(one) for one in row["settings"].values())
        table.append([row["patient"], names, row["slices"], row["model"], *figures, *settings])
    return table


STUDY = Study(
    "evaluate",
    "evaluation",
    "Compare models and FBP on a folder of scans.",
    Parameters,
    evaluate,
    subject="folder",
    unused=("also",),
    tables=("patients", "differences"),
)
