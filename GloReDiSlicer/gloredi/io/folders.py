"""Putting several outputs into a folder together, or not at all."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.runtime.files import writing
from gloredi.settings import OVERWRITE


def check_destination(
    folder: Path, names: Iterable[str], overwrite: bool, inputs: Iterable[Path | None] = ()
) -> None:
    """Refuse, before any work is done, a place that cannot or may not be written."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise GloReDiError(f"{nearest} is not a folder that can be written to. Choose another.")
    sources = [path.resolve() for path in inputs if path is not None]
    for target in (folder / name for name in names):
        if not os.path.lexists(target):
            continue
        if any(source.is_relative_to(target.resolve()) for source in sources):
            raise GloReDiError(
                f"{target} is an input, and is never overwritten. Choose another folder."
            )
        if not overwrite:
            raise GloReDiError(
                f"{target} exists. Choose another folder, or use {OVERWRITE.mention()}."
            )


@contextmanager
def staged(folder: Path, names: Sequence[str], outdated: Sequence[str] = ()) -> Iterator[Path]:
    """A hidden folder in which to write `names`, which move into `folder` once all are whole.

    A new folder appears in one step. In an existing one the last name marks a finished set: it is
    removed first and moved last. The `outdated` names go with the old set.
    """
    folder = folder.absolute()
    is_new = not folder.exists()
    stage = folder.with_name(f".partial-{folder.name}") if is_new else folder / ".partial"
    with writing(folder):
        shutil.rmtree(stage, ignore_errors=True)  # left by a run that was killed
        stage.mkdir(parents=True)
        try:
            yield stage
            if is_new:
                stage.rename(folder)
                return
            for name in [*reversed(names), *outdated]:
                if os.path.lexists(folder / name):
                    (folder / name).rename(stage / f"old-{name}")
            for name in names:
                (stage / name).rename(folder / name)
        finally:
            shutil.rmtree(stage, ignore_errors=True)


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
