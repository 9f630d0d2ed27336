"""What every volume reader checks in a header, before it reads any voxel."""

import math
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.io.archives import open_file
from gloredi.volume import check_shape

NO_SPACING = "The file does not give the size of its voxels, which were taken to be 1 mm."
_PIECE_BYTES = 2**14


def spatial_shape(path: Path, lengths: Sequence[int], components: int) -> tuple[int, ...]:
    """The lengths along i, j and k."""
    if components > 1:
        raise GloReDiError(
            f"{path} has {components} values in each voxel, like a colour image or a sequence. "
            "Choose a single CT volume."
        )
    if (count := math.prod(lengths[3:])) > 1:
        raise GloReDiError(f"{path} holds {count} volumes. Save the one to use on its own.")
    shape = (*lengths, 1, 1)[:3]
    check_shape(shape)
    return shape


def unreadable(path: Path) -> str:
    return f"{path} is truncated or damaged. Copy it again."


def missing_data(path: Path, data: Path) -> GloReDiError:
    return GloReDiError(f"{path} is a header, and its data file {data.name} is missing. Add it.")


def check_length(path: Path, shape: Sequence[int], needed: int, found: int) -> None:
    """Refuse data that are shorter than the header says, or longer by a slice."""
    sizes = " x ".join(map(str, shape))
    if found < needed:
        raise GloReDiError(
            f"{path} is truncated or damaged: its header claims {sizes} voxels, which take "
            f"{needed:,} bytes, and there are {max(found, 0):,}. Copy it again."
        )
    if found >= needed + needed // shape[2]:
        raise GloReDiError(
            f"{path} holds more data than the {sizes} voxels of its header, so slices would be "
            "lost or misread. Correct the header's sizes and type, or export it again."
        )


def inflated_size(path: Path, files: Iterable[Path], start: int, enough: int) -> int:
    """The bytes that gzip or zlib data unpack to, counted up to `enough` in bounded memory."""
    total = 0
    for file in files:
        with open_file(file) as stream:
            stream.seek(start)
            inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
            while total < enough and (piece := inflater.unused_data or stream.read(_PIECE_BYTES)):
                if inflater.eof:
                    if piece[0] != 0x1F:  # else a further gzip member follows
                        break
                    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
                try:
                    total += len(inflater.decompress(piece))
                except zlib.error as error:
                    raise GloReDiError(unreadable(path)) from error
    return total
