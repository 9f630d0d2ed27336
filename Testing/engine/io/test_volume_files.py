import os
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from gloredi.errors import GloReDiError
from gloredi.io.cases import find_cases
from gloredi.io.itk import write_nrrd
from gloredi.io.nifti import write_nifti
from gloredi.io.volumes import read_volume
from support.phantoms import restored, save, small_ct, to_itk

SUFFIXES = [".nrrd", ".nhdr", ".mha", ".mhd", ".nii", ".nii.gz"]


def assert_same(found, expected):
    assert np.array_equal(found.voxels, expected.voxels)
    assert np.allclose(found.affine, expected.affine, atol=1e-4)


@pytest.mark.parametrize("spell", [str.lower, str.upper, str.title])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_reads_alike_under_any_name(tmp_path, suffix, spell):
    volume = restored(small_ct(), (2, 0, 1), (1, -1, 1))
    path = save(volume, tmp_path / "Dr Müller" / f"扫描 1{suffix}")
    assert_same(read_volume(path.rename(path.with_name(f"扫描 1{spell(suffix)}"))), volume)


@pytest.mark.parametrize("kept", [0, 0.002, 0.6, 0.99])
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii", ".nii.gz"])
def test_a_truncated_file_is_refused_in_one_message(tmp_path, capfd, suffix, compress, kept):
    path = tmp_path / f"ct{suffix}"
    sitk.WriteImage(to_itk(small_ct()), str(path), compress)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(GloReDiError, match="truncated"):
        read_volume(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii.gz"])
def test_nan_colour_and_time_series_are_refused(refused, tmp_path, suffix):
    holed = small_ct().voxels.astype(np.float32)
    holed[1, 5, 5] = np.nan
    for image, cause in (
        (sitk.GetImageFromArray(holed), "NaN"),
        (sitk.GetImageFromArray(np.ones((4, 9, 9, 3), np.uint8), isVector=True), "colour"),
        (sitk.JoinSeries([to_itk(small_ct())] * 2), "2 volumes"),
    ):
        sitk.WriteImage(image, str(tmp_path / f"ct{suffix}"))
        assert cause in refused("run", tmp_path / f"ct{suffix}", "-o", tmp_path / "out")


@pytest.mark.parametrize("sizes", ["40000 40000 2", "512 512 20000", "2048 2048 2048"])
def test_limits_are_checked_from_the_header(tmp_path, sizes):
    path = tmp_path / "huge.nrrd"
    path.write_text(
        f"NRRD0004\ntype: short\ndimension: 3\nsizes: {sizes}\nendian: little\nencoding: raw\n\n"
    )
    with pytest.raises(GloReDiError, match="The limits are"):
        read_volume(path)


def test_a_flat_image_and_a_series_of_one_are_volumes(tmp_path):
    image = to_itk(small_ct(1))
    sitk.WriteImage(image[:, :, 0], str(tmp_path / "flat.nrrd"))
    sitk.WriteImage(sitk.JoinSeries([image]), str(tmp_path / "one.nii"))
    for name in ("flat.nrrd", "one.nii"):
        assert np.array_equal(read_volume(tmp_path / name).stack().hu, small_ct(1).voxels)


def test_nifti_scaling_and_units_are_applied(tmp_path):
    volume = small_ct()
    image = nibabel.Nifti1Image(
        (volume.voxels.T + 1024).astype(np.uint16), np.diag([-1e-3, -1e-3, 1e-3, 1]) @ volume.affine
    )
    image.header.set_slope_inter(1, -1024)
    image.header.set_xyzt_units("meter")
    nibabel.save(image, tmp_path / "ct.nii")
    assert_same(read_volume(tmp_path / "ct.nii"), volume)


@pytest.mark.parametrize(("write", "suffix"), [(write_nrrd, ".nrrd"), (write_nifti, ".nii.gz")])
def test_written_files_hold_their_place_even_when_sheared(tmp_path, write, suffix):
    volume, path = restored(small_ct(), (1, 0, 2), (-1, 1, 1)), tmp_path / f"ct{suffix}"
    write(volume, path)
    assert sitk.ReadImage(str(path)).IsSameImageGeometryAs(to_itk(volume))
    sheared = replace(
        volume, affine=volume.affine + [[0, 0, 0, 0], [0, 1.3, 0, 0], [0] * 4, [0] * 4]
    )
    write(sheared, path)
    assert_same(read_volume(path), sheared)


def test_cases_have_distinct_names_and_patients_by_folder(tmp_path):
    for name in (
        "all/p1/a.nrrd",
        "all/p1/a.nii",
        "all/p1/late/b.mha",
        "all/p2.nrrd",
        "all/._p2.nrrd",
    ):
        save(small_ct(1), tmp_path / name)
    cases = {case.name: case.patient for case in find_cases(tmp_path)}
    assert cases == {
        "all/p2": "/p2",
        "all/p1/a": "/p1",
        "all/p1/a-2": "/p1",
        "all/p1/late/b": "/p1",
    }


@pytest.mark.parametrize(("qform", "sform"), [(0, 0), (1, 0), (0, 2), (1, 1), (1, 2), (1, 4)])
def test_nifti_lies_where_itk_puts_it(tmp_path, qform, sform):
    affine = np.diag([-1, -1, 1, 1]) @ small_ct().affine
    image = nibabel.Nifti1Image(small_ct().voxels.T, None)
    image.header.set_qform(affine, qform)
    image.header.set_sform(affine + np.outer([40, 25, 0, 0], [0, 0, 0, 1]), sform)
    image.header["xyzt_units"] = 58
    nibabel.save(image, tmp_path / "ct.nii")
    assert to_itk(read_volume(tmp_path / "ct.nii")).IsSameImageGeometryAs(
        sitk.ReadImage(str(tmp_path / "ct.nii"))
    )


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_text_is_read(tmp_path):
    path = save(small_ct(), tmp_path / "ct.nrrd").rename(tmp_path / os.fsdecode(b"M\xfcller.nrrd"))
    assert_same(read_volume(path), small_ct())


def test_folders_of_phases_or_purposes_are_not_patients(tmp_path):
    for name in ("arterial/p1", "venous/p1", "imagesTr/p2", "labelsTr/p2", "p3/arterial"):
        save(small_ct(1), tmp_path / f"{name}.nii")
    assert sorted(case.patient for case in find_cases(tmp_path)) == [
        "/p1",
        "/p1",
        "/p2",
        "/p2",
        "/p3",
    ]


@pytest.mark.parametrize("format", ["nrrd", "dicom"])
def test_our_own_results_are_never_taken_for_scans(cli, tmp_path, format):
    cli(
        "run",
        save(small_ct(1), tmp_path / "a" / "ct.nrrd"),
        "-o",
        tmp_path / "a",
        "--format",
        format,
    )
    assert [case.name for case in find_cases(tmp_path)] == ["a/ct"]
