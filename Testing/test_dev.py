"""dev.py, with pip and pytest left out."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

_spec = importlib.util.spec_from_file_location("dev", Path(__file__).parents[1] / "dev.py")
_spec.loader.exec_module(dev := importlib.util.module_from_spec(_spec))


@pytest.fixture
def started(monkeypatch):
    """Runs `dev.py test`, and returns its status and pytest's arguments in each environment."""
    monkeypatch.setattr(dev.os, "environ", dict(dev.os.environ))
    monkeypatch.setattr(dev, "OWN_PYTHON", "3.14")
    monkeypatch.setattr(dev.Environment, "set_up", lambda *_: None)

    def start(*arguments, statuses=(0, 0)):
        calls = []

        def run(environment, *command):
            calls.append((environment.folder.name, environment.version, command))
            return statuses[len(calls) - 1]

        monkeypatch.setattr(dev.Environment, "run", run)
        with pytest.raises(SystemExit) as end:
            dev.main("test", *arguments)
        return end.value.code, calls

    return start


@pytest.mark.parametrize("arguments", [(), ("Testing/",), ("--deselect", "Testing/module/a.py")])
def test_what_one_environment_leaves_out_runs_in_the_other(started, arguments):
    _, (slicer, usual) = started(*arguments)
    assert (usual[:2], slicer[:2]) == ((".venv", "3.14"), (".venv-slicer", "3.12"))
    ignored = [one.partition("=")[2] for one in usual[2] if one.startswith("--ignore=")]
    assert ignored == [one for one in slicer[2] if one.startswith(str(dev.TESTING))]
    assert all(Path(one).is_dir() for one in ignored)


@pytest.mark.parametrize(
    ("arguments", "folder"),
    [
        (["Testing/engine/test_volume.py", "-x"], ".venv"),
        (["Testing/module/test_panel.py::test_a"], ".venv-slicer"),
        (["--torch", "2.2.2", "Testing/engine"], ".venv-torch-2.2.2"),
    ],
)
def test_named_tests_need_only_their_own_environment(started, arguments, folder):
    assert [call[0] for call in started(*arguments)[1]] == [folder]


@pytest.mark.parametrize(
    ("arguments", "statuses", "status"),
    [
        ((), (1, 0), 1),
        ((), (0, 1), 1),
        ((), (0, 5), 5),
        (("-k", "panel"), (5, 0), 0),
        (("-k", "panel"), (5, 1), 1),
        (("-k", "nothing"), (5, 5), 5),
    ],
)
def test_either_part_can_fail_the_run(started, arguments, statuses, status):
    assert started(*arguments, statuses=statuses)[0] == status


def test_a_missing_python_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(dev, "OWN_PYTHON", "3.14")
    with pytest.raises(SystemExit, match="Python 3.12, which was not found"):
        dev.find_python("3.12")


@pytest.mark.parametrize("version", [dev.OWN_PYTHON, "3.99"])
def test_only_an_environment_of_another_python_is_made_anew(monkeypatch, tmp_path, version):
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", tmp_path])
    (tmp_path / "installed").write_bytes((dev.ROOT / "pyproject.toml").read_bytes())
    commands = []
    monkeypatch.setattr(dev, "find_python", lambda version: f"python{version}")
    monkeypatch.setattr(dev.subprocess, "call", commands.append)
    dev.Environment(tmp_path, version).set_up("")
    anew = ["python3.99", "-m", "venv", "--clear", tmp_path]
    assert commands == [anew] * (version == "3.99")
