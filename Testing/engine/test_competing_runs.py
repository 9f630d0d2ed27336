import json
import os
from contextlib import contextmanager
from threading import Event, Thread

import numpy as np
import pytest

from gloredi.io.folders import claimed, restore
from gloredi.io.results import changed_file, read_result
from support.phantoms import save, small_ct
from support.processes import python, two_ranks

SCANS = {"a": small_ct(1, 32), "b": small_ct(2, 32, seed=1)}


@pytest.fixture
def cases(tmp_path):
    for name, volume in SCANS.items():
        save(volume, tmp_path / "cases" / f"{name}.nrrd")
    return tmp_path / "cases"


def patient_in(folder):
    result = read_result(folder)
    assert changed_file(folder, result.report) is None
    shown = {path.name for path in folder.glob("[!.]*") if path.name.startswith(("fbp", "ref"))}
    assert shown <= set(result.report["files"].values())
    (name,) = (n for n in SCANS if np.array_equal(SCANS[n].voxels, result.reference.voxels))
    return name


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks the commands")
def test_runs_that_compete_and_are_killed_leave_whole_results(cli, root, cases, tmp_path):
    seed, rounds = os.environ.get("GLOREDI_KILLS", "0 5").split()
    done = python(root / "Testing" / "support" / "competing.py", tmp_path, seed, rounds)
    assert done.returncode == 0, done.stderr
    # NumPy's notice about torch 2.2 quotes a stack too, with no line break here.
    assert "Traceback (most recent call last):\n" not in done.stderr
    history = json.loads(done.stdout.splitlines()[-1])
    assert -9 in {status for statuses in history for status in statuses.values()}
    for number, statuses in enumerate(history):
        out = tmp_path / f"round-{number}"
        assert set(statuses.values()) <= {0, 2, -9}
        ran = [name for name in SCANS if statuses[name] != 2]
        patient = patient_in(out)
        if any(statuses[name] == 0 for name in ran):
            assert patient in ran
        assert [patient_in(out / name / "18-views") for name in SCANS] == list(SCANS)
        restore(out, "sweep.json")
        assert json.loads((out / "sweep.json").read_text())["table"]
        assert (out / "sweep.png").read_bytes().endswith(b"IEND\xaeB`\x82")
    assert done.stderr.count("gloredi: ") == done.stderr.count("Another run is writing")

    for command, source in (
        ("run", cases / "a.nrrd"),
        ("sweep", cases / "a.nrrd"),
        ("batch", cases),
    ):
        assert (
            cli(command, source, "-o", out, "--model", "tv", "--views", 18, "--overwrite")[0] == 0
        )
    assert list(out.rglob(".*")) == []


@contextmanager
def written_by_another(path):
    has_it, release = Event(), Event()

    def hold():
        with claimed(path.parent, [path.name], overwrite=True):
            has_it.set()
            release.wait()

    (thread := Thread(target=hold)).start()
    try:
        assert has_it.wait(60)
        yield
    finally:
        release.set()
        thread.join()


@pytest.mark.parametrize(
    ("command", "held"),
    [
        ("run cases/a.nrrd -o out", "out/report.json"),
        ("sweep cases/a.nrrd -o out", "out/sweep.json"),
        ("batch cases -o out", "out/summary.csv"),
        ("train cases -o out/m.safetensors --steps 1", "out/m.safetensors"),
        ("prepare cases -o out/s.npz", "out/s.npz"),
    ],
)
def test_a_second_run_is_refused_before_it_computes(refused, cases, monkeypatch, command, held):
    monkeypatch.chdir(cases.parent)
    monkeypatch.setattr("gloredi.pipeline.engine.Engine.__init__", None)
    monkeypatch.setattr("gloredi.io.cases.Case.read", None)
    with written_by_another(cases.parent / held):
        assert "Another run is writing" in refused(*command.split(), "--overwrite")
    assert os.listdir() == ["cases"]


def test_all_ranks_are_refused_together(cases, tmp_path):
    with written_by_another(tmp_path / "out" / "summary.csv"):
        done = two_ranks("batch", cases, "-o", tmp_path / "out")
    assert done.returncode != 0
    assert "gloredi: Another run is writing" in done.stderr
    assert not (tmp_path / "out").exists()
