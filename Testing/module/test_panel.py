import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import qt
import slicer
from slicer.util import arrayFromVolume

from gloredi.networks.model import load_model
from gloredi.settings import MODELS
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.layout import LAYOUT_ID, SLICE_VIEWS
from GloReDiSlicerLib.panel import controls
from host.application import find
from host.user import User, add_volume, turn_and_shift, volume_names
from support.phantoms import restored, save_patients, small_ct


def layout():
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode").GetViewArrangement()


def windows(user):
    return {
        (v.GetDisplayNode().GetWindow(), v.GetDisplayNode().GetLevel())
        for v in user.logic.views.volumes
    }


def pictures(app):
    app.processEvents()
    return [app.viewImage(view).astype(int) for view in SLICE_VIEWS]


def tiny_model(folder):
    """The shipped model, described as one of small slices, which fine-tunes quickly."""
    replace(load_model(MODELS[0]), sizes=(32,)).save(folder / "tiny.safetensors")
    return folder / "tiny.safetensors"


@pytest.fixture
def applied(user):
    add_volume(small_ct(5, 128))
    user.settle()
    user.click("apply")
    return user.logic.result()


@pytest.fixture
def answer(monkeypatch):
    """Sets what the next file dialog returns."""
    return lambda path: monkeypatch.setattr(controls, "askPath", lambda *_: str(path))


def test_one_button_loads_a_sample_and_one_compares(app, user):
    assert "Device: " in user.read("statusMessage")
    user.click("sample")
    user.click("apply")
    assert user.read("applyMessage") == ""
    assert layout() == LAYOUT_ID
    reference, fbp, student = pictures(app)
    assert np.abs(student - reference).mean() < np.abs(fbp - reference).mean() / 3
    assert reference[:60].max() == 0 < reference[330:400].max()  # the table is below the patient
    assert reference[230:260, 105:125].mean() > 120  # and the liver on the left
    metrics = user.logic.result().metrics
    assert user["figures"].item(1, 0).text() == f"{metrics['gloredi']['wide']['psnr_db']:.2f}"
    user.click("layout")
    assert layout() == 2
    user.click("layout")
    assert layout() == LAYOUT_ID


def test_views_show_their_dose(user):
    user.click("views36")
    assert (user["views"].property("value"), user.read("dose")[:3]) == (36, "5% ")
    user.choose("views", 90)
    assert user.read("dose").startswith("12.5%")
    assert not user["views36"].isChecked()


def test_every_setting_reaches_the_run(user):
    chosen = add_volume(small_ct(5), "Chosen")
    add_volume(small_ct(1), "Newer")
    user.click("preview")
    choices = {
        "input": chosen,
        "model": "tv",
        "geometry": "fan",
        "source_mm": 700,
        "photons": "none",
        "seed": 3,
        "device": "cpu",
        "simulator": "builtin",
    }
    for name, value in choices.items():
        user.choose(name, value)
    user.click("allSlices")
    user.choose("firstSlice", 3)
    user.click("apply")
    result = user.logic.result()
    expected = choices | {"photons": None, "slices": [3, 4]}
    assert result.input is expected.pop("input")
    assert expected.items() <= result.report["settings"].items()
    assert user.logic.views.sliceIndex(chosen) in (3, 4)


def test_a_refusal_is_shown_and_the_panel_goes_on(user):
    user.click("apply")
    assert user.read("applyMessage") == "Choose a CT volume."
    add_volume(small_ct(1))
    user.choose("views", 36)
    user.choose("views", 5)
    assert "9 to 720" in user.read("previewMessage")
    assert user.logic.views.volumes[2] is None
    user.click("apply")
    assert "9 to 720" in user.read("applyMessage")
    user.click("views18")
    user.click("apply")
    assert user.read("applyMessage") == user.read("previewMessage") == ""


@pytest.mark.parametrize("orientation", [((0, 1, 2), (1, 1, 1)), ((2, 0, 1), (1, -1, -1))])
def test_preview_follows_the_slice_and_equals_the_whole_run(app, user, orientation):
    node = add_volume(restored(small_ct(5, 128), *orientation))
    turn_and_shift(node)
    user.click("views36")
    assert user.read("figuresCaption") == "Preview of slice 2, 36 views:"
    user.scroll("GloReDiStudent", 5)
    assert user.read("figuresCaption").startswith(
        f"Preview of slice {2 + orientation[1][orientation[0].index(0)]}"
    )
    previewed = pictures(app)
    assert previewed[2].mean() == pytest.approx(previewed[0].mean(), rel=0.05)
    assert volume_names() == ["CT"]
    user.click("apply")
    assert user.read("figuresCaption") == "Slices 0 to 4, 36 views:"
    assert np.abs(np.array(pictures(app)) - previewed).max() <= 2
    user.click("views18")
    assert user.read("figuresCaption").endswith("18 views:")
    user.click("views36")
    assert user.logic.views.volumes[2] is user.logic.result().gloredi


def test_without_preview_nothing_runs_until_apply(user):
    add_volume(small_ct(1))
    user.click("preview")
    user.click("views18")
    assert (layout(), user.panel.preview.report) == (2, None)


def test_apply_turns_into_cancel_with_progress_and_time_left(app, user):
    add_volume(small_ct(300, 256))
    user.click("apply", wait=False)
    app.waitUntil(lambda: user["applyProgress"].property("value") > 0)
    assert user.read("apply") == "Cancel"
    assert " of 300, " in user["applyProgress"].property("format")
    assert user["applyProgress"].property("format").endswith(" left")
    assert not user["sweep"].isEnabled()
    user.click("apply")
    assert (user.read("apply"), user.read("applyMessage"), volume_names()) == (
        "Apply",
        "Cancelled.",
        ["CT"],
    )


def test_views_share_slice_pan_zoom_and_window(app, user, applied):
    user.scroll("GloReDiFbp", -5)
    logic = app.sliceLogics["GloReDiStudent"]
    logic.StartSliceNodeInteraction(
        slicer.vtkMRMLSliceNode.FieldOfViewFlag | slicer.vtkMRMLSliceNode.XYZOriginFlag
    )
    logic.GetSliceNode().SetFieldOfView(100, 100, 1)
    logic.GetSliceNode().SetXYZOrigin(12, 7, 0)
    logic.EndSliceNodeInteraction()
    states = {
        (n.GetSliceOffset(), n.GetFieldOfView()[:2], n.GetXYZOrigin())
        for n in user.logic.views.sliceNodes
    }
    assert states == {(35, (100, 100), (12, 7, 0))}
    assert app.sliceLogics["Red"].GetSliceNode().GetFieldOfView()[0] != 100

    assert windows(user) == {(500, 50)}
    user.choose("window", "lung")
    assert windows(user) == {(1400, -500)}
    applied.fbp.GetDisplayNode().SetWindowLevel(222, 33)
    assert windows(user) == {(222, 33)}


def test_fade_and_error_map(app, user, applied):
    _, fbp, student = pictures(app)
    user.choose("fade", 100)
    assert np.abs(pictures(app)[2] - fbp).max() <= 1
    user.choose("fade", 0)
    user.click("errorMap")
    _, *overlaid = pictures(app)
    coloured = [(picture[..., 0] != picture[..., 2]).mean() for picture in overlaid]
    assert coloured[0] > coloured[1] > 0
    error = slicer.util.getNode("CT gloredi-dc, 72 views error")
    assert np.array_equal(
        arrayFromVolume(error), np.abs(arrayFromVolume(applied.gloredi) - small_ct(5, 128).voxels)
    )
    user.click("errorMap")
    assert np.array_equal(pictures(app)[2], student)


def test_settings_and_results_survive_saving_the_scene(app, user, applied, tmp_path):
    user.choose("window", "bone")
    user.choose("lesionDiameter", 20)
    user.click("views18")
    metrics, voxels = applied.metrics, arrayFromVolume(applied.gloredi).copy()
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    user.settle()
    assert user["views"].property("value") == 72
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    user.settle()
    assert [user[name].property("value") for name in ("views", "lesionDiameter")] == [18, 20]
    result = user.logic.result()
    assert result.metrics == metrics
    assert np.array_equal(arrayFromVolume(result.gloredi), voxels)
    assert (result.table.GetNumberOfRows(), result.input.GetName(), len(volume_names())) == (
        2,
        "CT",
        3,
    )
    user.click("views72")
    assert user.logic.views.volumes[1] is result.fbp
    assert windows(user) == {(1000, 400)}
    result.fbp.GetDisplayNode().SetWindowLevel(222, 33)
    assert windows(user) == {(222, 33)}


def test_deleting_any_node_of_a_result_breaks_nothing(user, applied):
    for node in (applied.table, applied.fbp, applied.gloredi, applied.input):
        slicer.mrmlScene.RemoveNode(node)
        user.settle()
        user.click("errorMap")
        user.scroll("GloReDiReference", 5)
    add_volume(small_ct(1), "Next")
    user.click("apply")
    assert user.logic.views.volumes[0].GetName() == "Next"


def test_a_result_shown_from_the_console_is_not_replaced_by_the_preview(user, applied):
    result = user.logic.process(add_volume(small_ct(2), "Other"), views=20, size=32)
    user.logic.show(result, window="liver")
    user.settle()
    assert user.logic.views.volumes == [result.reference, result.fbp, result.gloredi]
    assert (user["views"].property("value"), windows(user)) == (20, {(150, 60)})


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
        MODELS[0],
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
    assert user.logic.result().gloredi.GetName() == "CT mine, 72 views"


def test_a_real_file_dialog_gives_its_path(app, user, tmp_path):
    def choose(*_):
        dialog = qt.QApplication.activeModalWidget()
        find(dialog, "fileNameEdit").setText(str(tmp_path / "mine"))
        dialog.accept()

    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.timeout.connect(choose)
    timer.start(0)
    user["trainOutputBrowse"].click()
    assert Path(user.read("trainOutput")) == tmp_path / "mine.safetensors"


def test_first_use_offers_to_install_and_then_runs(app, monkeypatch, tmp_path):
    hider = tmp_path / "sitecustomize.py"
    hider.write_text("import sys; sys.modules.update(torch=None, safetensors=None)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    asked, installed = [], []
    monkeypatch.setattr(desktop, "confirm", lambda text: asked.append(text) or len(asked) > 1)
    monkeypatch.setattr(
        slicer.util, "pip_install", lambda packages: (installed.extend(packages), hider.unlink())
    )
    monkeypatch.setattr(app, "sceneObservers", [])
    user = User(app.openModule())
    try:
        user.click("sample")
        assert user["install"].isVisible()
        assert "lacks these packages: torch" in user.read("statusMessage")
        user.click("install")
        assert not installed
        user.click("apply")
        assert installed[:3] == ["torch>=2.2", "safetensors>=0.4", f"numpy=={np.__version__}"]
        assert user.logic.result() is not None
        assert not user["install"].isVisible()
    finally:
        app.closeModule(user.module)


def test_the_workers_python_is_a_setting(user):
    user.type("workerPython", "/no/such/python")
    assert "cannot be started" in user.read("statusMessage")
    user.type("workerPython", sys.executable)
    assert "Device: " in user.read("statusMessage")
    user.type("workerPython", "")


def test_every_control_has_a_tooltip(user):
    def descendants(widget):
        own = [child for child in widget.children() if not child.inherits("QDialog")]
        return [widget] + [one for child in own for one in descendants(child)]

    kinds = ("QAbstractButton", "QComboBox", "QAbstractSpinBox", "QLineEdit", "QSlider")
    named = [
        one
        for one in descendants(user.module.parent)
        if one.property("objectName")[:3] not in ("", "qt_")
    ]
    found = [one for one in named if any(one.inherits(kind) for kind in kinds)]
    assert len(found) > 45
    assert [one.property("objectName") for one in found if not one.property("toolTip")] == []


@pytest.mark.parametrize("preview", [True, False])
def test_another_input_takes_the_views_and_the_earlier_result_steps_back(
    app, user, applied, preview
):
    if not preview:
        user.click("preview")
    first = pictures(app)
    elsewhere = small_ct(3, 128, seed=2)
    elsewhere.affine[:3, 3] += 300, 0, -400
    user.choose("input", other := add_volume(elsewhere, "Other"))
    assert user.logic.views.volumes[0] is other
    assert (user.logic.views.volumes[2] is not None) == preview
    assert pictures(app)[0].std() == pytest.approx(first[0].std(), rel=0.1)
    assert not user["export"].isEnabled()
    user.choose("input", applied.input)
    assert np.array_equal(pictures(app), first)
    assert user["export"].isEnabled()


def test_a_result_follows_its_inputs_transform_but_not_an_edit(user, applied):
    turn_and_shift(applied.input)
    user.scroll("GloReDiFbp", 0.1)
    assert applied.gloredi.GetTransformNodeID() == applied.input.GetTransformNodeID()
    arrayFromVolume(applied.input)[:, 60:70, 30:40] = 900
    slicer.util.arrayFromVolumeModified(applied.input)
    user.scroll("GloReDiFbp", 0.1)
    assert user.logic.result() is None
    assert user.read("figuresCaption").startswith("Preview")
    slicer.mrmlScene.RemoveNode(applied.input)
    user.settle()
    assert user.panel.preview.report is None


def test_replacing_an_export_is_asked_for(user, applied, answer, tmp_path, monkeypatch):
    answer(tmp_path)
    user.click("export")
    for agreed, said in ((False, "Cancelled."), (True, "Exported CT gloredi-dc")):
        monkeypatch.setattr(desktop, "confirm", lambda _, agreed=agreed: agreed)
        user.click("export")
        assert user.read("comparisonMessage").startswith(said)
