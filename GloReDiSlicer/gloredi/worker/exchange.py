"""Arrays on their way between a client and the worker, as files in a job's own folder."""

from pathlib import Path
from typing import Any

import numpy as np

from gloredi.runtime.files import writing
from gloredi.volume import Stack

PICTURE = "picture.png"


def put(folder: str | Path, name: str, slices: np.ndarray) -> None:
    """Slice by slice, since NumPy saves a flipped view one element at a time."""
    path = Path(folder, f"{name}.npy")
    header = {"descr": slices.dtype.str, "fortran_order": False, "shape": slices.shape}
    with writing(path), path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for one in slices:
            file.write(np.ascontiguousarray(one).data)


def take(folder: str | Path, name: str) -> np.ndarray:
    return np.load(Path(folder, f"{name}.npy"))


def put_stack(folder: Path, stack: Stack) -> dict[str, Any]:
    """Returns the arguments of `take_stack`."""
    put(folder, "input", stack.hu)
    return {"folder": str(folder), "spacing_mm": stack.spacing_mm, "numbers": list(stack.numbers)}


def take_stack(folder: str, spacing_mm: list[float], numbers: list[int]) -> Stack:
    return Stack(take(folder, "input"), (spacing_mm[0], spacing_mm[1]), numbers)
