"""NRRD and MetaImage files, read through SimpleITK."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from gloredi.errors import GloReDiError
from gloredi.hounsfield import check_modality
from gloredi.io import shapes
from gloredi.io.archives import is_file, size_of
from gloredi.io.itk_calls import ascii_folder, itk_can_open, itk_errors, stand_in
from gloredi.io.text_headers import TextHeader, read_text_header
from gloredi.volume import Volume

_MOST_LAYERS = 1024
_MOST_DEFLATE_RATIO = 1032
_SKIP_FIELDS = ("byteskip", "lineskip", "headersize")
_SPACING_FIELDS = {"spacedirections", "spacings", "elementspacing", "elementsize"}


def read_itk(path: Path) -> Volume:
    header = read_text_header(path)
    check_modality(header.modality)
    if header.is_segmentation:
        raise GloReDiError(f"{path} is a segmentation, or label map. Choose a CT volume.")
    return read_layers(header)[0]


def read_layers(header: TextHeader) -> list[Volume]:
    """One volume, or one for each layer of a segmentation."""
    path = header.path
    for file in header.data_files:
        if not is_file(file):
            raise shapes.missing_data(path, file)
    if header.encoding not in ("raw", "gzip", "text"):
        raise GloReDiError(
            f"{path} has the encoding {header.encoding}, which is not read. Save it as raw or gzip."
        )
    if not header.is_nrrd and not re.fullmatch("[1-7]", header.fields.get("ndims", "")):
        raise GloReDiError(shapes.unreadable(path))  # ITK would end the whole process
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if header.is_nrrd else "MetaImageIO")
    with _for_itk(header) as name, itk_errors(shapes.unreadable(path), (b"fail", b"not read")):
        reader.SetFileName(str(name))
        reader.ReadImageInformation()
        layers = reader.GetNumberOfComponents()
        is_layered = header.is_segmentation and layers <= _MOST_LAYERS
        shape = shapes.spatial_shape(path, reader.GetSize(), 1 if is_layered else layers)
        value_bytes = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
        _check_data(header, shape, math.prod(shape) * layers, value_bytes)
        image = reader.Execute()
    voxels = sitk.GetArrayFromImage(image).reshape(*shape[::-1], -1)
    slope = float(header.fields.get("elementtointensityfunctionslope", 1))
    offset = float(header.fields.get("elementtointensityfunctionoffset", 0))
    if (slope, offset) != (1, 0):
        voxels = voxels.astype(np.float32) * slope + offset
    affine = _placement(image, header)
    notes = () if _SPACING_FIELDS & set(header.fields) else (shapes.NO_SPACING,)
    return [Volume(voxels[..., layer], affine, notes=notes) for layer in range(voxels.shape[-1])]


@contextmanager
def _for_itk(header: TextHeader) -> Iterator[Path]:
    """The file's own path if ITK can open that and its data files, else that of a stand-in."""
    if all(map(itk_can_open, [header.path, *header.data_files])):
        yield header.path
        return
    with ascii_folder() as folder:
        path = folder / f"image{header.path.suffix.lower()}"
        names = [f"{number}.raw" for number in range(len(header.data_files))]
        for file, name in zip(header.data_files, names, strict=True):
            stand_in(file, folder / name)
        if names:
            path.write_bytes(header.naming(names))
        else:
            stand_in(header.path, path)
        yield path


def _check_data(header: TextHeader, shape: Sequence[int], values: int, value_bytes: int) -> None:
    """ITK allocates what the header claims, may fill what is missing, and ignores the rest."""
    files, start = (header.data_files, 0) if header.data_files else ([header.path], header.length)
    needed, found = values * value_bytes, sum(size_of(file) - start for file in files)
    skipped = {key for key in _SKIP_FIELDS if header.fields.get(key, "0") != "0"}
    if header.encoding == "text":
        needed, found = values, min(found, values)
    elif header.encoding == "gzip" and skipped - {"byteskip"}:
        found *= _MOST_DEFLATE_RATIO
    elif header.encoding == "gzip":
        found = shapes.inflated_size(header.path, files, start, 2 * needed)
    shapes.check_length(header.path, shape, needed, min(found, needed) if skipped else found)


def _placement(image: sitk.Image, header: TextHeader) -> np.ndarray:
    used = min(image.GetDimension(), 3)
    of_patient, of_array = (np.array(scales[:used]) for scales in header.mm_per_unit())
    direction = np.reshape(image.GetDirection(), (image.GetDimension(), -1))
    affine = np.eye(4)
    affine[:used, :used] = (direction * image.GetSpacing())[:used, :used] * of_array
    affine[:used, 3] = image.GetOrigin()[:used] * of_array
    affine[:used] *= of_patient[:, None]
    return affine


def write_nrrd(volume: Volume, path: Path) -> None:
    """Without ITK, which cannot open every path, and misses a disk that fills up."""
    dtype = volume.voxels.dtype.newbyteorder("<")
    if dtype.kind == "f":
        dtype = np.dtype("<f8" if dtype.itemsize > 4 else "<f4")
    *steps, origin = (f"({','.join(map(repr, one))})" for one in volume.affine[:3].T.tolist())
    fields = {
        "type": {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name),
        "dimension": 3,
        "space": "left-posterior-superior",
        "sizes": " ".join(map(str, volume.voxels.shape[::-1])),
        "space directions": " ".join(steps),
        "kinds": "domain domain domain",
        "endian": "little",
        "encoding": "raw",
        "space origin": origin,
    }
    with path.open("wb") as file:
        file.write(
            "".join(["NRRD0004\n", *(f"{k}: {v}\n" for k, v in fields.items()), "\n"]).encode()
        )
        for plane in volume.voxels:
            file.write(np.ascontiguousarray(plane, dtype).data)
