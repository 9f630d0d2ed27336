"""Segmentations as Slicer's own code writes them."""

import csv
import json

import numpy as np
import pytest
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from gloredi.errors import GloReDiError
from gloredi.io.segmentations import read_label_map, read_labels
from support.phantoms import save, small_ct

SEGMENTS = {
    "Leber, größer": np.s_[:, 20:40, 10:30],
    "=tumour: 1": np.s_[1:, 25:30, 15:20],
    "spleen": np.s_[:1, 30:36, 44:50],
    "empty": np.s_[:0],
}


def saved_by_slicer(volume, path):
    """Slicer packs the segments into as few layers as it can, and crops them to their extent."""
    scene = slicer.vtkMRMLScene()
    node = scene.AddNode(slicer.vtkMRMLSegmentationNode())
    to_ras = vtk.vtkMatrix4x4()
    to_ras.DeepCopy((np.diag([-1, -1, 1, 1]) @ volume.affine).flatten().tolist())
    for name, where in SEGMENTS.items():
        mask = np.zeros(volume.voxels.shape, np.uint8)
        mask[where] = 1
        image = slicer.vtkOrientedImageData()
        image.SetDimensions(*mask.shape[::-1])
        image.SetImageToWorldMatrix(to_ras)
        image.GetPointData().SetScalars(numpy_to_vtk(mask.ravel(), deep=True))
        node.AddSegmentFromBinaryLabelmapRepresentation(image, name)
    node.GetSegmentation().CollapseBinaryLabelmaps(False)
    storage = scene.AddNode(slicer.vtkMRMLSegmentationStorageNode())
    storage.SetFileName(str(path))
    storage.SetCropToMinimumExtent(True)
    assert storage.WriteData(node)
    return path


def test_regions_of_slicers_own_segmentation_have_their_names(cli, tmp_path):
    volume = small_ct()
    segments = saved_by_slicer(volume, tmp_path / "parts.seg.nrrd")
    assert len(read_labels(segments)) == 2
    assert cli("run", save(volume, tmp_path / "ct.nrrd"), "-o", tmp_path / "out")[0] == 0
    status, _, errors = cli("regions", tmp_path / "out", segments, "--csv", tmp_path / "a.csv")
    assert status == 0
    assert "Left out empty" in errors
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        rows = {row[0].lstrip("'"): row for row in csv.reader(file) if row[1:2] == ["Reference"]}
    assert set(rows) == set(SEGMENTS) - {"empty"}
    for name, row in rows.items():
        inside = volume.voxels[SEGMENTS[name]]
        assert (int(row[2]), float(row[3])) == pytest.approx((inside.size, inside.mean()), abs=0.06)


def test_a_segmentation_serves_as_one_label_map(tmp_path):
    volume = small_ct()
    path = saved_by_slicer(volume, tmp_path / "parts.seg.nrrd")
    sizes = [volume.voxels[where].size for where in SEGMENTS.values()]
    assert np.count_nonzero(read_label_map(path, None).voxels) == sizes[0] + sizes[2]
    assert (read_label_map(path, 2).voxels == 2).sum() == sizes[2]
    with pytest.raises(GloReDiError, match="größer and =tumour: 1 share the label 1"):
        read_label_map(path, 1)


def test_a_lesion_goes_inside_a_segment(cli, tmp_path):
    volume = small_ct()
    segments = saved_by_slicer(volume, tmp_path / "parts.seg.nrrd")
    lesion = "lesion", save(volume, tmp_path / "ct.nrrd"), "-o", tmp_path, "--diameter", 20
    assert cli(*lesion, "--segment", segments, "--label", 2, "--model", "fbp", "--views", 9)[0] == 0
    place = json.loads((tmp_path / "lesion.json").read_text())["lesion"]
    assert 30 <= place["row"] < 36
    assert 44 <= place["column"] < 50


def test_segments_of_one_name_are_told_apart(tmp_path):
    path = saved_by_slicer(small_ct(), tmp_path / "parts.seg.nrrd")
    path.write_bytes(path.read_bytes().replace(b"_Name:=empty", b"_Name:=spleen"))
    names = [name for _, own in read_labels(path) for name in own.values()]
    assert {"spleen", "spleen (segment 4)"} < set(names)
