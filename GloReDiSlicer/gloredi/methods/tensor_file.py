"""Versioned safetensors files that describe themselves. Nothing is ever unpickled."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from torch import Tensor

from gloredi.errors import GloReDiError
from gloredi.methods.catalogue import OWN_NETWORK
from gloredi.methods.migrations import upgraded
from gloredi.runtime.arrays import to_array, to_tensor
from gloredi.runtime.files import atomic_file

FORMAT_VERSION = 2


def _checksum(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> int:
    value = zlib.crc32(json.dumps(description, sort_keys=True).encode())
    for name in sorted(arrays):
        value = zlib.crc32(arrays[name].data, value)
    return value


def write_tensors(
    path: Path, kind: str, description: dict[str, Any], tensors: dict[str, Tensor]
) -> None:
    arrays = {name: to_array(tensor) for name, tensor in tensors.items()}
    header = {"kind": kind, "format_version": FORMAT_VERSION, **description}
    header["checksum"] = _checksum(header, arrays)
    with atomic_file(path) as partial:
        partial.write_bytes(save(arrays, {"gloredi": json.dumps(header)}))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The description and tensors of a file of this `kind`, in the present format."""
    hint = f" {OWN_NETWORK}" * (kind == "model")
    try:
        # Read as "pt", tensors keep the file mapped, and Windows then refuses to replace it.
        with safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {}).get("gloredi", "{}"))
            if not isinstance(header, dict) or header.get("kind") != kind:
                raise GloReDiError(f"{path} is not a GloReDi {kind} file.{hint}")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, TypeError, ValueError) as error:
        raise GloReDiError(
            f"{path} is damaged, or is not a GloReDi {kind} file: {error}.{hint}"
        ) from error
    checksum = header.pop("checksum", None)
    if isinstance(found := header.get("format_version"), int) and found > FORMAT_VERSION:
        raise GloReDiError(
            f"{path} has format version {found}, and this GloReDi reads up to "
            f"{FORMAT_VERSION}. Update GloReDi."
        )
    if checksum != _checksum(header, arrays):
        raise GloReDiError(f"{path} is damaged: its checksum is wrong. Copy it again.")
    tensors = {name: to_tensor(array) for name, array in arrays.items()}
    return upgraded({**header, "checksum": checksum}, tensors)
