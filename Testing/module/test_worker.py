"""The worker as Slicer runs it: interrupted, behind a launcher, or broken."""

import os
import signal

import pytest
import slicer

from gloredi.errors import Cancelled, GloReDiError
from host.user import add_volume, volume_names
from support.phantoms import small_ct


@pytest.fixture(autouse=True)
def no_preview(app, logic):
    """The panel is open, and would preview each volume that a test adds."""
    logic.parameters["preview"] = False


def is_running(pid):
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


@pytest.mark.parametrize("how", ["cancel", "delete", "close", "kill", "quit"])
def test_an_interrupted_run_leaves_nothing_and_the_next_one_works(app, logic, how):
    node = add_volume(small_ct(300, 256))
    job = logic.startProcess(node)
    app.waitUntil(lambda: job.share > 0)
    pid = logic.worker.pid
    {
        "cancel": job.cancel,
        "delete": lambda: slicer.mrmlScene.RemoveNode(node),
        "close": lambda: slicer.mrmlScene.Clear(0),
        "kill": lambda: os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM)),
        "quit": logic.close,
    }[how]()
    with pytest.raises(GloReDiError if how == "kill" else Cancelled):
        job.wait()
    assert job.share < 0.5
    assert volume_names() in ([], ["CT"])
    assert not app.jobFiles()
    assert is_running(pid) == (how not in ("kill", "quit"))
    assert logic.process(add_volume(small_ct(1))).gloredi


@pytest.fixture
def launcher(app, logic, tmp_path):
    """Names another Python: a launcher, as PythonSlicer is, that may hide or break packages."""
    if os.name == "nt":
        pytest.skip("the launcher is a shell script")

    python = app.python

    def use(startup=""):
        (tmp_path / "sitecustomize.py").write_text(f"import sys\n{startup}")
        path = tmp_path / "my python"
        path.write_text(
            f"#!/bin/sh\nprintf 'gr\\374\\337e\\n'\nPYTHONPATH='{tmp_path}' '{python}' \"$@\"\n"
        )
        path.chmod(0o755)
        logic.setWorkerPython(path)

    yield use
    logic.close()


def test_a_worker_behind_a_launcher_runs_and_ends(logic, launcher):
    launcher()
    assert logic.process(add_volume(small_ct(1))).gloredi
    pid = logic.worker.pid
    logic.close()
    assert not is_running(pid)


@pytest.mark.parametrize(
    ("startup", "torch", "problem"),
    [
        ("sys.modules['torch'] = None", None, "lacks these packages: torch"),
        ("", "raise OSError('DLL load failed')", "installed but does not load (OSError: DLL"),
        (
            "",
            "def from_numpy(_): raise RuntimeError('Numpy is not available')",
            "cannot work with NumPy",
        ),
    ],
)
def test_a_missing_torch_is_told_from_a_broken_one(
    logic, launcher, tmp_path, startup, torch, problem
):
    if torch:
        (tmp_path / "torch.py").write_text(torch)
    launcher(startup)
    assert problem in logic.status()["problem"]
    assert bool(logic.status()["missing"]) == (torch is None)
    with pytest.raises(GloReDiError) as refusal:
        logic.process(add_volume(small_ct(1)))
    assert problem in str(refusal.value)


def test_a_python_that_does_not_exist_is_named(logic, launcher):
    logic.setWorkerPython("/no/such/python")
    with pytest.raises(GloReDiError, match="cannot be started"):
        logic.status()
