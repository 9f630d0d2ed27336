import pydicom
import pytest
from pydicom.data import get_testdata_file

from gloredi.errors import GloReDiError
from gloredi.io.segmentations import read_labels


def test_older_segmentations_have_a_layer_for_each_segment(tmp_path):
    header = "NRRD0004\ntype: uchar\ndimension: 4\nsizes: 2 2 2 2\nencoding: raw\nspace: RAS\n"
    header += "kinds: list domain domain domain\nspace directions: none (1,0,0) (0,1,0) (0,0,1)\n"
    header += "Segment0_Name:=a\nSegment1_Name:=b\n\n"
    (tmp_path / "a.nrrd").write_bytes(header.encode() + bytes([1, 0] * 5 + [1, 1] * 3))
    layers = read_labels(tmp_path / "a.nrrd")
    assert [(one.voxels.sum(), names) for one, names in layers] == [(8, {1: "a"}), (3, {1: "b"})]


@pytest.mark.parametrize(
    ("name", "extension"), [("liver.dcm", "QuantitativeReporting"), ("rtstruct.dcm", "SlicerRT")]
)
def test_dicom_segments_come_with_the_way_to_convert_them(tmp_path, name, extension):
    pydicom.dcmread(get_testdata_file(name), force=True).save_as(tmp_path / "segments")
    for path in (tmp_path, tmp_path / "segments"):
        with pytest.raises(GloReDiError, match=f"{extension} .*seg.nrrd"):
            read_labels(path)
