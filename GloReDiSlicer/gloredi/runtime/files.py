"""Writing files so that they appear whole or not at all."""

import glob
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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


def user_path(given: str | os.PathLike[str]) -> Path:
    """With ~ expanded. Unlike `Path.expanduser`, this leaves a name such as ~scan.nrrd alone."""
    return Path(os.path.expanduser(given))


def real_path(path: str | Path) -> Path:
    """Unlike `Path.resolve`, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def partial_name(path: Path) -> Path:
    """A hidden name beside `path`, which no other writer shares."""
    return path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")


def partials_of(path: Path) -> list[Path]:
    """What writers of `path` have left under a `partial_name`."""
    return list(path.parent.glob(f".partial-{'?' * 8}-{glob.escape(path.name)}"))


def flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def files_in(path: Path) -> list[Path]:
    """A file itself, or those of a folder in name order, but for hidden ones."""
    found = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    return [one for one in found if not one.is_dir()]


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """A temporary name to write to, which replaces `path` once the block has succeeded."""
    partial = partial_name(path)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        for left in partials_of(path):  # by a run that was killed
            with suppress(OSError):
                left.unlink()
        try:
            yield partial
            flush_to_disk(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise GloReDiError(f"{path} is a folder. Give the name of a file to write.")
    if os.path.lexists(path) and not overwrite:
        raise GloReDiError(f"{path} exists. Choose another name, or use {OVERWRITE.mention()}.")
