"""The files under a folder, inside a zip archive, or on a disc."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.io.archives import is_archive, is_file, members
from gloredi.runtime.files import real_path

_PACKED = (".zip", ".7z", ".rar", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".iso")
_OTHER_IMAGES = (
    ".mnc",
    ".mgz",
    ".mgh",
    ".gipl",
    ".vti",
    ".vtk",
    ".tif",
    ".tiff",
    ".mrb",
    ".nrrd.gz",
)


def check_exists(path: Path) -> None:
    if os.path.islink(path) and not os.path.exists(path):
        raise GloReDiError(f"{path} is a link that leads nowhere, or in a loop. Mend or remove it.")
    if not os.path.exists(path) and not is_file(path):
        raise GloReDiError(f"{path} does not exist.")


def why_not_opened(file: Path) -> str | None:
    """What to do with a file that may well hold a scan, but that no reader takes."""
    name = file.name.lower()
    if is_archive(file):
        return "is truncated or damaged. Copy it again."
    if name.endswith((*_PACKED, ".dcm.gz")):
        return "is packed in a way that is not read. Unpack it first."
    if name.endswith(_OTHER_IMAGES):
        return "is in a format that is not read. Load it in Slicer, and save it as NRRD."
    return None


def folders_under(
    root: Path, skip: Path | None = None, closed: list[Path] | None = None
) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files, in name order, without hidden ones or anything under `skip`.

    Zip archives count as folders, and a file stands for itself. A folder that cannot be read is
    refused, or added to `closed` if that is given.
    """

    def cannot_read(error: OSError) -> None:
        if closed is None:
            raise GloReDiError(f"Cannot read the folder {error.filename}: {error.strerror}.")
        closed.append(Path(error.filename))

    if not root.is_dir():
        yield from _with_archives(root.parent, [root])
        return
    # A link to a folder above the root is a loop too, and would bring in the root's neighbours.
    visited = {*real_path(root).parents, *([real_path(skip)] if skip else [])}
    for parent, folders, names in os.walk(root, onerror=cannot_read, followlinks=True):
        if (real := real_path(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files = [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        files = [file for file in files if os.path.isfile(file) or not os.path.exists(file)]
        yield from _with_archives(Path(parent), files)


def _with_archives(folder: Path, files: list[Path]) -> Iterator[tuple[Path, list[Path]]]:
    """An archive that cannot be opened stays a file."""
    by_folder: dict[Path, list[Path]] = defaultdict(list, {folder: []})
    for file in files:
        try:
            inside = members(file) if is_archive(file) else [file]
        except (GloReDiError, OSError):
            inside = [file]
        for one in inside:
            by_folder[folder if one is file else one.parent].append(one)
    yield from by_folder.items()
