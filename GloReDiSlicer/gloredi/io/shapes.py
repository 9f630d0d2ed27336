"""What every volume reader checks in a header, before it reads any voxel."""

import math
from collections.abc import Sequence
from pathlib import Path

from gloredi.errors import GloReDiError
from gloredi.volume import check_shape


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
    return f"{path} is truncated or damaged, or its data file is missing. Copy it again."
