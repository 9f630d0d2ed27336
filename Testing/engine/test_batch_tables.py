import csv

import numpy as np
import pytest
from scipy.stats import ttest_rel

from gloredi import read_result
from support.dicom import write_series
from support.phantoms import save, small_ct


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_several_doses_and_methods_give_paired_differences_over_patients(cli, tmp_path):
    patients = {"a/1": "first", "a/2": "first", "b": "second", "c": "third"}
    for seed, (name, patient) in enumerate(patients.items()):
        write_series(tmp_path / "cases" / name, small_ct(2, 32, seed), PatientID=patient)
    out = tmp_path / "out"
    options = ["--views", "18", "--photons", "1e4", "none", "--also", "tv", "--stagger"]
    assert cli("batch", tmp_path / "cases", "-o", out, *options)[0] == 0

    rows = rows_of(out / "summary.csv")
    assert [(row["Case"], row["Patient"], row["Photons"]) for row in rows] == [
        (case, patient, photons)
        for case, patient in zip(patients, "1123", strict=True)
        for photons in ("10000.0", "none")
    ]
    assert {(row["Stagger"], row["Geometry"], row["Also"]) for row in rows} == {
        ("True", "parallel", "tv")
    }
    assert [row["Folder"] for row in rows[-2:]] == [
        "c/10000-photons-18-views",
        "c/noise-free-18-views",
    ]
    results = [read_result(out / row["Folder"]) for row in rows]
    psnr = {
        key: np.array([one.metrics[key]["wide"]["psnr_db"] for one in results]).reshape(4, 2)
        for key in ("fbp", "tv")
    }
    assert [float(row["tv PSNR (dB)"]) for row in rows] == list(psnr["tv"].ravel().round(2))

    fbp, tv = (np.vstack([one[:2].mean(0), one[2:]]) for one in psnr.values())
    listed = {
        (row["First"], row["Second"]): [float(row[k]) for k in ("Difference", "95% from", "to")]
        for row in rows_of(out / "differences.csv")
        if row["Figure"] == "PSNR (dB)" and row["of patients"] == "3"
    }
    low = "18 views, 10000 photons"
    for pair, first, second in [
        ((f"tv, {low}", f"FBP, {low}"), tv[:, 0], fbp[:, 0]),
        (("FBP, 18 views, no noise", f"FBP, {low}"), fbp[:, 1], fbp[:, 0]),
    ]:
        expected = [np.mean(first - second), *ttest_rel(first, second).confidence_interval()]
        assert listed[pair] == pytest.approx(expected, abs=1e-3)
    assert "second" not in (out / "summary.csv").read_text("utf-8")


def test_a_batch_of_one_dose_grows_by_further_ones(cli, tmp_path):
    save(small_ct(1, 32), tmp_path / "cases" / "a.nrrd")
    batch = ["batch", tmp_path / "cases", "-o", tmp_path / "out", "--model", "tv", "--views", 18]
    cli(*batch)
    assert "1 done, 1 kept" in cli(*batch, "--photons", "1e6", "1e4")[1]
    assert "1 done, 0 kept" in cli(*batch, "--photons", "1e5")[1]
    assert [row["Folder"] for row in rows_of(tmp_path / "out" / "summary.csv")] == [
        "a/10000-photons-18-views",
        "a/100000-photons-18-views",
        "a/18-views",
    ]


def test_electronic_noise_goes_to_the_doses_that_have_noise(cli, tmp_path):
    save(small_ct(1, 32), tmp_path / "in" / "a.nrrd")
    start = "batch", tmp_path / "in", "--model", "fbp", "--views", 9, "--photons", "none", 1e4
    scores = {}
    for noise in (0, 30):
        assert cli(*start, "-o", tmp_path / str(noise), "--electronic-noise", noise)[0] == 0
        for dose in ("noise-free", "10000-photons"):
            result = read_result(tmp_path / str(noise) / "a" / f"{dose}-9-views")
            scores[dose, noise] = result.metrics["fbp"]["wide"]["psnr_db"]
    assert scores["noise-free", 30] == scores["noise-free", 0]
    assert scores["10000-photons", 30] < scores["10000-photons", 0] - 1
