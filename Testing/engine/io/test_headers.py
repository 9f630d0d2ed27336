"""What a volume file's header says, held against its data."""

import gzip
import sys
import zlib

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from gloredi.errors import GloReDiError
from gloredi.io.itk import write_nrrd
from gloredi.io.volumes import read_volume
from gloredi.volume import Volume
from support.dicom import ct_image, disc_hu, write_images
from support.processes import patched

HU = np.stack([disc_hu(k) for k in range(4)]).astype("<i2")
AXES = "space: LPS\nspace directions: (20,0,0) (0,20,0) (0,0,40)\nspace origin: (100,0,0)\n"


def nrrd(path, fields=AXES, data=None, sizes="24 24 4", encoding="raw"):
    header = f"NRRD0005\ntype: short\ndimension: 3\nsizes: {sizes}\nendian: little\n"
    header += f"encoding: {encoding}\n{fields}" + "\n" * (path.suffix == ".nrrd")
    path.write_bytes(header.encode() + (HU.tobytes() if data is None else data))
    return path


def meta(path, fields="", data=None, sizes="24 24 4", where="LOCAL"):
    header = f"NDims = 3\nDimSize = {sizes}\nElementSpacing = 20 20 40\nElementType = MET_SHORT\n"
    header += f"{fields}ElementDataFile = {where}\n"
    path.write_bytes(header.encode() + (HU.tobytes() if data is None else data))
    return path


@pytest.mark.parametrize(
    ("unit", "mm"), [("um", 1e-3), ("µm", 1e-3), ("microns", 1e-3), ("cm", 10), ("mm", 1), ("", 1)]
)
def test_lengths_are_in_the_headers_unit(tmp_path, unit, mm):
    units = f'"{unit}" "{unit}" "{unit}"\n'
    volume = read_volume(nrrd(tmp_path / "a.nrrd", f"{AXES}space units: {units}"))
    assert volume.affine[0, 3] == pytest.approx(100 * mm)
    for found in (
        volume,
        read_volume(nrrd(tmp_path / "b.nrrd", f"spacings: 20 20 40\nunits: {units}")),
        read_volume(meta(tmp_path / "c.mha", f"DistanceUnits = {unit or '?'}\n")),
    ):
        assert found.spacing_mm == pytest.approx([40 * mm, 20 * mm, 20 * mm])


def test_an_unknown_unit_is_refused_and_a_missing_spacing_is_told(tmp_path):
    with pytest.raises(GloReDiError, match="'furlong', which is no known unit"):
        read_volume(nrrd(tmp_path / "a.nrrd", AXES + "space units: " + '"furlong" ' * 3 + "\n"))
    assert "taken to be 1 mm" in read_volume(nrrd(tmp_path / "a.nrrd", "")).notes[0]


def test_metaimages_rescale_is_applied_once(tmp_path):
    path = meta(
        tmp_path / "a.mha", "ElementToIntensityFunctionOffset = -1024\n", (HU + 1024).tobytes()
    )
    assert np.array_equal(read_volume(path).voxels, HU)


def test_a_metaimage_of_absurd_dimension_is_refused(tmp_path):
    path = meta(tmp_path / "a.mha")
    path.write_bytes(path.read_bytes().replace(b"NDims = 3", b"NDims = 93"))
    with pytest.raises(GloReDiError, match="damaged"):
        read_volume(path)


def test_a_header_that_says_mr_is_believed(tmp_path):
    for path in (
        nrrd(tmp_path / "a.nrrd", AXES + "0008|0060:=MR\n"),
        meta(tmp_path / "a.mha", "Modality = MET_MOD_MR\n"),
    ):
        with pytest.raises(GloReDiError, match="modality is MR"):
            read_volume(path)


@pytest.mark.parametrize("folder", ["plain", "Müller"])
@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("suffix", [".nhdr", ".mhd"])
def test_a_file_for_each_slice(tmp_path, suffix, listed, folder):
    (folder := tmp_path / folder).mkdir()
    for k, plane in enumerate(HU):
        plane.tofile(folder / f"s{k:02}.raw")
    where = "LIST\n" + "\n".join(f"s{k:02}.raw" for k in range(4)) if listed else "s%02d.raw 0 3 1"
    path = folder / f"ct{suffix}"
    if suffix == ".nhdr":
        nrrd(path, f"{AXES}data file: {where}\n", b"")
    else:
        meta(path, data=b"", where=where)
    assert np.array_equal(read_volume(path).voxels, HU)
    (folder / "s03.raw").unlink()
    with pytest.raises(GloReDiError, match="s03.raw is missing"):
        read_volume(path)


def test_windows_line_ends_text_and_skipped_bytes(tmp_path):
    (tmp_path / "a b.raw").write_bytes(bytes(5000) + HU.tobytes())
    paths = [
        nrrd(tmp_path / "a.nhdr", f"{AXES}byte skip: -1\ndata file: a b.raw\n", b""),
        meta(tmp_path / "a.mhd", "HeaderSize = 5000\n", b"", where="a b.raw"),
    ]
    for path in paths:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    as_text = " ".join(map(str, HU.flat)).encode()
    for path in (*paths, nrrd(tmp_path / "b.nrrd", data=as_text, encoding="ascii")):
        assert np.array_equal(read_volume(path).voxels, HU)


def nifti(path, shape):
    header = nibabel.Nifti1Image(HU.T, np.eye(4)).header
    header.set_data_shape(shape)
    header.set_data_offset(352)
    content = header.binaryblock + bytes(4) + HU.tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def claiming(folder, shape):
    """Files of every kind, with the voxels of `HU` and a header for `shape`."""
    sizes, packed = " ".join(map(str, shape)), zlib.compress(HU.tobytes())
    HU.tofile(folder / "ct.raw")
    return [
        nrrd(folder / "raw.nrrd", sizes=sizes),
        nrrd(folder / "gzip.nrrd", data=gzip.compress(HU.tobytes()), sizes=sizes, encoding="gzip"),
        nrrd(folder / "ct.nhdr", f"{AXES}data file: ct.raw\n", b"", sizes),
        meta(folder / "raw.mha", sizes=sizes),
        meta(
            folder / "zlib.mha",
            f"CompressedData = True\nCompressedDataSize = {len(packed)}\n",
            packed,
            sizes,
        ),
        meta(folder / "ct.mhd", data=b"", sizes=sizes, where="ct.raw"),
        nifti(folder / "ct.nii", shape),
        nifti(folder / "ct.nii.gz", shape),
    ]


@pytest.mark.parametrize(("slices", "cause"), [(3, "more data than"), (5, "truncated")])
def test_data_must_be_as_long_as_the_header_says(tmp_path, slices, cause):
    for path in claiming(tmp_path, (24, 24, 4)):
        assert np.array_equal(read_volume(path).voxels, HU)
    for path in claiming(tmp_path, (24, 24, slices)):
        with pytest.raises(GloReDiError, match=cause):
            read_volume(path)


WITHIN_2_GB = """
import resource
from gloredi.errors import GloReDiError
from gloredi.io.volumes import read_volume
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
for path in sys.argv[1:]:
    try:
        read_volume(path)
    except GloReDiError as error:
        print(error)
sys.exit()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_a_tiny_file_that_claims_gigabytes_gets_none(tmp_path):
    paths = claiming(tmp_path, (2048, 2048, 1000))
    for compress in (False, True):
        image = ct_image(0, HU, SliceThickness=1)
        if compress:
            image.compress(pydicom.uid.RLELossless)
        image.Rows, image.Columns, image.NumberOfFrames = 2048, 2048, 1000
        paths.append(write_images(tmp_path / f"dicom-{compress}", [image]))
    lines = patched(WITHIN_2_GB, *paths).stdout.splitlines()
    assert len(lines) == len(paths)
    assert all("claims 2048 x 2048 x 1000" in line for line in lines[:-2])
    assert "truncated" in lines[-2]
    assert "1000" in lines[-1]


@pytest.mark.parametrize("dtype", ["u1", "i1", ">i2", "u2", "i4", "i8", "f2", "f4", ">f8"])
def test_itk_reads_the_nrrd_that_is_written(tmp_path, dtype):
    voxels = np.arange(60).reshape(3, 4, 5).astype(dtype).transpose(2, 0, 1)[::-1]
    write_nrrd(Volume(voxels, np.diag([1e-5, 2, 3, 1])), tmp_path / "ct.nrrd")
    image = sitk.ReadImage(str(tmp_path / "ct.nrrd"))
    assert np.array_equal(sitk.GetArrayFromImage(image), voxels)
    assert image.GetSpacing() == (1e-5, 2, 3)
