"""`gloredi-dc`: a coarse-to-fine student that keeps checking its image against the sinogram.

Streaks and lost structure are mended on grids of 128 and 256 pixels, where a network is cheap and
sees far. That is the encoder. The decoder restores detail on the full grid, with narrower layers.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from torch import Tensor, nn

from gloredi.ct.resample import resize
from gloredi.ct.scan import Scan
from gloredi.methods.consistency import Consistency
from gloredi.methods.networks.base import Encoding, Network
from gloredi.methods.networks.level import Design, Level, State
from gloredi.runtime.waves import Linked, alone

MIDDLE_SIZE, FINE_SIZE = 256, 512
LARGEST_FINE_SIZE = 528
"""A larger slice is reconstructed at FINE_SIZE, and then gets what detail its data hold."""


def _grid(scan: Scan, size: int) -> int:
    """The scan's own size for a grid of `size` pixels over the whole slice."""
    own = scan.geometry.size
    return min(own, round(size * own / (scan.whole_size or own)))


def _at_fine_size(scan: Scan) -> Scan:
    if (scan.whole_size or scan.geometry.size) <= LARGEST_FINE_SIZE:
        return scan
    return replace(scan.binned(_grid(scan, FINE_SIZE)), whole_size=FINE_SIZE)


class _Encoder(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.coarse = Level(design, 0)
        self.middle = Level(design, 1)

    def forward(self, scan: Scan) -> Encoding:
        return alone(self.linked(scan))

    def linked(self, scan: Scan) -> Linked[Encoding]:
        scan = _at_fine_size(scan)
        middle = _grid(scan, MIDDLE_SIZE)
        coarse = math.ceil(middle / 2)
        state = State(scan.sinograms.new_zeros(len(scan.sinograms), coarse, coarse))
        state = yield from self.coarse.linked(scan, coarse, state)
        state = yield from self.middle.linked(scan, middle, state)
        return Encoding(cast(Tensor, state.latent), state, state.drafts)


class _Decoder(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.fine = Level(design, 2)

    def forward(self, scan: Scan, encoding: Encoding) -> Tensor:
        return alone(self.linked(scan, encoding))

    def linked(self, scan: Scan, encoding: Encoding) -> Linked[Tensor]:
        fine, size = _at_fine_size(scan), scan.geometry.size
        state = encoding.context._replace(latent=encoding.latent)
        image = (yield from self.fine.linked(fine, fine.geometry.size, state)).image
        return image if fine is scan else Consistency(scan).detailed(resize(image, size, size))


class DataConsistentStudent(Network):
    """Three levels, each with its U-Nets' `widths` and the `steps` around their passes.

    A level's passes have one U-Net if `shared`. Kernels are tied in fours if `mirrored`. The steps
    follow a map of doubt from the pass before them if `weighted`. The passes read the neighbouring
    slices of a staggered scan if `linked`. Even tissue is smoothed at the end if `finished`.
    """

    encoder: _Encoder
    decoder: _Decoder
    memory_factor = 1
    is_steady = True

    def __init__(
        self,
        widths: Sequence[Sequence[int]] = ((32, 64, 96), (32, 48, 80), (24, 32)),
        steps: Sequence[Sequence[int]] = ((6, 3, 3, 3, 2), (2, 3, 3, 3, 2), (2, 2, 1)),
        shared: bool = False,
        mirrored: bool = True,
        weighted: bool = True,
        linked: bool = False,
        finished: bool = False,
    ) -> None:
        super().__init__()
        design = Design(widths, steps, shared, mirrored, weighted, linked, finished)
        self.options = design._asdict()
        self.encoder, self.decoder = _Encoder(design), _Decoder(design)

    def linked(self, scan: Scan) -> Linked[Tensor]:
        return (yield from self.decoder.linked(scan, (yield from self.encoder.linked(scan))))
