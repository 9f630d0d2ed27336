"""A folder holds one whole set of outputs, wherever its writer fails or dies."""

import errno
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from gloredi.errors import GloReDiError
from gloredi.io.folders import claimed, restore, staged, tidy
from gloredi.runtime.files import atomic_file
from gloredi.runtime.locks import Busy

OLD = {"a": "old", "series/1": "old", "gone": "old", "report": "old"}
NEW = {"a": "new", "series/2": "new", "added": "new", "report": "new"}
MINE = {"notes": "mine"}


def write(folder, files):
    names = list(dict.fromkeys(name.split("/")[0] for name in files))
    with staged(folder, names, outdated=["gone"] * ("report" in files)) as stage:
        for name, text in files.items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_text(text)


def content(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def before_each_change(patch, hook):
    def hooked(original):
        return lambda *arguments, **options: (hook(), original(*arguments, **options))[1]

    for owner, names in ((Path, ["rename", "write_text"]), (os, ["unlink", "rmdir"])):
        for name in names:
            patch.setattr(owner, name, hooked(getattr(owner, name)))


def states_during(action, root, copies):
    """Copies of `root` as a kill at each step would leave it."""
    states = []
    with pytest.MonkeyPatch.context() as patch:
        before_each_change(
            patch, lambda: states.append(shutil.copytree(root, copies / str(len(states))))
        )
        action()
    return states


@pytest.fixture
def out(tmp_path):
    write(tmp_path / "root" / "out", OLD)
    (tmp_path / "root" / "out" / "notes").write_text("mine")
    return tmp_path / "root" / "out"


def test_a_kill_at_any_step_of_a_replacement_or_of_its_recovery_loses_nothing(out, tmp_path):
    states = states_during(lambda: write(out, NEW), out, tmp_path / "killed")
    halfway = [state for state in states if not (state / "report").exists()]
    assert len(halfway) >= 7
    last = shutil.copytree(halfway[-1], tmp_path / "last")
    states += states_during(lambda: restore(last, "report"), last, tmp_path / "killed again")
    for state in states:
        shown = {name: text for name, text in content(state).items() if name[0] != "."}
        assert not {"old", "new"} <= set(shown.values())
        assert "report" not in shown or shown in (OLD | MINE, NEW | MINE)
        tidy(state, "report")
        assert content(state) in (OLD | MINE, NEW | MINE)


def test_a_new_folder_appears_whole_and_its_litter_goes(tmp_path):
    (root := tmp_path / "root").mkdir()
    for state in states_during(lambda: write(root / "out", NEW), root, tmp_path / "killed"):
        assert not (state / "out").exists() or content(state / "out") == NEW
        write(state / "out", NEW)
        assert os.listdir(state) == ["out"]


@pytest.mark.parametrize("lasting", [False, True])
@pytest.mark.parametrize("fault", [OSError(errno.EIO, "Input/output error"), KeyboardInterrupt()])
def test_a_failure_at_any_step_keeps_the_old_set(out, fault, lasting):
    for failing in count():
        steps = count()

        def fail(failing=failing, steps=steps):
            if (step := next(steps)) == failing or (lasting and step > failing):
                raise fault

        with pytest.MonkeyPatch.context() as patch:
            before_each_change(patch, fail)
            with pytest.raises((GloReDiError, KeyboardInterrupt)):
                write(out, NEW)
        if lasting:
            tidy(out, "report")
        if (out / "report").read_text() == "new":  # only the tidying up failed
            break
        assert content(out) == OLD | MINE
    assert failing >= 12


def in_another_thread(action, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(action, *arguments).result()


@pytest.mark.parametrize("has_filelock", [True, False])
def test_a_claim_shuts_out_its_own_set_only(tmp_path, monkeypatch, has_filelock):
    if not has_filelock:
        monkeypatch.setitem(sys.modules, "filelock", None)
    out, alias = tmp_path / "new" / "out", tmp_path / "new" / ".." / "new" / "out"
    with claimed(out, ["report"], overwrite=False):
        with pytest.raises(Busy, match="Another run is writing"):
            in_another_thread(write, alias, OLD)
        assert not out.exists()
        with staged(out, ["report"]) as stage:
            (stage / "report").write_text("new")
            in_another_thread(write, out, {"sweep": "other"})
            with pytest.raises(Busy):  # though the folder has appeared since the claim
                in_another_thread(write, out, OLD)
    assert content(tmp_path) == {"new/out/report": "new", "new/out/sweep": "other"}


def test_a_claim_that_writes_nothing_leaves_nothing(tmp_path):
    with claimed(tmp_path / "a" / "b" / "c", ["report"], overwrite=False):
        assert (tmp_path / "a").exists()
    assert os.listdir(tmp_path) == []


def test_two_writers_of_one_file_never_mix(tmp_path):
    with (
        pytest.raises(GloReDiError, match="Cannot write"),
        atomic_file(tmp_path / "file") as first,
    ):
        first.write_text("first")
        with atomic_file(tmp_path / "file") as second:
            second.write_text("second")
    assert content(tmp_path) == {"file": "second"}
