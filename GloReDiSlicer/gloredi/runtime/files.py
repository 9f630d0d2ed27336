"""Writing files so that they appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.settings import OVERWRITE


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a forbidden folder into a refusal that names `path`."""
    try:
        yield
    except OSError as error:
        raise GloReDiError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check the free space and the permissions there."
        ) from error


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """A temporary name to write to, which replaces `path` once the block has succeeded."""
    partial = path.with_name(f".partial-{path.name}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise GloReDiError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not overwrite:
        raise GloReDiError(f"{path} exists. Choose another name, or use {OVERWRITE.mention()}.")
