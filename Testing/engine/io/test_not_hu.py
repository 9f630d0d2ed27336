"""MR without its header, and CT that is stored too high."""

import re
import shlex
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from pydicom.data import get_testdata_file

from gloredi.errors import GloReDiError, using
from gloredi.hounsfield import check_values
from gloredi.io.cases import find_cases
from gloredi.io.volumes import read_volume
from gloredi.volume import Volume
from support.dicom import NAME, RADIUS, ct_image, write_images, write_series
from support.phantoms import sample_hu, save, small_ct


def on_grid(plane, pixel_mm):
    return Volume(plane[None], np.diag([pixel_mm, pixel_mm, 1, 1]))


def mr(name):
    image = pydicom.dcmread(get_testdata_file(name))
    return image.pixel_array, float(image.PixelSpacing[0])


@pytest.mark.parametrize("name", ["MR2_UNCR.dcm", "MR-SIEMENS-DICOM-WithOverlays.dcm"])
@pytest.mark.parametrize("field_mm", [45, 80, 150])
def test_crops_of_real_mr_are_refused(name, field_mm):
    plane, pixel_mm = mr(name)
    width = round(field_mm / pixel_mm)
    for row, column in np.random.default_rng(0).integers(0, len(plane) - width, (25, 2)):
        with pytest.raises(GloReDiError, match="do not look like CT"):
            check_values(on_grid(plane[row : row + width, column : column + width], pixel_mm))


@pytest.mark.parametrize(
    "change",
    [
        lambda plane: np.pad(plane.astype(np.int16), 100, constant_values=-1000),
        lambda plane: plane * 20.0,
        lambda plane: np.random.default_rng(0).integers(-4096, 4096, plane.shape),
    ],
)
def test_mr_is_refused_when_padded_scaled_or_a_phase(change):
    plane, pixel_mm = mr("MR-SIEMENS-DICOM-WithOverlays.dcm")
    with pytest.raises(GloReDiError, match="as in (an )?MR"):
        check_values(on_grid(change(plane), pixel_mm))


def test_a_small_object_in_much_air_is_seen_to_be_shifted():
    hu = np.pad(sample_hu()[230:290, 130:190], 220, constant_values=-1000)
    for stored in (hu + 1024, np.pad(hu + 1024, 30, constant_values=-2000)):
        with pytest.raises(GloReDiError, match="shifted by 1024"):
            check_values(on_grid(stored, 0.86))


@pytest.mark.parametrize("air", [-1000, -1024, -2048])
def test_a_drawn_phantom_with_an_insert_of_1000_hu_is_not(air):
    check_values(on_grid(np.select([RADIUS < 3, RADIUS < 9], [1000, 0], air), 10))


def test_padding_at_zero_does_not_hide_a_shift(tmp_path):
    image = ct_image(0, np.where(RADIUS < 9, 40, -1024), RescaleIntercept=0)
    image.add_new("PixelPaddingValue", "US", 0)
    with pytest.raises(GloReDiError, match="shifted by 1024"):
        check_values(read_volume(write_images(tmp_path, [image])))


def too_high(volume, offset=1024):
    return replace(volume, voxels=(volume.voxels.astype(int) + offset).astype(np.uint16))


@pytest.mark.parametrize("offset", [1024, 32768])
def test_the_commands_remedy_works(cli, refused, tmp_path, monkeypatch, offset):
    monkeypatch.chdir(tmp_path)
    save(too_high(small_ct(1), offset), tmp_path / "INPUT.nii")
    message = refused("run", "INPUT.nii", "-o", "out")
    assert "no-value-check" not in message
    remedy = re.search("`gloredi (.*?)`", message)[1].replace("INPUT", "INPUT.nii")
    assert cli(*shlex.split(remedy))[0] == 0
    fixed = read_volume("fixed.nrrd")
    assert np.array_equal(fixed.voxels, small_ct(1).voxels)
    assert np.allclose(fixed.affine, small_ct(1).affine)
    assert "exists" in refused(*shlex.split(remedy))
    assert "not seem to be shifted" in refused("shift", "fixed.nrrd", "-o", "again.nrrd")


def test_a_tree_is_shifted_where_it_needs_it_and_keeps_its_positions(cli, tmp_path):
    origins = np.array([[0, 0, z] for z in (0, 5, 15)])
    save(small_ct(), tmp_path / "in" / "a" / "good.nrrd")
    write_series(tmp_path / "in" / "b", small_ct(), origins, RescaleIntercept=0)
    assert cli("shift", tmp_path / "in", "-o", tmp_path / "out")[0] == 0
    good, uneven = (case.read() for case in find_cases(tmp_path / "out"))
    assert np.array_equal(good.voxels, small_ct().voxels)
    assert np.array_equal(uneven.voxels, small_ct().voxels)
    assert np.allclose(uneven.origins, origins)
    assert pydicom.dcmread(uneven.dicom_file).PatientName != NAME


@pytest.mark.parametrize("interface", ["python", "panel"])
def test_the_other_interfaces_remedies_work(interface):
    volume, updated = too_high(small_ct(1)), []
    with using(interface), pytest.raises(GloReDiError) as refusal:
        check_values(volume, True)
    console = {
        "volume": volume,
        "node": volume,
        "getNode": lambda name: volume,
        "arrayFromVolume": lambda node: node.voxels,
        "updateVolumeFromArray": lambda node, voxels: updated.append(voxels),
    }
    for code in re.findall("`(.*?)`", str(refusal.value)):
        exec(f"fixed = {code}" if code.startswith("volume") else code, console)
    assert np.array_equal(updated[0], small_ct(1).voxels)
    if interface == "python":
        assert np.array_equal(console["fixed"].voxels, small_ct(1).voxels)


@pytest.mark.parametrize(
    ("interface", "words"),
    [
        ("command", "use --no-value-check"),
        ("python", "use check_values=False"),
        ("panel", "untick"),
    ],
)
def test_the_override_is_named_where_there_is_one(interface, words):
    with using(interface):
        with pytest.raises(GloReDiError, match=words):
            check_values(on_grid(*mr("MR_small.dcm")), True)
        with pytest.raises(GloReDiError, match=r"Load the original CT\.$"):
            check_values(on_grid(*mr("MR_small.dcm")))
