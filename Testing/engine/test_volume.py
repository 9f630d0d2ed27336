import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gloredi.errors import GloReDiError
from gloredi.hounsfield import check_values
from gloredi.volume import Volume
from support.phantoms import ORIENTATIONS, restored, sample_hu, small_ct, to_itk


@st.composite
def volumes(draw):
    shape = draw(st.tuples(*[st.integers(2, 7)] * 3))
    spacing = draw(st.tuples(*[st.floats(0.3, 5)] * 3))
    affine = np.diag([*spacing, 1])
    affine[:3, :3] = (
        Rotation.from_rotvec(draw(st.tuples(*[st.floats(-0.3, 0.3)] * 3))).as_matrix()
        @ affine[:3, :3]
    )
    affine[:3, 3] = 11, -22, 33
    return Volume(np.arange(np.prod(shape), dtype=np.int16).reshape(shape), affine)


@given(volumes(), st.sampled_from(ORIENTATIONS))
def test_the_stack_is_what_itk_calls_lps_however_it_is_stored(volume, orientation):
    stored = restored(volume, *orientation)
    lps, stack = sitk.DICOMOrient(to_itk(stored), "LPS"), stored.stack()
    assert np.array_equal(stack.hu, sitk.GetArrayFromImage(lps))
    assert stack.spacing_mm == pytest.approx(lps.GetSpacing()[1::-1])
    back = stored.with_stack(stack.hu)
    assert np.array_equal(back.voxels, stored.voxels)
    assert np.allclose(back.affine, stored.affine)


@given(volumes(), st.sampled_from(ORIENTATIONS))
def test_a_range_of_slices_keeps_its_place_and_its_numbers(volume, orientation):
    stored = restored(volume, *orientation)
    slices = (1, stored.slice_count - 1)
    stack = stored.stack(slices)
    assert np.array_equal(stack.hu, volume.voxels[list(stack.numbers)])
    part = to_itk(stored.with_stack(stack.hu, slices))
    point, whole = part.TransformIndexToPhysicalPoint((0, 0, 0)), to_itk(volume)
    assert part[0, 0, 0] == whole[whole.TransformPhysicalPointToIndex(point)]
    index, row, column = stored.locate(point)
    assert stored.stack((index, index)).hu[0, round(row), round(column)] == part[0, 0, 0]


@given(volumes(), st.sampled_from(ORIENTATIONS))
def test_resampled_slices_cover_the_same_field(volume, orientation):
    stored = restored(volume, *orientation)
    corners = []
    for one in (stored, stored.with_stack(np.zeros((stored.slice_count, 9, 4)))):
        ends = [(-0.5,) * 3, tuple(n - 0.5 for n in one.voxels.shape[::-1])]
        corners.append([to_itk(one).TransformContinuousIndexToPhysicalPoint(end) for end in ends])
    assert np.allclose(*corners)


def test_a_point_is_found_among_uneven_slices():
    even = small_ct(4)
    origins = even.affine[:3, 3] + np.array([[0, 0, 0], [0, 1, 2], [0, 2, 4], [0, 15, 30]])
    volume = Volume.placed(even.voxels, even.affine[:3, :2].T, origins, 1, None)
    assert volume.locate(origins[2] + even.affine[:3, :2] @ [7, 9]) == pytest.approx((2, 9, 7))


def on_grid(plane, pixel_mm=0.86):
    return Volume(np.asarray(plane)[None], np.diag([pixel_mm, pixel_mm, 1, 1]))


def padded(hu, value):
    axis = np.arange(512) - 255.5
    return np.where(np.hypot(axis, axis[:, None]) > 256, value, hu)


def mr():
    import pydicom.data

    return pydicom.dcmread(pydicom.data.get_testdata_file("MR2_UNCR.dcm")).pixel_array


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda hu: (hu + 1000) / 2186, "0-1"),
        (lambda hu: (hu - hu.mean()) / hu.std(), "rescaled"),
        (lambda hu: ((hu + 1000) / 2186 * 255).astype(np.uint8), "0-255"),
        (lambda hu: ((hu.clip(-160, 240) + 160) / 400 * 255).astype(np.uint8), "0-255"),
        (lambda hu: ((hu.clip(-160, 240) + 160) / 400 * 255)[220:340, 190:310], "0-255"),
        (lambda hu: hu + 1024, "shifted by 1024"),
        (lambda hu: (hu + 1024)[250:300, 120:170], "shifted by 1024"),
        (lambda hu: padded(hu + 1024, -2000), "shifted by 1024"),
        (lambda hu: padded(hu + 1024, -1024), "shifted by 1024"),
        (lambda hu: (hu > -500).astype(np.uint8) + (hu > 300), "label map"),
        (lambda hu: np.zeros_like(hu), "all the same"),
        (lambda hu: mr(), "no air"),
    ],
)
def test_values_that_are_not_hu_are_refused_with_their_cause(change, cause):
    volume = on_grid(change(sample_hu()))
    with pytest.raises(GloReDiError, match=cause):
        check_values(volume)
    check_values(volume, plausible=False)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e6])
def test_values_that_cannot_be_scanned_have_no_override(bad):
    with pytest.raises(GloReDiError, match="NaN|limit"):
        check_values(on_grid(padded(sample_hu(), bad)), plausible=False)


def test_every_tight_crop_of_a_real_body_is_accepted():
    hu, accepted = sample_hu(), 0
    for width in (16, 32, 64, 128):
        for row in range(190, 390 - width, 12):
            for column in range(110, 410 - width, 12):
                check_values(on_grid(hu[row : row + width, column : column + width]))
                accepted += 1
    assert accepted > 500
