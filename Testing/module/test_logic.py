from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
import slicer
import vtk
from slicer.util import arrayFromVolume
from vtk.util.numpy_support import numpy_to_vtk

from gloredi.errors import Cancelled, GloReDiError
from GloReDiSlicerLib import desktop
from host.user import add_volume, turn_and_shift, volume_names
from support.dicom import PATIENT_ID, write_series
from support.phantoms import restored, save_patients, small_ct


@pytest.fixture(autouse=True)
def no_preview(app, logic):
    """The panel is open, and would preview each volume that a test adds."""
    logic.parameters["preview"] = False


def matrix(node):
    found = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(found)
    return slicer.util.arrayFromVTKMatrix(found)


def item_of(node):
    """Only the desktop makes a node's item by itself."""
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    return tree.GetItemByDataNode(node) or tree.CreateItem(tree.GetSceneItemID(), node)


def test_a_real_series_gives_the_voxels_of_the_command_line(app, logic, data, tmp_path):
    folder = data / "ct" / "validation-series" / "CRLM-CT-1004"
    result = logic.process(app.loadVolume(next(folder.iterdir())), views=36, slices=(18, 21))
    app.runPython("-m", "gloredi", "run", folder, "-o", tmp_path, "--views", 36, "--slices", 18, 21)
    for name in ("fbp", "gloredi"):
        written = app.loadVolume(tmp_path / f"{name}.nrrd")
        assert np.abs(arrayFromVolume(getattr(result, name)) - arrayFromVolume(written)).max() <= 1
        assert np.allclose(matrix(getattr(result, name)), matrix(written), atol=1e-4)
    assert (
        result.metrics["gloredi"]["wide"]["psnr_db"] > result.metrics["fbp"]["wide"]["psnr_db"] + 11
    )


def test_outputs_lie_on_the_input_and_are_filed_beside_it(app, logic):
    volume = restored(small_ct(), (2, 0, 1), (1, -1, -1))
    node, other = add_volume(volume, "2: Abd 1/2"), add_volume(small_ct(1), "Other")
    node.SetAttribute("DICOM.instanceUIDs", "1.2.3")
    turn_and_shift(node)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = hierarchy.CreateStudyItem(hierarchy.GetSceneItemID(), "Study")
    hierarchy.SetItemParent(item_of(node), study)
    seen = []
    result = logic.process(
        node, views=18, geometry="fan", progress=lambda *step: seen.append(step[0])
    )
    assert volume_names()[1:] == [
        other.GetName(),
        "FBP, 18 views, fan - 2: Abd 1/2",
        "gloredi-dc, 18 views, fan - 2: Abd 1/2",
    ]
    for output in (result.fbp, result.gloredi):
        assert np.allclose(matrix(output), matrix(node))
        assert output.GetTransformNodeID() == node.GetTransformNodeID()
        assert output.GetAttribute("DICOM.instanceUIDs") is None
        folder = hierarchy.GetItemParent(hierarchy.GetItemByDataNode(output))
        assert hierarchy.GetItemParent(folder) == study
    assert hierarchy.GetNumberOfItemChildren(study) == 2
    assert not hierarchy.GetItemExpanded(folder)
    assert np.array_equal(arrayFromVolume(node), volume.voxels)
    assert np.abs(arrayFromVolume(result.gloredi) - volume.voxels).mean() < 50
    assert np.array_equal(
        arrayFromVolume(logic.process(node, **result.settings).fbp), arrayFromVolume(result.fbp)
    )
    assert (seen[0], seen[-1]) == (0, 3)
    assert result.sliceTable.GetNumberOfRows() == 3
    assert result.chart.GetNumberOfPlotSeriesNodes() == 2
    assert not app.jobFiles()


def test_declared_padding_is_scanned_as_air(logic, tmp_path, monkeypatch):
    volume = small_ct(2)
    volume.voxels[:, :6, :6] = 3071
    file = write_series(tmp_path, volume)[0]
    header = pydicom.dcmread(file)
    stored = round(3071 - header.RescaleIntercept)
    header.add_new("PixelPaddingValue", "SS" if header.PixelRepresentation else "US", stored)
    header.save_as(file)
    monkeypatch.setattr(desktop, "dicomFile", lambda _uid: file)
    node = add_volume(volume)
    node.SetAttribute("DICOM.instanceUIDs", "1.2 1.3")
    result = logic.process(node, model="fbp", own_photons=1e6)
    assert arrayFromVolume(result.fbp)[:, :6, :6].max() < -700
    assert result.isCurrent
    assert result.report["dose"]["share"] == pytest.approx(0.1)


def test_slicer_refuses_what_the_command_line_refuses(logic):
    ct = small_ct()
    mr = add_volume(ct)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    hierarchy.SetItemAttribute(item_of(mr), "DICOM.Modality", "MR")
    shifted = add_volume(replace(ct, voxels=ct.voxels + 1024))
    for node, options, cause in (
        (None, {}, "Choose a CT"),
        (mr, {}, "modality is MR"),
        (shifted, {}, "shifted by 1024"),
        (add_volume(ct, kind="vtkMRMLLabelMapVolumeNode"), {}, "label map"),
        (add_volume(ct), {"views": 18.5}, "whole number"),
        (add_volume(ct), {"views": 5}, "9 to 720"),
        (add_volume(ct), {"veiws": 36}, "no setting 'veiws'"),
    ):
        before = volume_names()
        with pytest.raises(GloReDiError, match=cause):
            logic.process(node, **options)
        assert volume_names() == before
    assert logic.process(shifted, check_values=False).gloredi


def test_a_list_of_volumes_goes_on_past_a_bad_one(logic):
    bad = add_volume(replace(small_ct(), voxels=small_ct().voxels + 1024), "=1+1")
    outcomes, table = logic.processVolumes([bad, add_volume(small_ct(1))], views=[18, 36])
    assert [(one.views, one.result is None) for one in outcomes] == [
        (18, True),
        (36, True),
        (18, False),
        (36, False),
    ]
    assert (table.GetNumberOfRows(), table.GetCellText(0, 0)) == (6, "'=1+1")


def test_folders_are_relative_to_slicers_own(logic, tmp_path, monkeypatch):
    logic.status()
    monkeypatch.chdir(tmp_path)
    save_patients(tmp_path / "cases")
    summary = logic.train("cases", "mine.safetensors", steps=2, size=32, views=[18, 36])
    assert summary["steps"] == 2
    outcomes = logic.processFolder("cases", "results", views=[18, 36], model="mine.safetensors")
    assert [outcome["status"] for outcome in outcomes] == ["done"] * 6
    assert (tmp_path / "results" / "summary.csv").is_file()


def test_training_can_be_cancelled_and_resumed(logic, tmp_path):
    def stop(done, total, label):
        if label.startswith("step 2"):
            raise Cancelled

    arguments = save_patients(tmp_path / "cases"), tmp_path / "m.safetensors"
    with pytest.raises(Cancelled):
        logic.train(*arguments, steps=5000, size=32, views=8, progress=stop)
    assert logic.train(*arguments, steps=12, size=32, views=8, resume=True)["steps"] >= 12


def positions(folder):
    return np.array(
        [pydicom.dcmread(path).ImagePositionPatient for path in sorted(folder.iterdir())], float
    )


def test_export_joins_the_study_and_follows_the_acquisition_transform(logic, tmp_path, monkeypatch):
    volume = small_ct(3)
    files = write_series(tmp_path / "ct", volume)
    monkeypatch.setattr(
        slicer,
        "dicomDatabase",
        SimpleNamespace(isOpen=True, fileForInstance={"1.2": str(files[0])}.get),
    )
    node = add_volume(volume)
    node.SetAttribute("DICOM.instanceUIDs", "1.2 1.3 1.4")
    # As Slicer's DICOM loader does for uneven slices: a displacement at each slice's corners.
    shifts = np.array([[0, 0, 0], [0, -1, -3], [0, -2, 0]], float)
    grid = vtk.vtkImageData()
    grid.SetDimensions(2, 2, 3)
    grid.SetOrigin(-300, -300, 30)
    grid.SetSpacing(600, 600, 5)
    grid.GetPointData().SetScalars(numpy_to_vtk(shifts.repeat(4, 0), deep=True))
    warp = slicer.vtkOrientedGridTransform()
    warp.SetDisplacementGridData(grid)
    acquisition = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    acquisition.SetAndObserveTransformToParent(warp)
    node.SetAndObserveTransformNodeID(acquisition.GetID())
    turn_and_shift(acquisition)

    result = logic.process(node, slices=(0, 2))
    logic.exportDicom(result, tmp_path / "out")
    for name in ("reference", "gloredi"):
        assert np.allclose(
            positions(tmp_path / "out" / f"{name}-dicom"),
            volume.slice_origins() + shifts * [-1, -1, 1],
            atol=1e-3,
        )
    image = pydicom.dcmread(tmp_path / "out" / "gloredi-dicom" / "00002.dcm")
    assert image.PatientID == PATIENT_ID
    assert np.array_equal(image.pixel_array, arrayFromVolume(result.gloredi)[1])
    with pytest.raises(GloReDiError, match="exists"):
        logic.exportDicom(result, tmp_path / "out")
    assert image.FrameOfReferenceUID == pydicom.dcmread(files[0]).FrameOfReferenceUID
    node.SetAndObserveTransformNodeID(None)
    node.SetOrigin(1, 2, 3)
    logic.exportDicom(logic.process(node, slices=(0, 0)), tmp_path / "moved")
    moved = pydicom.dcmread(tmp_path / "moved" / "fbp-dicom" / "00001.dcm")
    assert moved.FrameOfReferenceUID != image.FrameOfReferenceUID


def test_export_of_a_plain_volume_goes_where_the_scene_shows_it(logic, tmp_path):
    node = add_volume(small_ct(3))
    motion = turn_and_shift(node)
    logic.exportDicom(logic.process(node, slices=(1, 2)), tmp_path)
    expected = [
        np.multiply(motion.TransformPoint(origin * [-1, -1, 1]), [-1, -1, 1])
        for origin in small_ct(3).slice_origins()[1:]
    ]
    assert np.allclose(positions(tmp_path / "reference-dicom"), expected, atol=1e-3)


def test_a_lesion_follows_the_parent_transform(logic):
    plain, moved = add_volume(small_ct(3, 128)), add_volume(small_ct(3, 128))
    point = (80, -40, 35)
    markup = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    markup.AddControlPointWorld(turn_and_shift(moved).TransformDoublePoint(point))
    first, second = (
        logic.lesionTest(plain, point, 21, views=18),
        logic.lesionTest(moved, markup, 21, views=18),
    )
    assert first.record["table"] == second.record["table"]
    assert first.picture.startswith(b"\x89PNG")


def test_region_figures_of_overlapping_segments_and_of_a_label_map(logic):
    volume = small_ct()
    masks = {"body": volume.voxels > -300, "bone": volume.voxels > 200}
    node = add_volume(volume)
    segmentation = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    for name, mask in masks.items():
        labels = add_volume(
            replace(volume, voxels=mask.astype(np.uint8)), name, "vtkMRMLLabelMapVolumeNode"
        )
        slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(
            labels, segmentation
        )
        segmentation.GetSegmentation().GetNthSegment(list(masks).index(name)).SetName(name)
    for moved in (node, segmentation, labels):
        turn_and_shift(moved)
    result = logic.process(node)
    before = volume_names()
    rows = (
        logic.regionFigures(result, segmentation).record["rows"]
        + logic.regionFigures(result, labels).record["rows"]
    )
    assert [row["region"] for row in rows[::3]] == ["body", "bone", "1"]
    student = arrayFromVolume(result.gloredi)
    assert [row["mean_hu"] for row in rows[2::3]] == pytest.approx(
        [student[masks[name]].mean() for name in ("body", "bone", "bone")]
    )
    assert volume_names() == before


def test_the_self_test_passes():
    from GloReDiSlicer import GloReDiSlicerTest

    GloReDiSlicerTest().runTest()
    assert len(volume_names()) == 3
