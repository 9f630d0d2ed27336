from dataclasses import replace

import numpy as np
import pytest
import slicer

from gloredi.methods.model import load_model
from gloredi.settings import Settings
from GloReDiSlicerLib import desktop
from host.user import add_volume
from support.phantoms import save_patients, small_ct


def tiny_model(folder):
    """The shipped model, described as one of small slices, which fine-tunes quickly."""
    replace(load_model(Settings.model), sizes=(32,)).save(folder / "tiny.safetensors")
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


def test_export_batch_comparison_and_training(user, applied, answer, tmp_path):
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
    answer(tiny_model(tmp_path))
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
