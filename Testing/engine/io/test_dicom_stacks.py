"""Which images make a stack. Each slice's disc has its height as its value, unless one is given."""

import shutil

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom.uid import generate_uid

from gloredi.errors import GloReDiError
from gloredi.io.cases import find_cases
from gloredi.io.volumes import read_volume
from support.dicom import ct_image, disc_hu, item, tissues, write_images

HEIGHTS = [0, 2, 4, 6, 8, 10]


def read(folder, images, series=None):
    return read_volume(write_images(folder, images), series)


def said(volume):
    return " ".join(volume.notes)


def stacks(folder):
    return [tissues(case.read()) for case in find_cases(folder)]


def test_a_plain_series_has_nothing_to_say(tmp_path):
    assert read(tmp_path, map(ct_image, HEIGHTS)).notes == ()


@pytest.mark.parametrize(
    "tags",
    [{}, {"AcquisitionNumber": 9}, {"InstanceNumber": 99}, {"ImagePositionPatient": [0, 0, 4.01]}],
)
def test_a_slice_that_came_twice_is_read_once_and_that_is_told(tmp_path, caplog, tags):
    again = ct_image(4, **tags)
    again.compress(pydicom.uid.RLELossless)
    volume = read(tmp_path, [*map(ct_image, HEIGHTS), again])
    assert tissues(volume) == HEIGHTS
    assert "repeated another" in said(volume)
    assert "repeated another" in caplog.text
    assert stacks(tmp_path) == [HEIGHTS]


def test_different_images_under_one_uid_are_not_taken_for_copies(tmp_path):
    images = [ct_image(z, z + more, SOPInstanceUID="1.9") for z in HEIGHTS for more in (0, 50)]
    with pytest.raises(GloReDiError, match=r"one position \(in I00 and I01\)"):
        read(tmp_path, images)


@pytest.mark.parametrize("offset", [0, 1])
@pytest.mark.parametrize(
    ("keyword", "values"),
    [
        ("NominalPercentageOfCardiacPhase", (5, 40)),
        ("NominalPercentageOfRespiratoryPhase", (0, 50)),
        ("TemporalPositionIdentifier", (9, 10)),
        ("ConvolutionKernel", ("B30f", "B70f")),
        ("KVP", (80, 140)),
        ("AcquisitionNumber", (1, 2)),
        ("ImageType", (["DERIVED", "A"], ["DERIVED", "B"])),
    ],
)
def test_phases_are_stacks_of_their_own(tmp_path, keyword, values, offset):
    images = [
        ct_image(z + offset * phase, z + 100 * phase, **{keyword: value})
        for z in HEIGHTS
        for phase, value in enumerate(values)
    ]
    with pytest.raises(GloReDiError, match=r"1.2#1 .*images: 6 .*\n.*1.2#2 .*images: 6"):
        read(tmp_path, images)
    assert tissues(read_volume(tmp_path, "1.2#2")) == [z + 100 for z in HEIGHTS]
    assert stacks(tmp_path) == [HEIGHTS, [z + 100 for z in HEIGHTS]]


@pytest.mark.parametrize(
    "tags",
    [
        lambda k, phase: {"InstanceNumber": 6 * phase + k + 1},
        lambda k, phase: {"InstanceNumber": 3 * k + phase + 1},
        lambda k, phase: {"TriggerTime": 300 * phase + 7 * k},
        lambda k, phase: {"AcquisitionTime": f"12{phase:02}{k:02}"},
        lambda k, phase: {"AcquisitionNumber": 6 * phase + k},
        lambda k, phase: {"AcquisitionNumber": 2 * phase + k // 3},
        lambda k, phase: {"AcquisitionNumber": k // 3, "NominalPercentageOfCardiacPhase": phase},
    ],
)
def test_phases_are_found_from_their_order_alone(tmp_path, tags):
    pairs = [(k, phase) for k in range(6) for phase in (2, 0, 1)]
    write_images(tmp_path, [ct_image(2 * k, 2 * k + 100 * p, **tags(k, p)) for k, p in pairs])
    assert stacks(tmp_path) == [[z + 100 * phase for z in HEIGHTS] for phase in range(3)]


def test_a_phase_that_lacks_a_slice_borrows_none(tmp_path):
    images = [
        ct_image(z, z + p, NominalPercentageOfCardiacPhase=p) for z in HEIGHTS for p in (40, 75)
    ]
    volume = read(tmp_path, images[:5] + images[6:], "1.2#2")
    assert tissues(volume) == [75, 77, 81, 83, 85]
    assert "missing after slice 1" in said(volume)
    assert "this stack is cardiac phase 75" in said(volume)


@pytest.mark.parametrize("keyword", ["AcquisitionNumber", "InstanceNumber"])
def test_passes_that_overlap_are_one_stack_and_each_can_be_chosen(tmp_path, keyword):
    def tags(part, z):
        return {keyword: part if keyword == "AcquisitionNumber" else 100 * part + z}

    images = [ct_image(z, **tags(1, z)) for z in HEIGHTS]
    images += [ct_image(z + 8, z + 108, **tags(2, z)) for z in HEIGHTS]
    volume = read(tmp_path, images)
    assert tissues(volume) == [*HEIGHTS, 112, 114, 116, 118]
    assert volume.origins is None
    assert "At 2 positions" in said(volume)
    assert tissues(read_volume(tmp_path, "1.2#2")) == [z + 108 for z in HEIGHTS]


def test_passes_that_overlap_between_each_others_slices_keep_them_all(tmp_path):
    images = [ct_image(z + 7 * part, AcquisitionNumber=part) for z in HEIGHTS for part in (0, 1)]
    volume = read(tmp_path, images)
    assert volume.origins[:, 2].tolist() == tissues(volume) == sorted([*HEIGHTS, *range(7, 18, 2)])
    assert "joined from 2 passes" in said(volume)


def test_a_repeat_does_not_hide_phases_at_offset_positions(tmp_path):
    pairs = [(z + phase, phase) for z in HEIGHTS for phase in (0, 1)]
    write_images(
        tmp_path, [ct_image(z, TemporalPositionIdentifier=p) for z, p in [*pairs, pairs[4]]]
    )
    assert stacks(tmp_path) == [HEIGHTS, [z + 1 for z in HEIGHTS]]


def test_passes_that_only_their_numbers_betray_are_told(tmp_path):
    heights = [*HEIGHTS, *(z + 1 for z in HEIGHTS)]
    volume = read(tmp_path, [ct_image(z, InstanceNumber=n) for n, z in enumerate(heights)])
    assert "2 passes, which were merged" in said(volume)


def test_one_file_of_a_series_says_that_there_are_more(tmp_path):
    write_images(tmp_path, map(ct_image, HEIGHTS))
    for name in ("I00", "I05"):
        assert "Give its folder" in said(read_volume(tmp_path / name))


def test_a_makers_private_objects_are_no_slices(tmp_path):
    private = ct_image(0, SOPClassUID="1.3.12.2.1107.5.9.1", SeriesInstanceUID="1.4")
    del private.PixelData, private.Rows
    assert tissues(read(tmp_path, [*map(ct_image, HEIGHTS), private])) == HEIGHTS


def test_a_slice_cut_off_at_any_byte_of_its_header_is_refused(tmp_path):
    last = write_images(tmp_path, map(ct_image, HEIGHTS[:3])) / "I02"
    whole = last.read_bytes()
    for length in range(120, len(whole) - 24 * 24 * 2 + 2):
        last.write_bytes(whole[:length])
        with pytest.raises(GloReDiError, match="I02 is truncated"):
            read_volume(tmp_path)


def test_tags_that_change_along_the_body_split_nothing(tmp_path):
    images = [
        ct_image(z, SliceThickness=1 + (2 < z < 8), KVP=120 + z // 6, AcquisitionNumber=z)
        for z in HEIGHTS
    ]
    assert tissues(read(tmp_path, images)) == HEIGHTS


@pytest.mark.parametrize("keywords", ["SeriesInstanceUID", "SeriesInstanceUID StudyInstanceUID"])
def test_slices_with_a_series_uid_each_are_one_stack(tmp_path, keywords):
    images = [ct_image(z, **{one: generate_uid() for one in keywords.split()}) for z in HEIGHTS]
    assert "different series UIDs" in said(read(tmp_path, images))
    assert stacks(tmp_path) == [HEIGHTS]


def test_a_damaged_slice_among_those_is_refused(tmp_path):
    write_images(tmp_path, [ct_image(z, SeriesInstanceUID=generate_uid()) for z in HEIGHTS])
    (tmp_path / "I05").write_bytes((tmp_path / "I05").read_bytes()[:-9])
    with pytest.raises(GloReDiError, match="I05 is truncated"):
        read_volume(tmp_path)


def test_images_that_all_give_one_position_are_refused_for_that(tmp_path):
    with pytest.raises(GloReDiError, match="All 6 images of the series give one position"):
        read(tmp_path, [ct_image(0, z, InstanceNumber=z) for z in HEIGHTS])


def test_slices_with_a_series_uid_and_a_folder_each_are_one_case(tmp_path):
    for z in HEIGHTS:
        write_images(tmp_path / "p" / str(z), [ct_image(z, SeriesInstanceUID=generate_uid())])
    assert stacks(tmp_path) == [HEIGHTS]


@pytest.mark.parametrize("odd", [4, 10])
@pytest.mark.parametrize(
    "tags", [{"SeriesInstanceUID": "1.7"}, {"SeriesInstanceUID": None}, {"PatientID": None}]
)
def test_a_slice_with_another_identity_stays_in_its_stack(tmp_path, tags, odd):
    write_images(tmp_path, [ct_image(z, **tags if z == odd else {}) for z in HEIGHTS])
    assert stacks(tmp_path) == [HEIGHTS]


def test_patients_are_never_merged(tmp_path):
    write_images(tmp_path / "one", [ct_image(z, PatientID=str(z)) for z in HEIGHTS])
    assert stacks(tmp_path / "one") == [[z] for z in HEIGHTS]
    for name, start in (("a", 0), ("b", 12)):
        write_images(
            tmp_path / "two" / name, [ct_image(start + z, PatientID=name) for z in HEIGHTS]
        )
    assert len(stacks(tmp_path / "two")) == 2
    with pytest.raises(GloReDiError, match="several CT series"):
        read_volume(tmp_path / "two")


def test_a_series_over_folders_is_one_case_though_they_share_a_slice(tmp_path):
    write_images(tmp_path / "p" / "cd1", map(ct_image, HEIGHTS[:4]))
    write_images(tmp_path / "p" / "cd2", map(ct_image, HEIGHTS[3:]))
    assert stacks(tmp_path) == [HEIGHTS]
    shutil.rmtree(tmp_path / "p" / "cd2")
    shutil.copytree(tmp_path / "p", tmp_path / "copy")
    assert stacks(tmp_path) == [HEIGHTS[:4]] * 2


def test_bolus_tracking_is_left_out_with_a_word(tmp_path):
    tracking = [ct_image(3, hu, SeriesInstanceUID="1.3", SeriesNumber=1) for hu in (50, 90, 140)]
    volume = read(tmp_path, [*map(ct_image, HEIGHTS), *tracking])
    assert tissues(volume) == HEIGHTS
    assert "bolus tracking: 3" in said(volume)


@pytest.mark.parametrize(("usual", "odd"), [(2, 2.002), (0.703125, 0.7), (0.0123456, 0.0123)])
@pytest.mark.parametrize("at", [0, 6])
def test_a_rounded_spacing_drops_no_slice(tmp_path, usual, odd, at):
    volume = read(
        tmp_path, [ct_image(z, PixelSpacing=[odd if z == at else usual] * 2) for z in HEIGHTS]
    )
    assert tissues(volume) == HEIGHTS
    assert volume.spacing_mm[1] == pytest.approx(usual)


@pytest.mark.parametrize(
    ("usual", "odd", "cause"),
    [
        ({}, {"PixelSpacing": [2.2, 2.2]}, "of 2.2 mm"),
        ({"PixelSpacing": [0.01, 0.01]}, {"PixelSpacing": [0.0109, 0.0109]}, "of 0.0109 mm"),
        ({}, {"hu": disc_hu(4)[:20]}, "24x20"),
        ({}, {"ImageOrientationPatient": [1, 0, 0, 0, 0.99863, 0.05234]}, "turned"),
    ],
)
@pytest.mark.parametrize("at", [4, 10])
def test_a_slice_on_another_grid_is_named(tmp_path, usual, odd, cause, at):
    write_images(tmp_path, [ct_image(z, **odd if z == at else usual) for z in HEIGHTS])
    for attempt in (lambda: read_volume(tmp_path), find_cases(tmp_path)[0].read):
        with pytest.raises(GloReDiError, match=f"I0{at // 2} .*{cause}"):
            attempt()
    assert len(read_volume(tmp_path, "1.2#1").voxels) == 5


@given(st.floats(0.005, 10), st.integers(1, 4), st.floats(-500, 500))
def test_a_missing_slice_is_seen_at_any_scale(tmp_path_factory, step, gone, start):
    def image(k):
        z = float(f"{start + k * step:.6f}")
        return ct_image(z, k, PixelSpacing=[f"{step:.6f}"] * 2)

    folder = tmp_path_factory.mktemp("ct")
    assert read(folder, map(image, range(6))).origins is None
    (folder / f"I0{gone}").unlink()
    volume = read_volume(folder)
    assert volume.origins[:, 2] == pytest.approx(start + np.array(tissues(volume)) * step, abs=1e-5)
    assert f"missing after slice {gone - 1}" in said(volume)


@pytest.mark.parametrize("content", [bytes(2000), b"<html>Not found</html>" * 20])
def test_a_slice_that_is_no_longer_dicom_is_not_left_out(tmp_path, content):
    write_images(tmp_path, map(ct_image, HEIGHTS))
    (tmp_path / "I05").write_bytes(content)
    with pytest.raises(GloReDiError, match="I05 is truncated or damaged"):
        read_volume(tmp_path)


@pytest.mark.parametrize(
    ("tags", "step"),
    [
        ({"SpacingBetweenSlices": 3, "SliceThickness": 1}, 3),
        ({"SpacingBetweenSlices": 0, "SliceThickness": 1}, 1),
        ({"GridFrameOffsetVector": [0, 4, 8, 12, 16, 20]}, 4),
        (
            {
                "SharedFunctionalGroupsSequence": [
                    item(PixelMeasuresSequence=[item(SpacingBetweenSlices=2)])
                ]
            },
            2,
        ),
        ({"SliceThickness": 2, "ImagePositionPatient": None}, 2),
        ({"SliceThickness": 2, "PerFrameFunctionalGroupsSequence": [item() for _ in HEIGHTS]}, 2),
    ],
)
@pytest.mark.parametrize("compress", [False, True])
def test_frames_without_positions_are_all_read(tmp_path, tags, step, compress):
    image = ct_image(0, np.stack([disc_hu(z) for z in HEIGHTS]), **tags)
    if compress:
        image.compress(pydicom.uid.RLELossless)
    volume = read(tmp_path, [image])
    assert tissues(volume) == HEIGHTS
    assert volume.spacing_mm[0] == step
    assert "no positions of their own" in said(volume)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({}, "neither their positions nor their spacing"),
        ({"SliceThickness": 2, "NumberOfFrames": 4}, "pixels of 6 frames, but its header says 4"),
        ({"PerFrameFunctionalGroupsSequence": [item()] * 5}, "6 frames, but describes 5"),
        ({"NumberOfFrames": 2**31 - 1}, "the limit is"),
    ],
)
def test_frames_that_cannot_be_placed_are_refused(tmp_path, tags, cause):
    with pytest.raises(GloReDiError, match=cause):
        read(tmp_path, [ct_image(0, np.stack([disc_hu(z) for z in HEIGHTS]), **tags)])


@pytest.mark.parametrize(
    ("group", "keyword"),
    [
        ("FrameContentSequence", "TemporalPositionIndex"),
        ("FrameContentSequence", "StackID"),
        ("CardiacSynchronizationSequence", "NominalPercentageOfCardiacPhase"),
    ],
)
def test_the_phases_of_one_enhanced_file(tmp_path, group, keyword):
    pairs = [(z, phase) for z in reversed(HEIGHTS) for phase in (1, 2)]
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])],
            **{group: [item(**{keyword: str(phase) if keyword == "StackID" else phase})]},
        )
        for z, phase in pairs
    ]
    hu = np.stack([disc_hu(z + 100 * phase) for z, phase in pairs])
    write_images(tmp_path, [ct_image(0, hu, PerFrameFunctionalGroupsSequence=frames)])
    assert stacks(tmp_path) == [[z + 100 * phase for z in HEIGHTS] for phase in (1, 2)]
