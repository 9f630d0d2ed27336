"""Calling SimpleITK: its errors, and the file names that it can open."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.io.archives import on_disk, open_file


@contextmanager
def itk_errors(message: str, fatal: tuple[bytes, ...] = ()) -> Iterator[None]:
    """Refuse with `message` if ITK raises, or prints one of the `fatal` words.

    Its libraries print straight to standard error, and some report a failure only there.
    """
    sys.stderr.flush()
    with tempfile.TemporaryFile() as printed:
        original = os.dup(2)
        os.dup2(printed.fileno(), 2)
        try:
            yield
        except RuntimeError as error:
            raise GloReDiError(message) from error
        finally:
            os.dup2(original, 2)
            os.close(original)
        printed.seek(0)
        text = printed.read().lower()
    if any(word in text for word in fatal):
        raise GloReDiError(message)


def itk_can_open(path: Path) -> bool:
    """On Windows ITK opens only ASCII paths, and anywhere a name that is not UTF-8 ends it."""
    return str(path.absolute()).isascii() and on_disk(path) == path


@contextmanager
def ascii_folder() -> Iterator[Path]:
    """A private, temporary folder. The usual one is under the user's name on Windows."""
    for parent in filter(str.isascii, _temporary_places()):
        try:
            folder = tempfile.TemporaryDirectory(prefix="gloredi-", dir=parent)
        except OSError:
            continue
        with folder as name:
            yield Path(name)
        return
    raise GloReDiError(
        "ITK needs a temporary folder whose path has only ASCII letters. Set the environment "
        "variable TMPDIR to one, such as C:\\Temp."
    )


def _temporary_places() -> Iterator[str]:
    yield tempfile.gettempdir()
    if sys.platform == "win32":
        import ctypes

        short = ctypes.create_unicode_buffer(1024)  # as C:\Users\MLLER~1
        if ctypes.windll.kernel32.GetShortPathNameW(tempfile.gettempdir(), short, len(short)):
            yield short.value
        yield os.path.expandvars(r"%SystemRoot%\Temp")
    else:
        yield "/tmp"


def stand_in(source: Path, target: Path) -> None:
    """Make `target` read as `source`: a link where the system allows one, else a copy."""
    if on_disk(source) == source:
        for link in (os.symlink, os.link):
            with suppress(OSError):
                link(os.path.realpath(source), target)
                return
    with open_file(source) as stream, target.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
