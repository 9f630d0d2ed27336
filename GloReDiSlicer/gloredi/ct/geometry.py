"""Where the rays of a scan lie, in pixels of a square image.

With x = column - (size - 1) / 2 and y likewise for the row, the view at angle t measures along
u = x cos t - y sin t, as TomoPy does. A fan's source stands at (sin t, cos t) times its distance.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Geometry:
    """`views` equally spaced views of a `size` x `size` image.

    A parallel beam (`source` is infinite) turns through 180 degrees, a fan through 360. The flat
    detector is centred, and its `detectors` bins are one pixel wide where they cross the centre.
    """

    size: int
    views: int
    detectors: int
    source: float = math.inf

    @classmethod
    def covering(cls, size: int, views: int, source: float = math.inf) -> "Geometry":
        """The geometry whose detector sees the image's corners in every view."""
        radius = size / math.sqrt(2)
        width = math.ceil(2 * radius / math.sqrt(1 - (radius / source) ** 2) + 2)
        # Equal parity keeps the rays of the first view off the boundaries between pixels.
        return cls(size, views, width + (width - size) % 2, source)

    @property
    def is_fan(self) -> bool:
        return math.isfinite(self.source)

    def resized(self, size: int) -> "Geometry":
        """The same scan of the same field on a grid of `size` pixels."""
        return Geometry.covering(size, self.views, self.source * size / self.size)

    def angles_rad(self) -> Tensor:
        turn = 2 * math.pi if self.is_fan else math.pi
        return torch.arange(self.views, dtype=torch.float64) * (turn / self.views)

    def symmetries(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """Where each quarter turn or mirror that maps the scan onto itself sends pixels and rays.

        Returns flat indices, (size², G) and (views * detectors, G). The identity comes first.
        """
        full_turn = self.views if self.is_fan else 2 * self.views
        view = torch.arange(self.views, device=device, dtype=torch.int32)[:, None]
        bins = torch.arange(self.detectors, device=device, dtype=torch.int32)
        grid = torch.arange(self.size**2, device=device, dtype=torch.int32).view(self.size, -1)
        pixels, rays = [], []
        for quarters in range(4):
            if quarters * full_turn % 4:
                continue
            turned = grid.rot90(-quarters)
            for mirrored in (False, True):
                moved = ((-view if mirrored else view) + quarters * full_turn // 4) % full_turn
                reverse = (moved >= self.views) ^ mirrored
                moved_bins = torch.where(reverse, self.detectors - 1 - bins, bins)
                rays.append((moved % self.views * self.detectors + moved_bins).flatten())
                pixels.append((turned.flip(1) if mirrored else turned).flatten())
        return torch.stack(pixels, 1), torch.stack(rays, 1)
