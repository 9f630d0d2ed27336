import csv

import pytest

from support.dicom import write_series
from support.phantoms import save, small_ct
from support.processes import patched, two_ranks


def summary(folder):
    with (folder / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return [(row["Case"], int(row["Views"]), row["Status"]) for row in csv.DictReader(file)]


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("report.json")}


@pytest.fixture
def cases(tmp_path):
    save(small_ct(1), tmp_path / "cases" / "=1+1.nrrd")
    save(small_ct(2), tmp_path / "cases" / "site" / "b.nii.gz")
    write_series(tmp_path / "cases" / "site" / "c", small_ct(2))
    return tmp_path / "cases"


def test_a_bad_case_is_recorded_and_the_rest_go_on(cli, cases, tmp_path):
    (cases / "a.nrrd").write_text("not an image")
    status, _, errors = cli("batch", cases, "-o", tmp_path / "out", "--views", 18, 36)
    assert status == 1
    assert "truncated or damaged" in errors
    expected = {"'=1+1": "done", "a": "failed", "site/b": "done", "site/c": "done"}
    assert sorted(summary(tmp_path / "out")) == [
        (c, v, s) for c, s in expected.items() for v in (18, 36)
    ]
    assert str(tmp_path) not in (tmp_path / "out" / "summary.csv").read_text(encoding="utf-8")
    assert (tmp_path / "out" / "site" / "c" / "36-views" / "gloredi.nrrd").is_file()


def test_the_model_is_loaded_once(cli, cases, tmp_path):
    from gloredi.methods.loading import _placed_model

    _placed_model.cache_clear()
    cli("batch", cases, "-o", tmp_path / "out", "--views", 18, 36)
    assert _placed_model.cache_info().misses == 1


KILL_IN_SECOND_CASE = """
import os, gloredi.io.results as picture
save, calls = picture.comparison_png, []
picture.comparison_png = lambda *a: os._exit(9) if calls else calls.append(1) or save(*a)
"""


def test_a_killed_batch_resumes_and_notices_changes(cli, refused, cases):
    out = cases / "results"
    assert patched(KILL_IN_SECOND_CASE, "batch", cases, "-o", out).returncode == 9
    finished = stamps(out)
    assert len(finished) == 1
    assert "2 done, 1 kept, 0 failed" in cli("batch", cases, "-o", out)[1]
    assert finished.items() <= stamps(out).items()
    assert not list(out.rglob(".*"))

    assert "photons 1000000.0, not 10000.0" in refused(
        "batch", cases, "-o", out, "--photons", "1e4"
    )
    assert "another model" in refused("batch", cases, "-o", out, "--model", "tv")
    save(small_ct(1, seed=1), cases / "=1+1.nrrd")
    assert "other input files" in refused("batch", cases, "-o", out)
    assert "1 done, 2 kept" in cli("batch", cases, "-o", out, "--overwrite")[1]
    cli("batch", cases, "-o", out, "--views", 18)
    assert len(summary(out)) == 6


def test_a_foreign_summary_and_the_scans_themselves_are_safe(refused, cases, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "summary.csv").write_text("my own table")
    assert "exists" in refused("batch", cases, "-o", tmp_path / "out")
    assert "inside the output" in refused("batch", cases, "-o", cases, "--overwrite")


def test_two_ranks_share_the_cases(cases, tmp_path):
    done = two_ranks("batch", cases, "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("3 done, 0 kept, 0 failed") == 1
    assert [status for *_, status in summary(tmp_path / "out")] == ["done"] * 3


def test_odd_cases_are_recorded_and_a_scattered_series_is_one(cli, tmp_path):
    cases = tmp_path / "cases"
    write_series(cases / "mr", small_ct(2), Modality="MR")
    write_series(cases / "report", small_ct(1), Modality="SR")
    write_series(cases / "unplaced", small_ct(2), [(0, 0), (0, 1)])
    for number, file in enumerate(write_series(cases / "spread" / "0", small_ct(4))):
        (cases / "spread" / str(number % 2)).mkdir(exist_ok=True)
        file.rename(cases / "spread" / str(number % 2) / file.name)
    (cases / "link.nrrd").symlink_to("gone")
    assert cli("batch", cases, "-o", tmp_path / "out")[0] == 1
    statuses = {case: status for case, _, status in summary(tmp_path / "out")}
    assert statuses == {"link": "failed", "mr": "failed", "spread": "done", "unplaced": "failed"}


def test_the_summary_never_mixes_settings(cli, refused, cases, tmp_path):
    out = tmp_path / "out"
    cli("batch", cases, "-o", out, "--views", 18)
    assert "18-views was made with seed 0" in refused("batch", cases, "-o", out, "--seed", 3)
    (out / "site" / "b" / "18-views" / "report.json").write_text("{")
    assert cli("batch", cases, "-o", out, "--seed", 3, "--overwrite")[0] == 0
    assert {views for _, views, _ in summary(out)} == {72}
