"""One writer for each output. The system ends a lock with its process, however that dies."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.runtime.files import real_path, writing

_held: set[tuple[int, Path]] = set()


class Busy(GloReDiError):
    """Another run is writing the same output."""


def beside_folder(path: Path) -> Path:
    """Stands for `path` in the folder above, for as long as its own folder does not exist."""
    return path.parent.parent / f"{path.parent.name}.{path.name}"


def lock_files(path: Path) -> list[Path]:
    """In the folder of `path`, and beside that."""
    return [one.with_name(f".{one.name}.lock") for one in (path, beside_folder(path))]


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Refuses at once if another process or thread has `path`. The one that has it may ask again.

    The folder of `path` is not made, so that it can still appear whole in one step.
    """
    real = real_path(path.parent) / path.name
    key = threading.get_ident(), real
    if key in _held:
        yield
        return
    inside, beside = lock_files(real)
    with ExitStack() as locks:
        with writing(path):
            if is_new := not real.parent.exists():
                locks.enter_context(_passing_folder(beside.parent))
                locks.enter_context(_locked(beside, path))
            if real.parent.exists():  # a run with other outputs may make it at any moment
                locks.enter_context(_locked(inside, path))
                if not is_new and beside.exists():
                    locks.enter_context(_locked(beside, path))
        _held.add(key)
        locks.callback(_held.remove, key)
        yield


@contextmanager
def _passing_folder(folder: Path) -> Iterator[None]:
    """Makes `folder`, and takes back what it made if that stays empty."""
    missing = [one for one in (folder, *folder.parents) if not one.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for one in missing:
            with suppress(OSError):
                one.rmdir()


@contextmanager
def _locked(file: Path, output: Path) -> Iterator[None]:
    busy = f"Another run is writing {output}. Wait for it to end, or choose another output."
    with ExitStack() as stack:
        try:
            import filelock
        except ImportError:  # Slicer's own Python, when torch is in another one
            try:
                file.touch(exist_ok=False)
            except FileExistsError:
                raise Busy(f"{busy} If none is, delete {file}.") from None
        else:
            lock = filelock.FileLock(file, timeout=0, mode=0o666)
            try:
                stack.enter_context(lock)
            except filelock.Timeout:
                raise Busy(busy) from None
        try:
            yield
        finally:
            with suppress(OSError):  # on Windows, filelock removes it
                file.unlink()
