"""Sinogram files, and the options that say how one was measured. No torch."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gloredi.errors import GloReDiError
from gloredi.io.listing import check_exists
from gloredi.io.volumes import read_volume
from gloredi.options import Choice, Flag, Number, Option, Options, Text, option
from gloredi.runtime.files import user_path
from gloredi.settings import PHOTONS, PIXEL_MM, SIZE, Settings
from gloredi.volume import Volume

KIND, SINOGRAM_VERSION = "gloredi sinogram", 1
DATA, ANGLES, RECORD = "sinogram.npy", "angles.npy", "sinogram.json"
AUTO = "auto"
SINOGRAM = Option(
    "sinogram", False, Flag(), "also write the sinogram, with its angles and geometry"
)
SCAN_SETTINGS = ("geometry", "source_mm", "stagger", "electronic_noise")
METHOD_SETTINGS = ("model", "also", "filter", "device")
"""Both are the `Settings` that `reconstruct` takes. Only the first are ever read from a file."""

_LOADERS = {
    (".tif", ".tiff"): "tifffile.imread({name})",
    (".png", ".jpg", ".jpeg", ".bmp"): "imageio.v3.imread({name})",
    (".h5", ".hdf5", ".hdf", ".nxs", ".nx"): "h5py.File({name})['exchange/data'][:]",
    (".mat",): "scipy.io.loadmat({name})['sinogram']",
    (".npz",): "numpy.load({name})['sinogram']",
    (".csv",): "numpy.loadtxt({name}, delimiter=',')",
    (".txt", ".dat", ".tlt"): "numpy.loadtxt({name})",
    (".pt", ".pth"): "torch.load({name}, weights_only=True).numpy()",
    (".nrrd", ".nhdr", ".mha", ".mhd", ".nii", ".nii.gz", ".dcm", ".mrc"): (
        "SimpleITK.GetArrayFromImage(SimpleITK.ReadImage({name}))"
    ),
}
_RAW_LOADER = "numpy.fromfile({name}, 'float32').reshape(angles, slices, bins)"
_FOLDER_LOADER = "numpy.stack([tifffile.imread(f) for f in sorted(glob.glob({name} + '/*.tif*'))])"


@dataclass(frozen=True)
class _NumberOrAuto(Text):
    number: Number

    def check(self, name: str, value: Any) -> Any:
        if isinstance(value, str):
            words = {AUTO: AUTO} | ({"none": None} if self.number.or_none else {})
            if value.lower() in words:
                return words[value.lower()]
            try:
                value = float(value)
            except ValueError:
                raise GloReDiError(
                    f"{name} must be a number or {' or '.join(words)}, not {value!r}."
                ) from None
        return self.number.check(name, value)


@dataclass(frozen=True)
class _FileOrValues(Text):
    def check(self, name: str, value: Any) -> Any:
        return value if np.ndim(value) else super().check(name, value)


@dataclass(frozen=True, eq=False)
class Measurement(Options):
    """What `reconstruct` is told beyond the `Settings`. An exported sinogram brings its own."""

    size: int | None = option(None, SIZE, "the image's width in pixels")
    pixel_mm: float | None = option(
        None, PIXEL_MM, "the size of a pixel, and of a detector bin at the axis"
    )
    angles: Any = option(
        None,
        _FileOrValues(),
        "a .npy file of each view's angle in degrees (default: even steps over 180, or over 360 "
        "for a fan, without the end point)",
        metavar="FILE",
    )
    centre: Any = option(
        None,
        _NumberOrAuto(Number(0, 1e5)),
        "the bin on which the axis falls, counted from 0 (default: the middle)",
        metavar="BIN|auto",
    )
    photons: Any = option(
        AUTO,
        _NumberOrAuto(PHOTONS),
        "per ray; auto estimates the noise from the data",
        metavar="N|none|auto",
    )
    check_fit: bool = option(
        True, Flag(), "refuse data that do not fit the stated scan", spelling="--no-fit-check"
    )


@dataclass(frozen=True)
class Scoring(Options):
    """Of a volume from elsewhere. Its file's name is not recorded, as that can name a person."""

    name: str = option("Outside", Text(), "what to call it in tables and pictures", title="Name")
    units: str = option(
        AUTO,
        Choice((AUTO, "hu", "density", "per-mm", "per-pixel")),
        "HU, density (water is 1), or attenuation; auto compares it with the reference",
        title="Units",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.name.strip() and self.name.isprintable() and len(self.name) <= 40):
            raise GloReDiError(f"Use {self.mention('name')} with one line of 1 to 40 characters.")


def reconstruct_options() -> dict[str, Option]:
    settings = Settings.declared()
    return Measurement.declared() | {
        name: settings[name] for name in SCAN_SETTINGS + METHOD_SETTINGS
    }


class Sinograms(NamedTuple):
    data: np.ndarray
    """(angles, slices, detector)"""
    record: dict[str, Any] | None = None
    """Of an exported sinogram: the content of its .json file, with the angles filled in."""

    def slices(self, part: slice) -> np.ndarray:
        """(slices, angles, detector)"""
        return np.array(self.data[:, part].swapaxes(0, 1), np.float32, order="C")

    def each_slice(self) -> Iterator[np.ndarray]:
        for index in range(self.data.shape[1]):
            yield self.slices(slice(index, index + 1))[0]


def read_array(path: str | os.PathLike[str]) -> np.ndarray:
    """A .npy file, mapped and not loaded. Any other file gets the line that converts it."""
    path = user_path(path)
    check_exists(path)
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, EOFError) as error:
        name = path.name.lower()
        if name.endswith(".npy"):
            raise GloReDiError(f"{path} is not a whole .npy file of numbers: {error}") from error
        other = _FOLDER_LOADER if path.is_dir() else _RAW_LOADER
        loader = next((one for ends, one in _LOADERS.items() if name.endswith(ends)), other)
        raise GloReDiError(
            f"{path} is not a .npy file. Convert it in Python, along these lines: "
            f"numpy.save({path.stem + '.npy'!r}, {loader.format(name=repr(str(path)))})"
        ) from error


def read_reconstruction(path: Path) -> Volume | np.ndarray:
    is_array = path.name.lower().endswith((".npy", ".npz", ".tif", ".tiff", ".h5", ".mat"))
    return read_array(path) if is_array else read_volume(path)


def read_sinograms(given: str | os.PathLike[str] | np.ndarray) -> Sinograms:
    """An array or .npy file of (angles, slices, detector), or one slice's (angles, detector).

    A result's folder stands for the sinogram that was exported into it.
    """
    if not isinstance(given, str | os.PathLike):
        return Sinograms(_shaped(np.asarray(given), "The sinogram"))
    path = user_path(given)
    path = path / DATA if (path / DATA).is_file() else path
    data = _shaped(read_array(path), path)
    return Sinograms(data, _read_record(path.with_suffix(".json"), data.shape))


def _shaped(data: np.ndarray, name: object) -> np.ndarray:
    if data.ndim not in (2, 3) or data.dtype.kind not in "iuf" or data.size == 0:
        raise GloReDiError(
            f"{name} holds {data.dtype} of shape {data.shape}. Give real numbers in the order "
            "(angles, slices, detector)."
        )
    return data[:, None] if data.ndim == 2 else data


def _read_record(path: Path, shape: tuple[int, ...]) -> dict[str, Any] | None:
    """A .json file of another program's is passed over."""
    try:
        record = json.loads(path.read_bytes()) if path.is_file() else None
    except ValueError as error:
        if path.name == RECORD:
            raise damaged_record(path.name, error) from error
        return None
    if not isinstance(record, dict) or record.get("kind") != KIND:
        return None
    try:
        if record["format_version"] > SINOGRAM_VERSION:
            raise GloReDiError(f"{path} was written by a newer GloReDi. Update GloReDi.")
        recorded, (first, stop) = tuple(record["shape"]), record["wanted"]
        lengths = {len(record[name]) for name in ("slice_numbers", "heights_mm")}
        if lengths != {recorded[1]} or not 0 <= first < stop <= recorded[1]:
            raise ValueError("its slices do not add up")
        options = dict(record["options"])
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise damaged_record(path.name, error) from error
    if recorded != shape:
        raise GloReDiError(
            f"{path} describes a sinogram of shape {recorded}, and the one beside it has {shape}. "
            "Give the changed sinogram another name, and state its geometry with the options."
        )
    return record | {"options": options | {"angles": path.with_name(ANGLES)}}


def damaged_record(name: str, error: Exception) -> GloReDiError:
    return GloReDiError(f"{name} is damaged ({error}). Export the sinogram again.")


def read_angles(given: Any, views: int, slices: int) -> np.ndarray:
    """In radians, as (slices, views), from degrees for all slices or for each."""
    is_file = isinstance(given, str | os.PathLike)
    name, degrees = (given, read_array(given)) if is_file else ("The angles", np.asarray(given))
    if degrees.dtype.kind not in "iuf" or not np.isfinite(degrees).all():
        raise GloReDiError(f"{name} must hold finite numbers: each view's angle in degrees.")
    if degrees.squeeze().shape not in ((views,), (slices, views)):
        raise GloReDiError(
            f"{name} has the shape {degrees.shape}, and the sinogram's first axis has {views} "
            "views. Give an angle for each view, and the sinogram in the order (angles, slices, "
            "detector)."
        )
    return np.broadcast_to(np.radians(degrees.squeeze().astype(float)), (slices, views))
