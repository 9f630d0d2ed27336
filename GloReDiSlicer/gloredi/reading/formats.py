"""What the files of a reading have in common: their kind and version, and chance that repeats."""

import hashlib
import json
from pathlib import Path
from typing import Any, TypedDict

from gloredi.errors import GloReDiError

FORMAT_VERSION = 1
type Json = dict[str, Any]


class Heading(TypedDict):
    """How each file begins."""

    format: str
    format_version: int
    study: str
    """A random name, which ties the files of one study together."""


def heading(kind: str, study: str) -> Heading:
    return {"format": f"reading {kind}", "format_version": FORMAT_VERSION, "study": study}


def parsed(content: bytes, kind: str, path: Path) -> Json:
    """Refuses anything but that kind of file, in a version that this release knows."""
    try:
        found = json.loads(content)
        is_ours, is_newer = (
            found["format"] == f"reading {kind}" and "study" in found,
            found["format_version"] > FORMAT_VERSION,
        )
    except (ValueError, TypeError, KeyError):
        is_ours = is_newer = False
    if not is_ours:
        raise GloReDiError(
            f"{path} is damaged, or is not the {kind} file of a blinded reading. Check that it is "
            "the right file, or copy it again."
        )
    if is_newer:
        raise GloReDiError(f"{path} was written by a newer GloReDi. Update yours to open it.")
    return found


def content_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise GloReDiError(
            f"Cannot read {path}: {error.strerror}. Check the name and the permissions."
        ) from error


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def chance(*parts: object) -> float:
    """A number from 0 to 1 that only `parts` decide, on any computer and with any NumPy."""
    return int(digest(*parts)[:13], 16) / 16**13
