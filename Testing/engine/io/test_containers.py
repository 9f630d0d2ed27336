"""Archives, discs, pairs and links: where a scan's files may be."""

import os
import shutil
import tempfile
import zipfile

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.data import get_testdata_file
from pydicom.fileset import FileSet

from gloredi.errors import GloReDiError
from gloredi.io.cases import find_cases
from gloredi.io.itk import write_nrrd
from gloredi.io.volumes import read_volume
from support.dicom import ct_image, tissues, write_images
from support.phantoms import save, small_ct

HEIGHTS = [0, 2, 4]


def zipped(folder):
    archive = shutil.make_archive(str(folder), "zip", folder)
    shutil.rmtree(folder)
    return folder.with_name(os.path.basename(archive))


def test_zipped_dicom_is_read_in_place(tmp_path):
    images = [ct_image(z) for z in HEIGHTS]
    images[1].compress(pydicom.uid.RLELossless)
    write_images(tmp_path / "scan" / "Müller" / "1", images)
    (tmp_path / "scan" / "Müller" / "1" / "._I00").write_bytes(b"resource fork")
    archive = zipped(tmp_path / "scan")
    assert tissues(read_volume(archive)) == tissues(read_volume(tmp_path)) == HEIGHTS
    (case,) = find_cases(tmp_path)
    assert (case.name, case.files, tissues(case.read())) == ("scan/Müller/1", [archive], HEIGHTS)
    assert list(tmp_path.iterdir()) == [archive]


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mhd", ".nii.gz", ".hdr"])
def test_zipped_volumes_are_read(tmp_path, suffix):
    save(small_ct(), tmp_path / "scan" / f"ct{suffix}")
    archive = zipped(tmp_path / "scan")
    (case,) = find_cases(tmp_path)
    for volume in (read_volume(archive), case.read()):
        assert np.array_equal(volume.voxels, small_ct().voxels)


def test_no_name_in_an_archive_leads_out_of_a_batchs_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(save(small_ct(), tmp_path / ".ct.nrrd"), "x.nrrd")
        archive.writestr("../../up/ct.nrrd", (tmp_path / ".ct.nrrd").read_bytes())
    assert [case.name for case in find_cases(tmp_path)] == ["a/up/ct", "a/x"]


def test_an_archive_that_cannot_be_read_says_why(tmp_path):
    archive = zipped(write_images(tmp_path / "scan", map(ct_image, HEIGHTS)))
    whole = archive.read_bytes()
    locked = bytearray(whole)
    locked[whole.index(b"PK\1\2") + 8] |= 1
    for content, cause in (
        (whole[:-50], "scan.zip is truncated"),
        (whole[:100] + bytes(20) + whole[120:], "truncated or damaged"),
        (locked, "password"),
    ):
        archive.unlink()
        archive.write_bytes(content)
        for attempt in (lambda: read_volume(archive), find_cases(tmp_path)[0].read):
            with pytest.raises(GloReDiError, match=cause):
                attempt()
    with pytest.raises(GloReDiError, match="Unpack it"):
        read_volume(archive.rename(tmp_path / "scan.7z"))


def test_a_dicomdir_stands_for_the_files_that_it_lists(tmp_path):
    disc = FileSet()
    for z in HEIGHTS:
        disc.add(ct_image(z, StudyDate="20000101", StudyTime="1200", StudyID="1", InstanceNumber=z))
    disc.write(tmp_path)
    files = sorted(tmp_path.rglob("IM*"))
    write_images(tmp_path / "other", [ct_image(z, SeriesInstanceUID="1.5") for z in HEIGHTS])
    files[0].rename(files[0].with_name(files[0].name.lower() + ".;1"))
    assert tissues(read_volume(tmp_path / "DICOMDIR")) == HEIGHTS
    assert [tissues(case.read()) for case in find_cases(tmp_path / "DICOMDIR")] == [HEIGHTS]
    files[-1].unlink()
    with pytest.raises(GloReDiError, match=f"{files[-1].name}, which is missing"):
        read_volume(tmp_path / "DICOMDIR")


def test_a_real_dicomdir_offers_its_ct_series():
    with pytest.raises(GloReDiError, match=r"images: 4 .*\n.*images: 5 "):
        read_volume(get_testdata_file("DICOMDIR"))


@pytest.mark.parametrize("kind", [nibabel.Nifti1Pair, nibabel.Nifti2Pair])
@pytest.mark.parametrize("packing", ["", ".gz"])
def test_a_nifti_pair_is_one_scan_by_either_name(tmp_path, kind, packing):
    volume, data = small_ct(), tmp_path / f"ct.1.img{packing}"
    kind(volume.voxels.T, np.diag([-1, -1, 1, 1]) @ volume.affine).to_filename(data)
    (case,) = find_cases(tmp_path)
    assert case.files == [tmp_path / f"ct.1.hdr{packing}", data]
    for found in (case.read(), *map(read_volume, case.files)):
        assert np.array_equal(found.voxels, volume.voxels)
        assert np.allclose(found.affine, volume.affine)
    data.unlink()
    with pytest.raises(GloReDiError, match="ct.1.img is missing"):
        case.read()


def test_analyze_is_refused_and_dicom_named_img_is_not(tmp_path):
    nibabel.AnalyzeImage(small_ct().voxels.T, np.eye(4)).to_filename(tmp_path / "ct.img")
    with pytest.raises(GloReDiError, match="Analyze"):
        read_volume(tmp_path / "ct.hdr")
    folder = write_images(tmp_path / "dicom", [ct_image(4)])
    (folder / "I00.hdr").write_text("!INTERFILE :=")
    assert tissues(read_volume((folder / "I00").rename(folder / "I00.img"))) == [4]


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mhd", ".hdr", ""])
def test_a_fingerprint_follows_the_content_and_a_stamp_the_times(tmp_path, suffix):
    if suffix:
        save(small_ct(), tmp_path / f"ct{suffix}")
    else:
        write_images(tmp_path, map(ct_image, HEIGHTS))
    (case,) = find_cases(tmp_path)
    assert sorted(case.files) == sorted(tmp_path.iterdir())
    fingerprint, stamp, data = case.fingerprint(), case.stamp(), case.files[-1]
    status = data.stat()
    data.write_bytes((original := data.read_bytes())[:-1] + b"\7")
    os.utime(data, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert case.fingerprint() != fingerprint
    assert case.stamp() == stamp
    data.write_bytes(original)
    os.utime(case.files[0], (1, 1))
    assert case.fingerprint() == fingerprint
    assert case.stamp() != stamp


def test_links_in_a_loop_stop_nothing(tmp_path, refused):
    root = write_images(tmp_path / "scans" / "p", map(ct_image, HEIGHTS)).parent
    save(small_ct(), tmp_path / "neighbour" / "ct.nrrd")
    for name, target in (("p/self", "self"), ("p/up", ".."), ("out", ".."), ("a.nii", "a.nii")):
        (root / name).symlink_to(target)
    assert tissues(read_volume(root)) == HEIGHTS
    looped, good = find_cases(root, skip=root / "p" / "self")
    assert tissues(good.read()) == HEIGHTS
    assert looped.fingerprint() != looped.stamp()
    with pytest.raises(GloReDiError, match="in a loop"):
        looped.read()
    for command in ("run", "evaluate"):
        assert "in a loop" in refused(command, root / "p" / "self", "-o", tmp_path / "x.json")


@pytest.fixture
def windows(tmp_path, monkeypatch):
    """A user's folder, which holds the temporary one too, and an ITK that opens only ASCII."""

    def strict(call, at):
        def checked(*arguments, **options):
            if not os.path.abspath(arguments[at]).isascii():
                raise RuntimeError("cannot open the file")
            return call(*arguments, **options)

        return checked

    def forbidden(*_):
        raise OSError("A required privilege is not held by the client")

    def become():
        reader = sitk.ImageFileReader
        monkeypatch.setattr(reader, "SetFileName", strict(reader.SetFileName, 1))
        monkeypatch.setattr(sitk, "WriteImage", strict(sitk.WriteImage, 1))
        monkeypatch.setattr(os, "symlink", forbidden)
        monkeypatch.setattr(os, "link", forbidden)
        monkeypatch.setattr(tempfile, "tempdir", str(home / "Temp"))
        return home

    home = tmp_path / "Users" / "Müller"
    (home / "Temp").mkdir(parents=True)
    become.home = home
    return become


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd"])
def test_a_path_that_itk_cannot_open_is_read_and_written(windows, suffix):
    path = save(small_ct(), windows.home / f"Zoë 扫描{suffix}")
    home = windows()
    write_nrrd(read_volume(path), home / "Ergebnis ä.nrrd")
    assert np.array_equal(read_volume(home / "Ergebnis ä.nrrd").voxels, small_ct().voxels)


def test_compressed_dicom_is_read_from_such_a_path(windows):
    image = ct_image(4)
    image.compress(pydicom.uid.RLELossless)
    assert tissues(read_volume(write_images(windows() / "ct", [image]))) == [4]
