"""Opening a DICOM file, and taking values from it without tripping over malformed ones."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pydicom

from gloredi.io.archives import on_disk, open_file

_PREAMBLE_BYTES = 128


class Unusable(Exception):
    """What is wrong with a file, in words that follow its name."""

    def __init__(self, fault: str = "is truncated or damaged") -> None:
        super().__init__(fault)


@contextmanager
def quietly() -> Iterator[None]:
    """Pydicom warns of every irregular value, and quotes it, whether or not it names a person."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def read_header(file: Path) -> pydicom.Dataset | None:
    """None if the file is not DICOM. Pixels stay on disk, unless that is in an archive."""
    with open_file(file) as stream:
        start = stream.read(_PREAMBLE_BYTES + 4)
        # Older exports have no preamble, and begin with an element of group 2 or 8.
        if start[_PREAMBLE_BYTES:] != b"DICM" and start[:2] not in (b"\2\0", b"\x08\0"):
            return None
        if on_disk(file) == file:
            header = pydicom.dcmread(file, defer_size=1024, force=True)
        else:
            header = pydicom.dcmread(io.BytesIO(start + stream.read()), force=True)
    is_dicom = header.preamble is not None or "SOPClassUID" in header or "PixelData" in header
    return header if is_dicom else None


def value(dataset: Any, keyword: str) -> Any:
    """None for a tag that is absent, empty or beyond parsing."""
    try:
        found = dataset.get(keyword)
    except Exception:  # pydicom parses on first use, and raises many kinds
        return None
    return None if found is None or (hasattr(found, "__len__") and not len(found)) else found


def text(dataset: Any, keyword: str) -> str:
    found = value(dataset, keyword)
    return "" if found is None else str(found).strip()


def numbers(found: Any) -> tuple[float, ...]:
    """Empty unless all are finite numbers. Some exporters write a decimal comma."""
    if isinstance(found, bytes):
        found = found.decode(errors="replace").strip("\0 ").split("\\")
    several = found if isinstance(found, Sequence) and not isinstance(found, str) else [found]
    try:
        parsed = tuple(float(str(one).replace(",", ".")) for one in several)
    except ValueError:
        return ()
    return parsed if all(map(math.isfinite, parsed)) else ()


def number(dataset: Any, keyword: str, default: Any = None) -> Any:
    return (numbers(value(dataset, keyword)) or [default])[0]
