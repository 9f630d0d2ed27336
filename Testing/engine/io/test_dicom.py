import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.data import get_testdata_file
from scipy.spatial.transform import Rotation

from gloredi.errors import GloReDiError
from gloredi.io.dicom_export import study_of, write_dicom
from gloredi.io.volumes import read_volume
from support.dicom import NAME, PATIENT_ID, write_series
from support.phantoms import restored, save, small_ct


def tilted(slices=4):
    volume = small_ct(slices)
    affine = volume.affine.copy()
    affine[:3, :2] = Rotation.from_euler("x", 15, degrees=True).as_matrix() @ affine[:3, :2]
    return replace(volume, affine=affine)


def headers(folder):
    return [pydicom.dcmread(path) for path in sorted(folder.iterdir())]


def test_the_only_stack_is_found_among_everything_else(tmp_path):
    volume = small_ct(4)
    files = write_series(tmp_path / "a" / "b", volume, SeriesInstanceUID="1.2.3")
    write_series(
        tmp_path, small_ct(2), prefix="scout", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]
    )
    write_series(tmp_path, small_ct(1), prefix="tracker")
    write_series(
        tmp_path,
        restored(small_ct(1), (0, 2, 1), (1, 1, 1)),
        prefix="key",
        SeriesInstanceUID="1.2.3",
    )
    for name in ("test-SR.dcm", "MR_small.dcm", "SC_rgb_rle.dcm", "DICOMDIR"):
        shutil.copy(get_testdata_file(name), tmp_path)
    shutil.copy(files[0], tmp_path / "copy of a slice.DCM")
    (tmp_path / "README.TXT").write_text("hello")
    (tmp_path / "empty").touch()
    found = read_volume(tmp_path)
    assert np.array_equal(found.voxels, volume.voxels)
    assert np.allclose(found.affine, volume.affine)


def test_several_series_are_listed_to_choose_from(tmp_path):
    write_series(tmp_path, small_ct(2), prefix="a", SeriesInstanceUID="1.2.3")
    write_series(tmp_path, small_ct(3), prefix="b", SeriesInstanceUID="1.2.4")
    for wrong in (None, "9.9"):
        with pytest.raises(GloReDiError, match=r"choose one:\n  1.2.3 .*\n  1.2.4 .*3 of 64x64"):
            read_volume(tmp_path, wrong)
    assert len(read_volume(tmp_path, "1.2.4").voxels) == 3


def test_phases_of_one_series_are_never_interleaved(tmp_path):
    for phase in (1, 2):
        write_series(
            tmp_path,
            small_ct(seed=phase),
            prefix=f"p{phase}-",
            SeriesInstanceUID="1.2",
            AcquisitionNumber=phase,
            FrameOfReferenceUID="1.3",
        )
    assert np.array_equal(read_volume(tmp_path, "1.2#2").voxels, small_ct(seed=2).voxels)
    write_series(
        tmp_path,
        small_ct(),
        prefix="again",
        SeriesInstanceUID="1.2",
        AcquisitionNumber=2,
        FrameOfReferenceUID="1.3",
    )
    with pytest.raises(GloReDiError, match="several images at one position"):
        read_volume(tmp_path, "1.2#2")


def test_compressed_files_read_like_plain_ones(tmp_path):
    plain = read_volume(get_testdata_file("693_UNCR.dcm"))
    assert np.array_equal(read_volume(get_testdata_file("693_J2KR.dcm")).voxels, plain.voxels)
    rle, deflated, bare = write_series(tmp_path, small_ct())
    image = pydicom.dcmread(rle)
    image.compress(pydicom.uid.RLELossless)
    image.save_as(rle)
    image = pydicom.dcmread(deflated)
    image.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    image.save_as(deflated)
    image = pydicom.dcmread(bare)
    image.preamble, image.file_meta = None, pydicom.FileMetaDataset()
    image.save_as(bare, implicit_vr=False)
    assert np.array_equal(read_volume(tmp_path).voxels, small_ct().voxels)


@pytest.mark.parametrize("intercepts", [None, (-1024, -1000)])
def test_enhanced_multi_frame_ct(tmp_path, intercepts):
    image = pydicom.dcmread(get_testdata_file("eCT_Supplemental.dcm"))
    frames = image.PerFrameFunctionalGroupsSequence
    if intercepts:
        del image.SharedFunctionalGroupsSequence[0].PixelValueTransformationSequence
        for frame, intercept in zip(frames, intercepts, strict=True):
            frame.PixelValueTransformationSequence = [pydicom.Dataset()]
            frame.PixelValueTransformationSequence[0].update(
                {"RescaleSlope": 1, "RescaleIntercept": intercept}
            )
    image.save_as(tmp_path / "ct")
    volume = read_volume(tmp_path / "ct")
    for frame, stored, intercept in zip(
        frames, image.pixel_array, intercepts or (-1024, -1024), strict=True
    ):
        k = volume.locate(frame.PlanePositionSequence[0].ImagePositionPatient)[0]
        assert np.array_equal(volume.voxels[k], stored.astype(int) + intercept)


def test_fractional_slopes_are_kept(tmp_path):
    write_series(tmp_path, small_ct(), RescaleSlope=0.5)
    assert np.array_equal(read_volume(tmp_path).voxels, (small_ct().voxels + 1024) / 2 - 1024)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("length", [0, 100, 140, 300, 420, 600, 800, 2000, -10])
def test_a_truncated_slice_is_never_silently_left_out(tmp_path, length, compress):
    last = write_series(tmp_path, small_ct())[-1]
    if compress:
        image = pydicom.dcmread(last)
        image.compress(pydicom.uid.RLELossless)
        image.save_as(last)
    last.write_bytes(last.read_bytes()[:length])
    with pytest.raises(GloReDiError, match=f"{last.name} is truncated"):
        read_volume(tmp_path)


def test_mr_and_other_files_are_refused_by_name(refused, tmp_path):
    assert "modality MR" in refused(
        "run", get_testdata_file("MR_small.dcm"), "-o", tmp_path / "out"
    )
    assert "no CT slices" in refused("run", tmp_path, "-o", tmp_path / "out")
    assert "does not exist" in refused("run", tmp_path / "gone", "-o", tmp_path / "out")


def test_a_ct_without_its_geometry_is_refused_for_that(tmp_path):
    file = write_series(tmp_path, small_ct(1), PixelSpacing=None)[0]
    with pytest.raises(GloReDiError, match="lacks its pixel spacing"):
        read_volume(file)


def test_a_tilted_series_is_scanned_as_acquired_and_stays_in_place(cli, tmp_path):
    write_series(tmp_path / "tilted", tilted())
    write_series(tmp_path / "upright", small_ct(4))
    for name, format in (("tilted", "nrrd"), ("upright", "nrrd"), ("tilted", "nifti")):
        assert (
            cli("run", tmp_path / name, "-o", tmp_path / f"{name}-{format}", "--format", format)[0]
            == 0
        )
    for path in ("tilted-nrrd/gloredi.nrrd", "tilted-nifti/gloredi.nii.gz"):
        result = read_volume(tmp_path / path)
        assert np.allclose(result.affine, tilted().affine, atol=1e-4)
        upright = read_volume(tmp_path / "upright-nrrd/gloredi.nrrd")
        assert np.abs(result.voxels - upright.voxels).max() <= 2


def test_uneven_slices_keep_their_positions_or_are_refused(cli, refused, tmp_path):
    origins = np.array([[-200, -180, z] for z in (0, 2, 4, 14)])
    write_series(tmp_path / "ct", tilted(), origins)
    assert "unevenly spaced" in refused(
        "run", tmp_path / "ct", "-o", tmp_path / "out", "--format", "nrrd"
    )
    assert "unevenly spaced" in cli("run", tmp_path / "ct", "-o", tmp_path / "out")[1]
    assert np.allclose(
        [one.ImagePositionPatient for one in headers(tmp_path / "out" / "gloredi-dicom")], origins
    )


@pytest.fixture
def exported(cli, tmp_path):
    source = pydicom.dcmread(write_series(tmp_path / "ct", small_ct())[0])
    assert cli("run", tmp_path / "ct", "-o", tmp_path / "out", "--format", "dicom")[0] == 0
    return source, [
        one
        for name in ("reference", "fbp", "gloredi")
        for one in headers(tmp_path / "out" / f"{name}-dicom")
    ]


def test_export_is_new_derived_series_of_the_same_study(exported):
    source, images = exported
    assert len({one.SOPInstanceUID for one in [source, *images]}) == 10
    assert len({one.SeriesInstanceUID for one in [source, *images]}) == 4
    for one in images:
        assert (one.PatientName, one.PatientID) == (NAME, PATIENT_ID)
        assert (one.StudyInstanceUID, one.FrameOfReferenceUID) == (
            source.StudyInstanceUID,
            source.FrameOfReferenceUID,
        )
        assert one.ImageType[:2] == ["DERIVED", "SECONDARY"]
        assert one.SeriesDescription.endswith("simulated, not for diagnosis")


def test_export_passes_dciodvfy(cli, exported, tmp_path):
    if not shutil.which("dciodvfy"):
        pytest.skip("dciodvfy (dicom3tools) is not installed")
    cli(
        "run",
        save(small_ct(1), tmp_path / "ct.nrrd"),
        "-o",
        tmp_path / "nameless",
        "--format",
        "dicom",
    )
    for file in (exported[1][-1].filename, tmp_path / "nameless" / "fbp-dicom" / "00001.dcm"):
        said = subprocess.run(
            ["dciodvfy", file], capture_output=True, text=True, errors="replace"
        ).stderr
        assert "CTImage" in said
        assert "Error" not in said


@pytest.mark.parametrize("orientation", [((0, 1, 2), (1, 1, 1)), ((2, 0, 1), (-1, 1, -1))])
def test_export_loads_back_in_place_with_its_values(tmp_path, orientation):
    volume = replace(small_ct(), voxels=small_ct().voxels.astype(np.float32))
    volume.voxels[0, 0, :2] = -1000.4, 3071
    write_dicom(restored(volume, *orientation), tmp_path / "ct", study_of(None), "FBP", 1)
    image = sitk.DICOMOrient(
        sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "ct"))), "LPS"
    )
    assert np.array_equal(sitk.GetArrayFromImage(image), volume.voxels.round())
    assert image.GetOrigin() + image.GetSpacing() == pytest.approx(
        [*volume.affine[:3, 3], *volume.spacing_mm[::-1]]
    )


def test_a_real_series_reads_as_itk_reads_it(data):
    folder = data / "ct" / "validation-series" / "CRLM-CT-1004"
    image, volume = (
        sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))),
        read_volume(folder),
    )
    assert np.array_equal(volume.voxels, sitk.GetArrayFromImage(image))
    assert [*volume.affine[:3, 3], *volume.spacing_mm[::-1]] == pytest.approx(
        image.GetOrigin() + image.GetSpacing()
    )


def test_phases_at_offset_positions_are_apart_and_consecutive_acquisitions_are_not(tmp_path):
    for folder, offset in (("phases", 2.5), ("steps", 20)):
        for phase in (0, 1):
            origins = small_ct(4).slice_origins() + [0, 0, phase * offset]
            write_series(
                tmp_path / folder,
                small_ct(4),
                origins,
                f"p{phase}-",
                SeriesInstanceUID="1.2",
                AcquisitionNumber=phase,
            )
    assert len(read_volume(tmp_path / "phases", "1.2#1").voxels) == 4
    assert len(read_volume(tmp_path / "steps").voxels) == 8


def test_positions_rounded_to_a_tenth_are_even(tmp_path):
    origins = np.array([[0, 0, round(0.049 + 0.625 * k, 1)] for k in range(13)])
    write_series(tmp_path, small_ct(13), origins, SliceThickness=None)
    assert read_volume(tmp_path).origins is None
