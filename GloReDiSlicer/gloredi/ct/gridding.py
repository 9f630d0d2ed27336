"""Projection of many parallel views through the image's spectrum, several times as fast.

A view's spectrum is a line through the image's, times that of a pixel's footprint. The lines are
read from a padded FFT through a Kaiser-Bessel window (Beatty, Nishimura and Pauly, 2005). Each is
first folded into one octant, and the spectrum's turned and mirrored copies become columns.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor

from gloredi.ct.footprints import Kernel
from gloredi.ct.geometry import Geometry
from gloredi.ct.sparse import Allowance, Kept, Rows
from gloredi.runtime.replays import constant

_MOST_SPARSE_VIEWS, _LEAST_SIZE = 160, 112
_PADDING, _TAPS = 1.5, 5
"""With these, the window's own error in an image is about 0.1 HU."""
_BETA = math.pi * math.sqrt((_TAPS * (1 - 0.5 / _PADDING)) ** 2 - 0.8)
_HIGHEST = 0.75
"""In cycles per pixel. This takes in the spectrum's corners, which a detector sees as aliases."""
_POINTS_PER_SECTOR = 2**15
_ANGLE_STEPS = 2**22
"""Of an octant. Lines within one step are taken as one."""


def is_gridded(geometry: Geometry) -> bool:
    """Whether this way is the quicker one."""
    is_large = geometry.views > _MOST_SPARSE_VIEWS and geometry.size >= _LEAST_SIZE
    return is_large and not geometry.is_fan


class _Sector(NamedTuple):
    """Some neighbouring lines, and the cells of the half spectrum that they read."""

    cells: Tensor
    """Flat indices, (cells * copies)."""
    signs: Tensor
    """Of each one's real and imaginary part."""
    by_point: Rows
    by_cell: Rows

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)


class Gridding:
    """Both products of one parallel geometry."""

    def __init__(self, geometry: Geometry, device: torch.device, allowance: Allowance) -> None:
        size, detectors = self._size, self._detectors = geometry.size, geometry.detectors
        self._grid = _fast_length(_PADDING * size)
        self._margins = (self._grid // 2 - size // 2, self._grid // 2 - (size + 1) // 2)
        # A view repeats with this length, and no repeat may reach the detector.
        reach = size / math.sqrt(2) + 2 + detectors / 2 + abs(geometry.offset)
        self._length = _fast_length(max(reach, detectors))
        frequencies = torch.arange(math.ceil(_HIGHEST * self._length)).double() / self._length
        self._response = constant(2)(partial(_response, geometry, frequencies, device))
        self._scale = _window_undone(size, self._grid).to(device)

        eighths = torch.tensor(geometry.angles_rad, dtype=torch.float64) / (math.pi / 4)
        octants, copy = (eighths.floor().long() % 8).unique(return_inverse=True)
        steps = ((1 - (eighths % 2 - 1).abs()) * _ANGLE_STEPS).round()
        steps, line = steps.unique(return_inverse=True)
        points = line[:, None] * len(frequencies) + torch.arange(len(frequencies))
        self._points = (points * len(octants) + copy[:, None]).flatten().to(device)
        """Where each view's spectrum lies among the sectors' products."""
        self._columns = 2 * len(octants)
        angles = (steps * (math.pi / 4 / _ANGLE_STEPS)).split(
            math.ceil(_POINTS_PER_SECTOR / len(frequencies))
        )
        self._point_counts = [len(own) * len(frequencies) for own in angles]
        self._build = partial(_sector, angles, frequencies, octants, self._grid, device)
        self._kept = Kept(self._build, len(angles), allowance)

    def _sectors(self) -> Iterator[_Sector]:
        return (kept or self._build(number) for number, kept in enumerate(self._kept.parts()))

    def project(self, images: Tensor, kernel: Kernel) -> Tensor:
        """A slice at a time, since the spectra of several would not stay in a CPU's cache."""
        return torch.stack([self._project(image, kernel) for image in images])

    def back_project(self, sinograms: Tensor, kernel: Kernel) -> Tensor:
        """Its transpose."""
        return torch.stack([self._back_project(views, kernel) for views in sinograms])

    def _project(self, image: Tensor, kernel: Kernel) -> Tensor:
        padded = torch.nn.functional.pad(image * self._scale, self._margins * 2)
        spectrum, parts = torch.fft.rfft2(padded).flatten(), []
        for sector in self._sectors():
            cells = torch.view_as_real(spectrum.index_select(0, sector.cells)).mul_(sector.signs)
            parts.append(sector.by_point.times(cells.view(-1, self._columns)))
        lines, response = _complex(torch.cat(parts)), self._response(kernel)
        views = lines.index_select(0, self._points).view_as(response).mul_(response)
        return torch.fft.ifft(views, self._length).real[:, : self._detectors]

    def _back_project(self, sinogram: Tensor, kernel: Kernel) -> Tensor:
        response, grid = self._response(kernel), self._grid
        views = torch.fft.fft(sinogram, self._length, norm="forward")[:, : response.shape[1]]
        lines = sinogram.new_zeros(sum(self._point_counts), self._columns)
        _complex(lines).index_add_(0, self._points, (views * response.conj()).flatten())
        spectrum = views.new_zeros(grid, grid // 2 + 1)
        for sector, own in zip(self._sectors(), lines.split(self._point_counts), strict=True):
            cells = sector.by_cell.times(own).view(-1, 2).mul_(sector.signs)
            spectrum.view(-1).index_add_(0, sector.cells, _complex(cells))
        spectrum[:, 1:-1] /= 2  # which a real inverse counts twice
        inside = slice(self._margins[0], self._margins[0] + self._size)
        rows = torch.fft.ifft(spectrum, dim=0, norm="forward")[inside]
        return torch.fft.irfft(rows, norm="forward")[:, inside] * self._scale


def _complex(pairs: Tensor) -> Tensor:
    return torch.view_as_complex(pairs.view(-1, 2))


def _fast_length(least: float) -> int:
    """An even one with no prime factor above 5."""
    return next(n for n in count(math.ceil(least)) if n % 2 == 0 and 30**15 % n == 0)


def _response(
    geometry: Geometry, frequencies: Tensor, device: torch.device, kernel: Kernel
) -> Tensor:
    """Of each view at positive frequencies: its footprint, and the shift to its detector."""
    angles = torch.tensor(geometry.angles_rad, dtype=torch.float64)[:, None]
    cos, sin = angles.cos(), angles.sin()
    width = torch.maximum(cos.abs(), sin.abs()) if kernel is Kernel.LINEAR else 1
    gain = torch.sinc((frequencies * width).float()).square() * (1 + (frequencies > 0))
    # The spectrum's origin is a pixel's centre, which for an even size is not the axis.
    origin = geometry.centre + (1 - geometry.size % 2) / 2 * (cos - sin)
    return torch.polar(gain, (frequencies * origin).frac_().float() * (-2 * math.pi)).to(device)


def _window(places: Tensor) -> tuple[Tensor, Tensor]:
    """The cells around each place along one axis, counted from -_TAPS, and their weights."""
    cells = (places - _TAPS / 2).floor().view(-1, 1) + torch.arange(1, _TAPS + 1)
    inside = 1 - ((cells - places.view(-1, 1)).float() * (2 / _TAPS)).square()
    weights = torch.special.i0(_BETA * inside.relu().sqrt()) / (_TAPS * math.sinh(_BETA) / _BETA)
    return cells.int() + _TAPS, weights


def _window_undone(size: int, grid: int) -> Tensor:
    """One over the window's own transform, for each pixel."""
    root = (_BETA**2 - (math.pi * _TAPS / grid * (torch.arange(size) - size // 2)) ** 2).sqrt()
    scale = root / root.sinh() * (math.sinh(_BETA) / _BETA)
    return scale[:, None] * scale


def _sector(
    angles: tuple[Tensor, ...],
    frequencies: Tensor,
    octants: Tensor,
    grid: int,
    device: torch.device,
    number: int,
) -> _Sector:
    angle, radii = angles[number][:, None], frequencies * grid
    (along, along_weights), (across, across_weights) = (
        _window(radii * turn) for turn in (angle.cos(), angle.sin())
    )
    side = grid + 2 * _TAPS
    cells, order = (across[..., None] * side + along[:, None]).flatten().sort(stable=True)
    cells, ranks, counts = cells.unique_consecutive(return_inverse=True, return_counts=True)
    columns = torch.empty_like(order).scatter_(0, order, ranks).int()
    weights = (across_weights[..., None] * along_weights[:, None]).flatten()
    by_point = Rows.counted(columns, weights, torch.full((len(along),), _TAPS**2))
    by_cell = Rows.counted(order.int() // _TAPS**2, weights.index_select(0, order), counts)
    indices, signs = _copies(cells % side - _TAPS, cells // side - _TAPS, octants, grid)
    return _Sector(indices.to(device), signs.to(device), by_point.to(device), by_cell.to(device))


def _copies(along: Tensor, across: Tensor, octants: Tensor, grid: int) -> tuple[Tensor, Tensor]:
    """A sector's `cells` and `signs`, from where its cells lie in the first octant."""
    x = torch.stack([along, across, -across, -along, -along, -across, across, along], 1)
    x, y = x[:, octants].flatten() % grid, x[:, (octants + 2) % 8].flatten() % grid
    # A cell of the missing half is its opposite's conjugate.
    half = torch.where(x > grid // 2, -1, 1)
    x, y = x * half % grid, y * half % grid
    # The image lies in the middle of its grid, which alternates the signs.
    sign = 1.0 - (x + y) % 2 * 2
    return y * (grid // 2 + 1) + x, torch.stack([sign, sign * half], 1)
