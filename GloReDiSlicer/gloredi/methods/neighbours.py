"""The slices on either side, for the methods that read them when the views are staggered."""

import torch
from torch import Tensor

from gloredi.runtime.waves import Ends, Linked

NEAR_MM, FAR_MM = 8, 12
"""A neighbour counts fully up to the first distance, and not at all from the second."""


def closeness(gaps_mm: Tensor) -> Tensor:
    """From 1 for a near neighbour to 0 for a far one, or for none."""
    return ((FAR_MM - gaps_mm) / (FAR_MM - NEAR_MM)).clamp(0, 1)


def neighbours(*stacks: Tensor) -> Linked[list[tuple[Tensor, Tensor]]]:
    """For each stack, the slices before and after its own. A volume's end repeats its own slice."""
    # Copies, since a view would keep its whole stack in memory until the neighbour has read it.
    own = Ends([stack[:1].clone() for stack in stacks], [stack[-1:].clone() for stack in stacks])
    outside = yield own
    firsts, lasts = outside.first or own.first, outside.last or own.last
    padded = [torch.cat(parts) for parts in zip(firsts, stacks, lasts, strict=True)]
    return [(stack[:-2], stack[2:]) for stack in padded]
