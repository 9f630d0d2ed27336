"""From stored values to HU, whatever else a header holds."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.data import get_testdata_file
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from gloredi.errors import GloReDiError
from gloredi.io.dicom_values import without_padding
from gloredi.io.volumes import read_volume
from gloredi.volume import Volume
from support.dicom import RADIUS, ct_image, disc_hu, item, tissues, write_images


def with_raw(image, keyword, raw):
    tag = Tag(keyword)
    vr = pydicom.datadict.dictionary_VR(tag)[:2]
    image[tag] = RawDataElement(tag, vr, len(raw), raw, 0, False, True)
    image.set_original_encoding(False, True, "iso8859")
    return image


def read(folder, *images):
    return read_volume(write_images(folder, images))


UNNEEDED = """SpacingBetweenSlices SliceThickness SliceLocation InstanceNumber SeriesNumber KVP
AcquisitionNumber AcquisitionTime TriggerTime ImageType WindowCenter GantryDetectorTilt HighBit
NumberOfFrames PixelAspectRatio ImagerPixelSpacing PatientBirthDate RescaleType PlanarConfiguration
NominalPercentageOfCardiacPhase SmallestImagePixelValue PhotometricInterpretation"""


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "raw", [b"", b"0 ", b"-1", b"n/a\\x ", b"nan ", b"\xff\xfe\xfd\xfc\xfb\xfa"]
)
@pytest.mark.parametrize("compress", [False, True])
def test_tags_that_are_not_needed_never_stop_a_series(tmp_path, raw, compress):
    images = [ct_image(z) for z in (0, 2, 4)]
    for image in images:
        if compress:
            image.compress(pydicom.uid.RLELossless)
        for keyword in UNNEEDED.split():
            with_raw(image, keyword, raw)
    volume = read(tmp_path, *images)
    assert np.array_equal(volume.voxels, [disc_hu(z) for z in (0, 2, 4)])
    assert volume.spacing_mm.tolist() == [2, 2, 2]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("keyword", "raw"),
    [
        ("PixelSpacing", b"0\\0 "),
        ("ImagePositionPatient", b"1\\2 "),
        ("ImageOrientationPatient", b"0\\0\\0\\0\\0\\0 "),
        ("RescaleIntercept", b"none"),
        ("RescaleIntercept", b""),
    ],
)
def test_a_needed_tag_is_named_with_its_file(tmp_path, keyword, raw):
    with pytest.raises(GloReDiError, match=f"I01 .*{keyword}"):
        read(tmp_path, ct_image(0), with_raw(ct_image(2), keyword, raw), ct_image(4))


@pytest.mark.filterwarnings("ignore")
def test_a_decimal_comma_is_read(tmp_path):
    volume = read(tmp_path, with_raw(ct_image(0), "PixelSpacing", b"0,5\\0,75"))
    assert volume.spacing_mm[1:].tolist() == [0.5, 0.75]


@pytest.mark.parametrize("kind", ["1.2.840.10008.5.1.4.1.1.2.1", "1.2.840.10008.5.1.4.1.1.7.3"])
def test_a_rescale_in_the_functional_groups_counts_in_any_class(tmp_path, kind):
    rescale = item(PixelValueTransformationSequence=[item(RescaleSlope=2, RescaleIntercept=-2048)])
    image = ct_image(0, 20, SOPClassUID=kind, SharedFunctionalGroupsSequence=[rescale])
    assert np.array_equal(read(tmp_path, image).voxels[0], 2 * disc_hu(20))


def test_a_table_of_values_stands_in_for_a_rescale(tmp_path):
    table = item()
    table.add_new("LUTDescriptor", "US", [2048, 24, 16])
    table.add_new("LUTData", "OW", np.arange(2048, dtype="<u2").tobytes())
    image = ct_image(0, 40, RescaleSlope=None, RescaleIntercept=None, ModalityLUTSequence=[table])
    assert np.array_equal(read(tmp_path, image).voxels[0], disc_hu(40) + 1000)


@pytest.mark.parametrize("unit", ["MGML", "Z_EFF", "mg/ml", "100ug/cm3", "EDW"])
def test_values_in_other_units_are_refused(tmp_path, unit):
    with pytest.raises(GloReDiError, match=f"in {unit}, not in Hounsfield"):
        read(tmp_path, ct_image(0, RescaleType=unit))


@pytest.mark.parametrize("syntax", ["ImplicitVRLittleEndian", "ExplicitVRBigEndian"])
def test_signed_values_with_an_overlay_in_their_spare_bits(tmp_path, syntax):
    image = ct_image(0, RescaleIntercept=0, PixelRepresentation=1)
    image.file_meta.TransferSyntaxUID = getattr(pydicom.uid, syntax)
    words = (disc_hu(40) & 0x0FFF) | np.where(RADIUS < 3, 0x4000, 0)
    image.PixelData = words.astype(">u2" if "Big" in syntax else "<u2").tobytes()
    assert np.array_equal(read(tmp_path, image).voxels[0], disc_hu(40))


@pytest.mark.parametrize("name", ["RLE", "jp2klossless", "jpeg_ls_lossless", "bigendian"])
def test_each_compression_gives_the_stored_values(tmp_path, name):
    image = pydicom.dcmread(get_testdata_file(f"MR_small_{name}.dcm"))
    image.Modality, image.SOPClassUID = "CT", pydicom.uid.CTImageStorage
    plain = pydicom.dcmread(get_testdata_file("MR_small.dcm")).pixel_array
    assert np.array_equal(read(tmp_path, image).voxels[0], plain)


@pytest.mark.parametrize(
    ("name", "marker"), [("jp2klossless", b"\xff\x51"), ("jpeg_ls_lossless", b"\xff\xf7")]
)
def test_a_stream_that_claims_a_huge_image_is_not_decoded(tmp_path, name, marker):
    image = pydicom.dcmread(get_testdata_file(f"MR_small_{name}.dcm"))
    image.Modality, image.SOPClassUID = "CT", pydicom.uid.CTImageStorage
    at = image.PixelData.index(marker) + 7
    image.PixelData = image.PixelData[:at] + b"\x70" + image.PixelData[at + 1 :]
    with pytest.raises(GloReDiError, match="another size than its header says"):
        read(tmp_path, image)


@pytest.mark.parametrize(
    "name", ["JPEG-LL", "JPGExtended", "JPGLosslessP14SV1_1s_1f_8b", "JPEG2000"]
)
def test_jpeg_reads_as_itk_reads_the_whole_file(tmp_path, name):
    image = pydicom.dcmread(path := get_testdata_file(f"{name}.dcm"))
    for keyword in (
        "SOPClassUID",
        "Modality",
        "ImagePositionPatient",
        "ImageOrientationPatient",
        "PixelSpacing",
    ):
        image[keyword] = ct_image(0)[keyword]
    assert np.array_equal(
        read(tmp_path, image).voxels, sitk.GetArrayFromImage(sitk.ReadImage(path))
    )


def test_monochrome1_is_refused_only_if_the_values_are_inverted(tmp_path):
    inverted = {"PhotometricInterpretation": "MONOCHROME1"}
    assert tissues(read(tmp_path, ct_image(0, 40, **inverted))) == [40]
    with pytest.raises(GloReDiError, match="stored inverted"):
        read(tmp_path, ct_image(0, 2047 - disc_hu(40), **inverted))


def test_mr_is_known_by_its_class_alone(tmp_path):
    with pytest.raises(GloReDiError, match="modality MR"):
        read(tmp_path, ct_image(0, Modality=None, SOPClassUID=pydicom.uid.MRImageStorage))


def padded(hu, value, limit=None, vr="US", **tags):
    image = ct_image(0, hu, **tags)
    image.add_new("PixelPaddingValue", vr, value)
    if limit is not None:
        image.add_new("PixelPaddingRangeLimit", vr, limit)
    return image


@pytest.mark.parametrize("outside", [RADIUS > 11, RADIUS > 14, np.indices((24, 24))[1] > 21])
@pytest.mark.parametrize(
    ("fill", "value", "limit"),
    [(3071, 4095, None), (0, 1024, None), (3000 + RADIUS.astype(int), 4095, 4000)],
)
def test_declared_padding_is_air(tmp_path, outside, fill, value, limit):
    hu = np.where(outside, fill, disc_hu(40))
    volume = read(tmp_path, padded(hu, value, limit))
    assert np.array_equal(volume.voxels[0], disc_hu(40))
    assert volume.notes == ()
    in_slicer = without_padding(Volume(hu[None], np.eye(4)), tmp_path / "I00")
    assert np.array_equal(in_slicer.voxels, volume.voxels)


def test_padding_declared_with_the_wrong_sign_is_air(tmp_path):
    image = padded(disc_hu(40), -2000, vr="SS")
    image.PixelData = np.where(RADIUS > 11, -2000, disc_hu(40) + 1024).astype("<i2").tobytes()
    assert np.array_equal(read(tmp_path, image).voxels[0], disc_hu(40))


def test_metal_and_water_with_the_paddings_value_are_kept(tmp_path):
    metal = np.where(RADIUS < 2, 3071, disc_hu(40))
    volume = read(tmp_path, padded(np.where(RADIUS > 11, 3071, metal), 4095))
    assert np.array_equal(volume.voxels[0], metal)
    assert "12 voxels inside the field" in volume.notes[0]
    water = np.random.default_rng(0).normal(0, 15, (24, 24)).round()
    assert np.array_equal(read(tmp_path, padded(water, 1024)).voxels[0], water)
