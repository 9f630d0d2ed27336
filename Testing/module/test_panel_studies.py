from dataclasses import replace

import numpy as np
import pytest
import slicer

from gloredi.errors import GloReDiError
from gloredi.settings import Settings
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.scene.layout import SLICE_VIEWS
from host.user import add_volume
from support.phantoms import save_patients, small_ct


def tiny_model(app, folder):
    """The shipped model, described as one of small slices, which fine-tunes quickly."""
    app.runPython(
        "-c",
        "import dataclasses, pathlib, sys; from gloredi.methods.model import load_model; "
        "dataclasses.replace(load_model(sys.argv[1]), sizes=(32,)).save(pathlib.Path(sys.argv[2]))",
        Settings.model,
        folder / "tiny.safetensors",
    )
    return folder / "tiny.safetensors"


def test_sweep_lesion_and_regions(user, applied, answer, tmp_path):
    user.type("studyViews", "18, 36")
    user.click("sweep")
    assert user.panel.studyWindow.widget.isVisible()
    assert user["studyTable"].property("rowCount") == 4
    answer(tmp_path / "sweep.png")
    user.click("savePicture")
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")

    user.click("place")
    interaction = slicer.mrmlScene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
    assert interaction.GetCurrentInteractionMode() == interaction.Place
    user.click("lesionTest")
    assert "Place a point" in user.read("studyMessage")
    user["lesion"].currentNode().AddControlPointWorld((80, -40, 40))
    user.choose("lesionContrast", 80)
    user.click("lesionTest")
    assert float(user["studyTable"].item(0, 2).text()) == pytest.approx(80, abs=4)

    volume = small_ct(5, 128)
    user.choose(
        "regions",
        add_volume(
            replace(volume, voxels=(volume.voxels > 0).astype(np.uint8)),
            "Labels",
            "vtkMRMLLabelMapVolumeNode",
        ),
    )
    user.click("regionFigures")
    assert user["studyTable"].item(0, 1).text() == str((volume.voxels > 0).sum())
    user.type("studyViews", "few")
    user.click("sweep")
    assert "whole numbers" in user.read("studyMessage")
    user.click("closeStudy")


def shown(user):
    return user.panel.studyWindow.study.record


def test_pictures_follow_a_dragged_window_and_the_zoom(user, applied, app):
    user.type("studyViews", "18")
    applied.fbp.GetDisplayNode().SetWindowLevelMinMax(-7, 133)
    view = app.sliceLogic(SLICE_VIEWS[0]).GetSliceNode()
    view.SetFieldOfView(*(length / 4 for length in view.GetFieldOfView()))
    user.settle()
    user.click("sweep")
    top, bottom, left, right = shown(user)["parameters"]["crop"]
    assert 0 < top < 64 < bottom < 128
    assert 0 < left < 64 < right < 128
    assert shown(user)["parameters"]["window_hu"] == [-7, 133]
    user.click("studyZoom")
    user.choose("own_photons", "2e6")
    user.click("equalDose")
    assert shown(user)["parameters"]["crop"] is None
    assert [row["photons"] for row in shown(user)["rows"][:2]] == [2e6, 5e4]
    assert "Electronic noise: 10 photons" in user.read("studySummary")
    user.click("closeStudy")


def test_a_finding_and_a_lesion_inside_the_segment_at_the_point(user):
    volume = small_ct(3, 128)
    volume.voxels[:, 62:67, 33:38] -= 60
    node = add_volume(volume)
    user.settle()
    user.type("studyViews", "36")
    user.click("followFinding")
    assert "on the finding" in user.read("studyMessage")
    user.click("place")
    user["lesion"].currentNode().AddControlPointWorld((80, -40, 35))
    user.choose("findingDiameter", 17)
    user.click("followFinding")
    assert shown(user)["finding"]["contrast_hu"] == pytest.approx(-60, abs=12)

    user.click("lesionInRegion")
    user.click("lesionTest")
    assert "under Regions" in user.read("studyMessage")
    labels = np.zeros(volume.voxels.shape, np.uint8)
    labels[1, 45:85, 25:50], labels[1, 45:85, 70:100] = 2, 1
    segmentation = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    segmentation.SetReferenceImageGeometryParameterFromVolumeNode(node)
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(
        add_volume(replace(volume, voxels=labels), "Labels", "vtkMRMLLabelMapVolumeNode"),
        segmentation,
    )
    user.choose("regions", segmentation)
    user.choose("lesionKeep", 5)
    user.click("lesionTest")
    assert (labels[tuple(np.array(shown(user)["places"], int).T)] == 2).all()
    assert user.read("studySummary").startswith("To keep 5% of the reference's d'")
    with pytest.raises(GloReDiError, match="has no segment 'spleen'"):
        user.logic.lesionTest(node, None, segment=segmentation, label="spleen")
    with pytest.raises(GloReDiError, match="lies in no segment"):
        user.logic.lesionTest(node, (0, -40, 35), segment=segmentation)

    segmentation.GetSegmentation().AddEmptySegment("spleen", "spleen")
    regions = user.logic.regionFigures(user.logic.process(node, model="fbp"), segmentation)
    assert regions.record["summary"].endswith("result: spleen.")
    user.click("closeStudy")


def test_export_batch_comparison_and_training(app, user, applied, answer, tmp_path):
    answer(tmp_path / "dicom")
    user.click("export")
    assert len(list((tmp_path / "dicom").rglob("*.dcm"))) == 15

    user.click("batch")
    assert "path is empty" in user.read("batchMessage")
    answer(save_patients(tmp_path / "cases", 2, 1))
    user.click("batchScansBrowse")
    user.type("batchOutput", f'"{tmp_path / "results"}"')
    user.click("batch")
    assert user.read("batchMessage").startswith("2 done, 0 kept, 0 failed")
    user.click("evaluate")
    assert [user["studyTable"].verticalHeaderItem(row).text() for row in range(3)] == [
        "FBP",
        "tv",
        Settings.model,
    ]

    user.click("trainScansBrowse")
    answer(tiny_model(app, tmp_path))
    user.click("modelFile")
    user.type("trainOutput", tmp_path / "mine.safetensors")
    user.choose("trainMinutes", 0.01)
    user.click("train")
    assert user.read("trainMessage").startswith("Trained")
    assert user["model"].property("currentText") == "mine"
    user.click("apply")
    assert user.logic.result().gloredi.GetName() == "mine, 72 views - CT"


def test_replacing_an_export_is_asked_for(user, applied, answer, tmp_path, monkeypatch):
    answer(tmp_path)
    user.click("export")
    for agreed, said in ((False, "Cancelled."), (True, "Exported gloredi-dc")):
        monkeypatch.setattr(desktop, "confirm", lambda _, agreed=agreed: agreed)
        user.click("export")
        assert user.read("comparisonMessage").startswith(said)
