"""Changing the pitch of centred, regular samples."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from gloredi.runtime.replays import constant


@constant(32)
def _overlaps(
    count: int, new_count: int, pitch: float, offset: float, device: torch.device
) -> Tensor:
    edges = torch.arange(count + 1, dtype=torch.float64)[:, None] - (count / 2 + offset)
    new_edges = (torch.arange(new_count + 1, dtype=torch.float64) - new_count / 2) * pitch
    overlap = torch.minimum(edges[1:], new_edges[1:]) - torch.maximum(edges[:-1], new_edges[:-1])
    return (overlap.clamp(min=0) / pitch).float().to(device)


def rebin(samples: Tensor, count: int, pitch: float, offset: float = 0) -> Tensor:
    """Average the last axis into `count` bins, `pitch` samples wide, `offset` from its middle."""
    return samples @ _overlaps(samples.shape[-1], count, pitch, offset, samples.device)


def resize(images: Tensor, rows: int, columns: int) -> Tensor:
    """Resample (slices, rows, columns) over the same field: means going down, cubic going up."""
    if columns < images.shape[2]:
        images = rebin(images, columns, images.shape[2] / columns)
    if rows < images.shape[1]:
        images = rebin(images.mT, rows, images.shape[1] / rows).mT
    if images.shape[1:] != (rows, columns):
        images = interpolate(images[:, None], (rows, columns), mode="bicubic")[:, 0]
    return images.contiguous()
