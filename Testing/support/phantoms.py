"""Objects whose projections are known, and small real volumes."""

import itertools
from functools import cache

import numpy as np
import SimpleITK as sitk

from gloredi.ct.geometry import Geometry
from gloredi.io.volumes import SAMPLE
from gloredi.volume import Volume

ORIENTATIONS = list(
    itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3))
)


def disc(size, radius, x=0.0, y=0.0):
    """The share of each pixel inside a disc; x and y are from the image's centre."""
    axis = (np.arange(8 * size) + 0.5) / 8 - size / 2
    inside = np.hypot(axis - x, axis[:, None] - y) <= radius
    return inside.reshape(size, 8, size, 8).mean((1, 3)).astype(np.float32)


def disc_sinogram(geometry, radius, x=0.0, y=0.0):
    """Chord lengths, from the ends of each ray."""
    angle = np.array(geometry.angles_rad)[:, None, None]
    u = (np.arange(geometry.detectors) - geometry.centre)[:, None]
    u = u + np.linspace(-0.375, 0.375, 4)  # across each bin
    through = u * np.exp(-1j * angle)
    towards_source = np.sin(angle) + 1j * np.cos(angle)
    direction = (
        geometry.source * towards_source - through
        if np.isfinite(geometry.source)
        else towards_source
    )
    distance = ((x + 1j * y - through) * np.conj(direction)).imag / np.abs(direction)
    return (2 * np.sqrt(np.clip(radius**2 - distance**2, 0, None))).mean(-1).astype(np.float32)


@cache
def sample_hu():
    """The bundled slice, with the front at the top."""
    return sitk.GetArrayFromImage(sitk.ReadImage(str(SAMPLE)))[0, ::-1].clip(min=-1000)


def small_ct(slices=3, size=64, seed=0):
    """The sample, shrunk, and shifted a little in each slice."""
    plane = sample_hu().reshape(size, 512 // size, size, -1).mean((1, 3)).round().astype(np.int16)
    voxels = np.stack(
        [np.roll(plane, (-k % 3 - seed % 5, (k + seed) % 4), (0, 1)) for k in range(slices)]
    )
    affine = np.diag([440 / size, 440 / size, 5, 1])
    affine[:3, 3] = -200, -180, 30
    return Volume(voxels, affine)


def restored(volume, order, signs):
    """The same patient, stored with its axes in another order and direction."""
    voxels = volume.voxels.transpose(order)[tuple(slice(None, None, sign) for sign in signs)]
    affine = volume.affine.copy()
    for new, (old, sign) in enumerate(zip(order, signs, strict=True)):
        step = volume.affine[:3, 2 - old]
        affine[:3, 2 - new] = sign * step
        if sign < 0:
            affine[:3, 3] += step * (volume.voxels.shape[old] - 1)
    return Volume(np.ascontiguousarray(voxels), affine)


def to_itk(volume):
    image = sitk.GetImageFromArray(volume.voxels)
    spacing = np.linalg.norm(volume.affine[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((volume.affine[:3, :3] / spacing).flatten().tolist())
    image.SetOrigin(volume.affine[:3, 3].tolist())
    return image


def save(volume, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(to_itk(volume), str(path))
    return path


def save_patients(folder, count=3, slices=2):
    for number in range(count):
        save(small_ct(slices, seed=number), folder / f"patient{number}" / "ct.nrrd")
    return folder


def scan_of(image, views, widths=float("inf")):
    from gloredi.ct.projector import Projector  # here, as desktop Slicer has no torch
    from gloredi.ct.scan import Scan

    projector = Projector(Geometry.covering(image.shape[-1], views, widths * image.shape[-1]))
    return Scan(projector, sinograms := projector.project(image), 0 * sinograms)
