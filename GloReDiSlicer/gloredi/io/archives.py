"""A zip archive as a folder: `scan.zip/series/1.dcm` names a member, and nothing is unpacked."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO

from gloredi.errors import GloReDiError

_ENCRYPTED = 1
_LARGE_BYTES, _MOST_RATIO = 2**28, 200
"""No scan this large packs this well."""


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def on_disk(path: Path) -> Path:
    """The archive that holds `path`, or else `path` itself."""
    return next(filter(is_archive, path.parents), path) if ".zip" in str(path).lower() else path


def members(archive: Path) -> list[Path]:
    return sorted(_opened(archive)[1])


def is_file(path: Path) -> bool:
    archive = on_disk(path)
    return path.is_file() if archive == path else path in _opened(archive)[1]


def size_of(path: Path) -> int:
    return path.stat().st_size if on_disk(path) == path else _member(path)[1].file_size


@contextmanager
def open_file(path: Path) -> Iterator[IO[bytes]]:
    if (archive := on_disk(path)) == path:
        with path.open("rb") as stream:
            yield stream
        return
    opened, entry = _member(path)
    if entry.flag_bits & _ENCRYPTED:
        raise GloReDiError(f"{archive} needs a password. Unpack it first.")
    if entry.file_size > max(_LARGE_BYTES, _MOST_RATIO * entry.compress_size):
        raise GloReDiError(f"{path} claims {entry.file_size:,} bytes. If it is a scan, unpack it.")
    try:
        with opened.open(entry) as stream:
            yield stream
    except NotImplementedError as error:
        raise GloReDiError(f"{archive} has a rare kind of compression. Unpack it first.") from error
    except (zipfile.BadZipFile, zlib.error) as error:
        raise GloReDiError(f"{path} is truncated or damaged. Copy it again.") from error


@contextmanager
def closing_archives() -> Iterator[None]:
    """The last archive stays open between its members, and Windows locks a file that is open."""
    try:
        yield
    finally:
        _index.cache_clear()


def _member(path: Path) -> tuple[zipfile.ZipFile, zipfile.ZipInfo]:
    opened, entries = _opened(on_disk(path))
    if path not in entries:
        raise FileNotFoundError(2, "No such file in the archive", str(path))
    return opened, entries[path]


def _opened(archive: Path) -> tuple[zipfile.ZipFile, dict[Path, zipfile.ZipInfo]]:
    status = archive.stat()
    return _index(archive, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1)
def _index(archive: Path, *_version: int) -> tuple[zipfile.ZipFile, dict[Path, zipfile.ZipInfo]]:
    try:
        opened = zipfile.ZipFile(archive)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise GloReDiError(f"{archive} is truncated or damaged. Copy it again.") from error
    entries: dict[Path, zipfile.ZipInfo] = {}
    for place, entry in enumerate(opened.infolist()):
        # A member's name becomes a case's, and so a folder of the output, which it must not leave.
        parts = [part for part in re.split(r"[/\\:]", entry.filename) if part.strip(". ")]
        if parts and not entry.is_dir() and not any(part.startswith(".") for part in parts):
            path = archive.joinpath(*parts)
            entries[path.with_name(f"{place}-{path.name}") if path in entries else path] = entry
    return opened, entries
