"""Prints the model card's tables of detectability, of real findings and of equal doses.

python benchmarks/findings.py DATA [MODEL]

DATA is the folder of test data. Only patients that no model was trained on are read.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gloredi import Settings, Volume, read_volume, run_study
from gloredi.io.cases import find_cases
from gloredi.pipeline.statistics import Score, paired_differences
from gloredi.report import COLUMNS, FBP, STUDENT, model_title
from gloredi.runtime.allocator import keep_freed_memory
from gloredi.settings import FULL_SCAN_VIEWS, USUAL_VIEWS
from gloredi.studies.equal_dose import Parameters as EqualDose
from gloredi.studies.rows import interval_cell

SERIES = "validation-series/CRLM-CT-1004"
THIN = "validation-slabs/thin/LIDC-IDRI-0004-chest.nrrd"
MEDIUM = "validation-slabs/medium/LIDC-IDRI-0005-chest.nrrd"
LIVER_LPS = (-86.6, -12.8, -270)
FINDINGS = [
    ("Liver hypodensity", SERIES, (-108.95, 35.06, -270), 6),
    ("Lung nodule", THIN, (-118.0, 94.8, -230.2), 6.6),
    ("Lung nodule", MEDIUM, (-79.3, 94.0, -146.3), 5.5),
    ("Lung nodule", MEDIUM, (44.3, 100.3, -139.7), 7.3),
]
"""The nodules' centres and diameters are from the outlines of LIDC-IDRI's radiologists."""
EVERY = 3
"""Of the validation patients, as dense scans are slow."""


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(about: str, *titles: str) -> None:
    print(f"\n{about}\n")
    line(*titles)
    print("|---" * len(titles) + "|")


def figure(row: dict[str, Any], name: str, digits: int, scale: float = 1) -> str:
    return f"{scale * row[name]:.{digits}f} {interval_cell(row[f'{name}_interval'], digits, scale)}"


def detectability(series: Volume, model: str) -> None:
    """Lower current gets one draw of the noise, and so does staggering: both cost more."""
    name = model_title(model)

    def test(title: str, **options: Any) -> dict[str, Any]:
        lesion: dict[str, Any] = {"lps": LIVER_LPS, "diameter": 8, "contrast": -30, "model": model}
        record = run_study("lesion", series, **lesion | options).record
        reference, *rows = record["rows"]
        if not title:
            head(record["summary"], "Scan", "Dose", "d', FBP", f"d', {name}", f"Contrast, {name}")
            line("Reference", "100%", figure(reference, "d_prime", 1), "", "")
        for fbp, student in zip(rows[::2], rows[1::2], strict=True):
            scan = f"{fbp['views']} views{title}", f"{100 * fbp['dose_share']:.2g}%"
            seen = (figure(row, "d_prime", 1) for row in (fbp, student))
            line(*scan, *seen, f"{student['contrast_kept']:.0%}")
        return record

    photons = test("")["settings"]["photons"]
    test(", staggered", views=(18, 36), stagger=True, repeats=1)
    noise = EqualDose.electronic_noise
    for views in (36, 144):
        lower = photons * views / FULL_SCAN_VIEWS
        title = f" of {lower:,.0f} photons, electronic noise {noise:g}"
        test(title, views=FULL_SCAN_VIEWS, photons=lower, electronic_noise=noise, repeats=1)


def real_findings(folder: Path, model: str) -> None:
    about = f"Contrast kept by {model_title(model)} in %, over six seeds of a million photons."
    head(about, "Finding", "Contrast", *(f"{views} views" for views in USUAL_VIEWS))
    for title, name, lps, diameter in FINDINGS:
        volume = read_volume(folder / name)
        rows = run_study("finding", volume, lps=lps, diameter=diameter, model=model).record["rows"]
        kept = (figure(row, "contrast_kept", 0, 100) for row in rows if row["method"] == STUDENT)
        line(f"{title}, {diameter:g} mm", f"{rows[0]['contrast_hu']:+.0f} HU", *kept)


def equal_doses(volumes: list[Volume], model: str, views: Sequence[int], noise: float) -> None:
    """Each patient's sparse scans have that patient's own photons."""
    scores: dict[tuple[int, str], list[Score]] = {}
    for patient, volume in enumerate(volumes):
        study = run_study("dose", volume, model=model, views=views, electronic_noise=noise)
        rows = study.record["rows"]
        for few, low in zip(rows[::2], rows[1::2], strict=True):
            scores.setdefault((few["views"], few["method"]), []).extend(
                Score(patient, patient, row["way"], {}, row["metrics"]) for row in (few, low)
            )
    for count in views:
        cells = []
        for method in (FBP, STUDENT):
            (row,) = paired_differences(scores[count, method])
            gain = COLUMNS[0].of(row["metrics"])
            wins = f"{gain['higher']} of {row['patients']}"
            cells.append(f"{gain['mean']:+.1f} {interval_cell(gain['interval'], 1)}, {wins}")
        line(f"{100 * count / FULL_SCAN_VIEWS:g}%", count, f"{noise:g}", *cells)


if __name__ == "__main__":
    keep_freed_memory()
    ct, chosen = Path(sys.argv[1], "ct"), next(iter(sys.argv[2:]), Settings.model)
    detectability(read_volume(ct / SERIES), chosen)
    real_findings(ct, chosen)
    patients = [case.read() for case in find_cases(ct / "validation")[::EVERY]]
    gains = (
        f"PSNR in dB that {FULL_SCAN_VIEWS} views at lower current gain over fewer views of the "
        "same dose, and in how many patients they win."
    )
    head(gains, "Dose", "Fewer views", "Electronic noise", "FBP", model_title(chosen))
    equal_doses(patients, chosen, USUAL_VIEWS, EqualDose.electronic_noise)
    equal_doses(patients, chosen, [72], 0)
