"""Bringing the model files and checkpoints of earlier releases to the present format."""

from typing import Any

from torch import Tensor


def upgraded(
    header: dict[str, Any], tensors: dict[str, Tensor]
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    model = header.get("model", header)
    if header.get("format_version") == 1 and model.get("architecture") == "gloredi-dc":
        # Version 1 had one U-Net in each level, with free kernels and no map of doubt.
        model["options"] |= {"shared": True, "mirrored": False, "weighted": False}
        tensors = {name.replace(".unet.", ".unets.0."): value for name, value in tensors.items()}
    return header, tensors
