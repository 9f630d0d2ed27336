"""The pixel loss, the dual-domain networks' loss, and GloReDi's two distillation losses."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, leaky_relu, normalize

from gloredi.ct.resample import resize
from gloredi.methods.networks.base import Restoration

TEMPERATURE = 0.07
DRAFT_WEIGHT = 0.25


def pixel_loss(density: Tensor, target: Tensor) -> Tensor:
    """The logarithm of each slice's error, so that easy and hard scans weigh alike.

    Half is its RMSE. Half is its absolute error, with soft tissue counted three times.
    Values above 2000 HU count a tenth, so that metal does not drown the anatomy.
    """
    error = leaky_relu(3 - target, 0.1) - leaky_relu(3 - density, 0.1)
    weight = 1 + 2 * ((target - 1.05).abs() < 0.25)
    squared = error.square().mean((1, 2)) + 0.003**2
    absolute = (weight * error.abs()).mean((1, 2)) + 0.002
    return (squared.log() / 4 + absolute.log() / 2).mean()


def draft_loss(drafts: Sequence[Tensor], target: Tensor) -> Tensor | float:
    """Keeps the early stages of a long chain useful, where later ones would learn to undo them."""
    targets = {size: resize(target, size, size) for size in {draft.shape[-1] for draft in drafts}}
    losses = [pixel_loss(draft, targets[draft.shape[-1]]) for draft in drafts]
    return DRAFT_WEIGHT * sum(losses) / max(len(losses), 1)


def restoration_loss(restoration: Restoration | None, target: Tensor) -> Tensor | float:
    """Of restored sinograms and of their FBP. As logarithms, each weighs as the final image does.

    A ray's error counts as a density: that which gives it over the image's width.
    """
    if restoration is None:
        return 0
    difference = (restoration.sinograms - restoration.project(target)) / target.shape[-1]
    sinogram_loss = (restoration.error(difference) + 0.002).log().mean()
    return sinogram_loss + pixel_loss(restoration.image, target)


def directional_loss(student: Tensor, teacher: Tensor) -> Tensor:
    """One minus the cosine along the channels, averaged over slices and positions."""
    return 1 - cosine_similarity(student, teacher, dim=1).mean()


def band_vectors(latent: Tensor, band: tuple[float, ...]) -> Tensor:
    """Each slice's DCT-II coefficients with both frequencies inside `band`, as one unit vector."""
    count = latent.shape[-1]
    first = min(math.ceil(band[0] * count), count - 1)
    last = min(max(math.floor(band[1] * count), first), count - 1)
    frequency = torch.arange(first, last + 1, device=latent.device)[:, None]
    position = torch.arange(count, device=latent.device) + 0.5
    basis = torch.cos(math.pi / count * frequency * position) * torch.where(
        frequency > 0, 1, 0.5**0.5
    )
    return normalize((basis @ latent @ basis.T).flatten(1))


def contrastive_loss(student: Tensor, teacher: Tensor, bank: Tensor) -> Tensor:
    """A slice's two vectors are each other's only positive, among all others and the bank's."""
    anchors = torch.cat([student, teacher])
    own = (anchors @ anchors.T).fill_diagonal_(-math.inf)
    logits = torch.cat([own, anchors @ bank.T], 1) / TEMPERATURE
    partner = torch.arange(len(anchors), device=anchors.device).roll(len(student))
    return torch.nn.functional.cross_entropy(logits, partner)
