"""Tags that part a series, and tags that only seem to."""

import pytest

from gloredi.errors import GloReDiError
from gloredi.io.cases import find_cases
from gloredi.io.volumes import read_volume
from support.dicom import ct_image, tissues, write_images

HEIGHTS = [0, 2, 4, 6, 8, 10]


@pytest.mark.parametrize(
    ("keyword", "usual", "odd"),
    [
        ("NominalPercentageOfCardiacPhase", 75, 74),
        ("SliceThickness", 2, 2.01),
        ("ConvolutionKernel", "B30f", None),
        ("AcquisitionNumber", 1, None),
    ],
)
def test_a_tag_that_wavers_along_an_even_series_splits_nothing(tmp_path, keyword, usual, odd):
    images = [ct_image(z, **{keyword: odd if z in (2, 6) else usual}) for z in HEIGHTS]
    assert tissues(read_volume(write_images(tmp_path, images))) == HEIGHTS


@pytest.mark.parametrize(
    ("keyword", "values"),
    [
        ("ContentTime", ("120010", "120050")),
        ("ImageComments", ("Smith 35%", "Smith 75%")),
        ("SeriesDescription", ("Smith 35%", "Smith 75%")),
        ("ScanOptions", ("TP35PC", "TP75PC")),
    ],
)
def test_phases_that_only_a_time_or_free_text_names_are_found(tmp_path, keyword, values):
    images = [ct_image(z, z + 100 * n, **{keyword: values[n]}) for z in HEIGHTS for n in (0, 1)]
    with pytest.raises(GloReDiError, match="1.2#2") as refusal:
        read_volume(write_images(tmp_path, images))
    volumes = [case.read() for case in find_cases(tmp_path)]
    assert list(map(tissues, volumes)) == [HEIGHTS, [z + 100 for z in HEIGHTS]]
    assert not any(word in f"{refusal.value} {volumes[0].notes}" for word in ("Smith", "#all"))


def test_stacks_between_each_others_slices_can_be_read_as_one(tmp_path):
    write_images(tmp_path, [ct_image(z, AcquisitionNumber=z % 4) for z in HEIGHTS])
    with pytest.raises(GloReDiError, match="If they are one scan, use series='1.2#all'"):
        read_volume(tmp_path)
    whole = read_volume(tmp_path, "1.2#all")
    assert tissues(whole) == HEIGHTS
    assert "merged by position" in whole.notes[0]
