import csv
import json
import shutil
from dataclasses import replace

import pytest
from scipy import stats

from gloredi import Settings, process, run_study
from gloredi.methods.catalogue import model_path
from support.phantoms import save, save_patients, small_ct


def test_each_patient_has_rows_and_the_differences_are_over_patients(cli, tmp_path):
    folder = save_patients(tmp_path / "scans", 3, 1)
    save(small_ct(2, seed=4), folder / "patient0" / "later.nrrd")
    how = "--views", 18, 36, "--photons", 1e6, 5e5, "--own-photons", 1e6
    said = cli("evaluate", folder, "-o", tmp_path / "e", *how)[1]
    assert said.startswith("Scans: 4. Slices: 5. Patients: 3.")
    text = (tmp_path / "e" / "evaluate.json").read_text()
    record = json.loads(text)
    assert "patient0" not in text

    def scores(views, photons):
        return [
            row["metrics"]["wide"]["psnr_db"]
            for row in record["patients"]
            if (row["model"], row["settings"]["views"]) == ("FBP", views)
            if row["settings"]["photons"] == photons
        ]

    first = {"method": "FBP", "views": 36, "photons": 5e5}
    second = {"method": "FBP", "views": 18, "photons": 1e6}
    (row,) = (r for r in record["differences"] if (r["first"], r["second"]) == (first, second))
    expected = stats.ttest_rel(scores(36, 5e5), scores(18, 1e6)).confidence_interval()
    assert row["metrics"]["wide"]["psnr_db"]["interval"] == pytest.approx(list(expected))
    assert "FBP, 36 views, 500000 photons" in said
    with (tmp_path / "e" / "evaluate-patients.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 3 * 2 * 2 * 2
    wanted = {"Scans": "patient0/ct; patient0/later", "Dose (%)": "2.5", "geometry": "parallel"}
    assert wanted.items() <= rows[0].items()


def test_empty_slices_count_nowhere_and_staggering_works(tmp_path):
    def record(name, volume):
        folder = save(volume, tmp_path / name / "ct.nrrd").parent
        return run_study("evaluate", folder, views=18, model="fbp", stagger=True).record

    voxels = small_ct(3).voxels
    voxels[2] = -1000
    padded, plain = record("a", replace(small_ct(), voxels=voxels)), record("b", small_ct(2))
    assert padded["slices"] == 2
    assert padded["table"] == plain["table"]
    assert padded["patients"][0]["metrics"]["wide"] == pytest.approx(
        plain["patients"][0]["metrics"]["wide"]
    )


def test_one_table_holds_several_models_and_agrees_with_run(cli, tmp_path):
    ct = save(small_ct(), tmp_path / "scans" / "ct.nrrd")
    mine = shutil.copy(model_path("gloredi-dc"), tmp_path / "mine.safetensors")
    how = (
        "--views",
        18,
        36,
        "--model",
        "fbp",
        "gloredi-dc",
        "tv",
        mine,
        "--json",
        tmp_path / "e.json",
    )
    lines = cli("evaluate", ct.parent, *how)[1].splitlines()
    assert [line.split()[0] for line in lines[2:]] == ["FBP", "gloredi-dc", "tv", "mine"] * 2
    record = json.loads((tmp_path / "e.json").read_text())
    rows = {(row["model"], row["views"]): row["metrics"] for row in record["rows"]}
    assert rows["mine", 18] == rows["gloredi-dc", 18]
    assert rows["FBP", 36] == process(small_ct(), Settings(views=36, model="fbp")).metrics["fbp"]
