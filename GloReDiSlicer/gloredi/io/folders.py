"""Putting several outputs into a folder together, or not at all."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.runtime.files import (
    files_in,
    flush_to_disk,
    partial_name,
    partials_of,
    real_path,
    writing,
)
from gloredi.runtime.locks import beside_folder, lock_files, sole_writer
from gloredi.settings import OVERWRITE

_PLAN, _OLD = ".swap.json", ".old"
"""In a stage, during a swap: the names that move in, and what they replace."""


def check_destination(
    folder: Path, names: Iterable[str], overwrite: bool, inputs: Iterable[Path | None] = ()
) -> None:
    """Refuse, before any work is done, a place that cannot or may not be written."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise GloReDiError(f"{nearest} is not a folder that can be written to. Choose another.")
    sources = [real_path(path) for path in inputs if path is not None]
    for target in (folder / name for name in names):
        if not os.path.lexists(target):
            continue
        if any(source.is_relative_to(real_path(target)) for source in sources):
            raise GloReDiError(
                f"{target} is an input, and is never overwritten. Choose another folder."
            )
        if not overwrite:
            raise GloReDiError(
                f"{target} exists. Choose another folder, or use {OVERWRITE.mention()}."
            )


@contextmanager
def claimed(
    folder: Path, names: Sequence[str], overwrite: bool, inputs: Iterable[Path | None] = ()
) -> Iterator[None]:
    """Holds a set of outputs for this run, from before its work until they are written.

    A set is known by its last name, so that different sets can share a folder. What a killed run
    left of it is tidied up first.
    """
    check_destination(folder, [], overwrite)
    with sole_writer(folder / names[-1]):
        with writing(folder):
            for stage in _stages(folder.resolve() / names[-1]):
                discard_stage(stage)
        check_destination(folder, names, overwrite, inputs)
        yield


@contextmanager
def staged(folder: Path, names: Sequence[str], outdated: Sequence[str] = ()) -> Iterator[Path]:
    """A hidden folder in which to write `names`, which move into `folder` once all are whole.

    A new folder appears in one step. In an existing one, the `outdated` names go with the old set.
    """
    with claimed(folder, names, overwrite=True), writing(folder):
        folder = folder.resolve()
        last = folder / names[-1]
        stage = partial_name(last if folder.exists() else beside_folder(last))
        try:
            stage.mkdir()
            yield stage
            if stage.parent != folder:
                with suppress(OSError):  # another set may have made the folder since
                    if not folder.exists():
                        stage.rename(folder)
                        return
                folder.mkdir(exist_ok=True)
                stage = stage.rename(partial_name(last))
            swap_in(stage, names, outdated)
        finally:
            discard_stage(stage)


def swap_in(stage: Path, names: Sequence[str], outdated: Sequence[str] = ()) -> None:
    """Moves `names` up from `stage` into the folder that holds it. `undo_swap` follows a failure.

    The last name marks a finished set: it leaves first and arrives last. Old and new files are
    never there together.
    """
    folder = stage.parent
    old = [n for n in dict.fromkeys([*reversed(names), *outdated]) if os.path.lexists(folder / n)]
    if old:  # or a power cut could take both sets
        for file in files_in(stage):
            flush_to_disk(file)
    write_json(stage / _PLAN, list(names))
    (stage / _OLD).mkdir()
    for name in old:
        (folder / name).rename(stage / _OLD / name)
    for name in names:
        (stage / name).rename(folder / name)


def undo_swap(stage: Path) -> None:
    """Puts both sets back if their swap was cut short. It may itself be cut short and run again."""
    folder, old = stage.parent, stage / _OLD
    if old.is_dir() and (stage / _PLAN).exists():
        names = json.loads((stage / _PLAN).read_bytes())
        if (stage / names[-1]).exists():
            for name in names:
                if not (stage / name).exists() and (folder / name).exists():
                    (folder / name).rename(stage / name)
            for path in sorted(old.iterdir(), key=lambda path: path.name == names[-1]):
                path.rename(folder / path.name)
        (stage / _PLAN).unlink()
    shutil.rmtree(old, ignore_errors=True)


def discard_stage(stage: Path) -> None:
    undo_swap(stage)
    shutil.rmtree(stage, ignore_errors=True)
    if stage.is_file():  # of a set that is one file
        stage.unlink()


def tidy(folder: Path, last_name: str) -> None:
    """Clears away what a killed run has left of a set, if anything."""
    last = folder / last_name
    if _stages(last) or any(file.exists() for file in lock_files(last)):
        with claimed(folder, [last_name], overwrite=True):
            pass


def restore(folder: Path, last_name: str) -> None:
    """For readers: brings back a set whose replacement was killed in mid swap."""
    last = folder / last_name
    if not os.path.exists(last) and any((stage / _OLD).exists() for stage in partials_of(last)):
        tidy(folder, last_name)


def _stages(last: Path) -> list[Path]:
    return [*partials_of(last), *partials_of(beside_folder(last))]


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
