"""Versioned safetensors files that describe themselves. Nothing is ever unpickled."""

import json
import zlib
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from gloredi.errors import GloReDiError
from gloredi.methods.migrations import upgraded
from gloredi.runtime.files import atomic_file

FORMAT_VERSION = 2


def _checksum(description: dict[str, Any], tensors: dict[str, Tensor]) -> int:
    value = zlib.crc32(json.dumps(description, sort_keys=True).encode())
    for name in sorted(tensors):
        value = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, value)
    return value


def write_tensors(
    path: Path, kind: str, description: dict[str, Any], tensors: dict[str, Tensor]
) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {"kind": kind, "format_version": FORMAT_VERSION, **description}
    header["checksum"] = _checksum(header, tensors)
    with atomic_file(path) as partial:
        partial.write_bytes(save(tensors, {"gloredi": json.dumps(header)}))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The description and tensors of a file of this `kind`, in the present format."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("gloredi", "{}"))
            if not isinstance(header, dict) or header.get("kind") != kind:
                raise GloReDiError(f"{path} is not a GloReDi {kind} file.")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, ValueError) as error:
        raise GloReDiError(
            f"{path} is damaged, or is not a GloReDi {kind} file: {error}"
        ) from error
    checksum = header.pop("checksum", None)
    if isinstance(found := header.get("format_version"), int) and found > FORMAT_VERSION:
        raise GloReDiError(
            f"{path} has format version {found}, and this GloReDi reads up to "
            f"{FORMAT_VERSION}. Update GloReDi."
        )
    if checksum != _checksum(header, tensors):
        raise GloReDiError(f"{path} is damaged: its checksum is wrong. Copy it again.")
    return upgraded({**header, "checksum": checksum}, tensors)
