"""Arrays on their way between a client and the worker, as files in a job's own folder."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from gloredi.runtime.files import writing
from gloredi.volume import Stack, Volume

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
    others = (field.name for field in fields(stack) if field.name != "hu")
    return {"folder": str(folder), **{name: list(getattr(stack, name)) for name in others}}


def take_stack(folder: str, **others: Any) -> Stack:
    values: dict[str, Any] = {name: tuple(value) for name, value in others.items()}
    return Stack(take(folder, "input"), **values)


def put_volume(folder: Path, volume: Volume, name: str = "input") -> dict[str, Any]:
    """Returns the arguments of `take_volume`."""
    put(folder, name, volume.voxels)
    origins = None if volume.origins is None else volume.origins.tolist()
    return {
        "folder": str(folder),
        "name": name,
        "affine": volume.affine.tolist(),
        "origins": origins,
    }


def take_volume(folder: str, name: str, affine: Any, origins: Any) -> Volume:
    return Volume(take(folder, name), np.array(affine), origins and np.array(origins))
