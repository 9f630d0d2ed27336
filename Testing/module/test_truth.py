"""A view's title and figures are always true of the image in it."""

import shutil

import numpy as np
import pydicom
import pytest
import slicer
from slicer.util import arrayFromVolume

from gloredi.methods.catalogue import model_path
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.scene.layout import SLICE_VIEWS
from host.user import add_volume, turn_and_shift
from support.phantoms import small_ct


def test_segment_editor_does_not_put_the_original_under_the_students_name(app, user, applied):
    titles, seen = user.titles(), user.pictures()
    app.visitSegmentEditor(user.module)
    user.settle()
    assert user.backgrounds() == [applied.input, applied.fbp, applied.gloredi]
    app.enter(user.module)
    assert user.titles() == titles
    assert (
        np.abs(user.pictures()[1] - user.pictures()[0]).mean()
        > np.abs(seen[1] - seen[0]).mean() / 2
    )


@pytest.mark.parametrize("role", ["fbp", "gloredi"])
def test_a_deleted_result_gives_way_to_the_preview(user, applied, role):
    seen = user.pictures()
    slicer.mrmlScene.RemoveNode(applied.table)
    slicer.mrmlScene.RemoveNode(getattr(applied, role))
    user.settle()
    assert user.read("figuresCaption").startswith("Preview")
    assert np.abs(np.array(user.pictures()) - seen).max() <= 2
    assert not user["export"].isEnabled()


def test_our_outputs_are_never_the_input(user, applied):
    assert [user["input"].nodeFromIndex(0), user["input"].nodeCount()] == [applied.input, 1]
    slicer.mrmlScene.RemoveNode(applied.input)
    user.settle()
    assert user.logic.parameters.node("input") is None
    assert (user.titles(), user.backgrounds()) == (["Nothing"] * 3, [None] * 3)
    add_volume(small_ct(1), "Next")
    user.click("apply")
    assert user.backgrounds()[0].GetName() == "Next"


def test_actions_apply_to_what_is_on_screen(user, applied, answer, tmp_path):
    user.click("views144")
    assert not user["export"].isEnabled()
    user.click("apply")
    user.click("views72")
    assert user.backgrounds()[2] is applied.gloredi
    answer(tmp_path)
    user.click("export")
    image = pydicom.dcmread(tmp_path / "gloredi-dicom" / "00001.dcm")
    assert np.array_equal(image.pixel_array, arrayFromVolume(applied.gloredi)[0])


@pytest.mark.parametrize("role", ["input", "gloredi"])
def test_a_result_follows_its_inputs_transform_but_not_an_edit(user, applied, role):
    turn_and_shift(applied.input)
    user.settle()
    assert applied.gloredi.GetTransformNodeID() == applied.input.GetTransformNodeID()
    user.click("layout")
    user.click("layout")
    arrayFromVolume(getattr(applied, role))[:, 60:70, 30:40] = 900
    slicer.util.arrayFromVolumeModified(getattr(applied, role))
    user.settle()
    assert user.logic.result() is None
    assert applied.gloredi not in user.backgrounds()
    assert user["results"].itemText(1).endswith("(changed since)")


def test_a_job_that_waits_gets_the_voxels_it_was_asked_for(logic):
    logic.parameters["preview"] = False
    node = add_volume(small_ct(2))
    first, second = logic.startProcess(node, views=18), logic.startProcess(node, views=18)
    arrayFromVolume(node)[:] = -1000
    slicer.util.arrayFromVolumeModified(node)
    assert np.array_equal(arrayFromVolume(first.wait().fbp), arrayFromVolume(second.wait().fbp))
    assert arrayFromVolume(second.wait().fbp).max() > 0


@pytest.fixture
def own_model(user, answer, tmp_path):
    """A model file in a folder that names someone, chosen in the panel and applied."""
    (path := tmp_path / "Dr Müller" / "mine.safetensors").parent.mkdir()
    shutil.copy(model_path("gloredi-dc"), path)
    add_volume(small_ct(1))
    answer(path)
    user.click("modelFile")
    user.click("apply")
    return path


def test_a_retrained_model_file_is_previewed_anew(app, user, own_model):
    seen = user.pictures()[2]
    shutil.copy(model_path("gloredi"), own_model)
    app.waitUntil(lambda: user.read("figuresCaption").startswith("Preview"), 60)
    assert np.abs(user.pictures()[2] - seen).max() > 10
    user.click("apply")
    assert user.titles()[2] == "mine, 72 views (2)"


def test_a_scene_holds_no_path_and_reopens_on_any_computer(
    user, own_model, answer, tmp_path, monkeypatch
):
    scene = slicer.mrmlScene
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    shutil.unpack_archive(tmp_path / "scene.mrb", tmp_path / "open", "zip")
    text = next((tmp_path / "open").rglob("*.mrml")).read_text("utf-8")
    assert "mine.safetensors" in text
    assert "ller" not in text.replace("Controller", "") and tmp_path.name not in text

    def reopen():
        scene.Clear(0)
        assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
        user.settle()
        assert user.backgrounds()[2] is user.logic.result().gloredi

    reopen()
    assert user.logic.result().settings["model"] == str(own_model)
    known = desktop.userSetting
    monkeypatch.setattr(
        desktop, "userSetting", lambda name: "" if "Folders" in name else known(name)
    )
    reopen()
    assert user["model"].property("currentText") == "mine (file not found)"
    user.click("views18")
    assert "choose mine.safetensors" in user.read("viewNote3")
    monkeypatch.setattr(desktop, "userSetting", known)
    answer(shutil.copy(own_model, tmp_path / "renamed.safetensors"))
    user.click("modelFile")
    user.click("views72")
    assert user.backgrounds()[2] is user.logic.result().gloredi


def test_the_error_map_is_signed_follows_the_window_and_can_be_set(app, user, applied):
    student = user.pictures()[2]
    user.click("errorMap")
    user.click("errorSmoothing")
    error = app.sliceLogic(SLICE_VIEWS[2]).GetNthLayerVolumeNode(3)
    truth = arrayFromVolume(applied.gloredi)[2] - arrayFromVolume(applied.input)[2]
    assert np.array_equal(arrayFromVolume(error)[0], truth)
    assert (user.read("viewLow3"), user.read("viewHigh3")) == ("-50", "+50 HU")
    _, *overlaid = user.pictures()
    strength = [np.abs(picture[..., 0] - picture[..., 2]).mean() for picture in overlaid]
    assert strength[0] > strength[1] > 0

    app.dragWindow(SLICE_VIEWS[2], 200, 40)
    user.settle()
    assert applied.input.GetDisplayNode().GetWindow() == 200
    assert (user.read("viewHigh3"), error.GetDisplayNode().GetWindowLevelMax()) == ("+20 HU", 20)
    user.choose("errorRange", 75)
    assert (user.read("viewLow3"), error.GetDisplayNode().GetWindowLevelMin()) == ("-75", -75)
    user.choose("window", "soft-tissue")
    user.click("errorMap")
    assert np.array_equal(user.pictures()[2], student)


def test_the_error_map_shows_a_real_lesion_that_has_faded(app, user, data):
    folder = data / "ct" / "validation-series" / "CRLM-CT-1004"
    user.click("preview")
    node = app.loadVolume(min(folder.iterdir()))
    user.logic.show(user.logic.process(node, views=36, slices=(21, 21)), errorMap=True)
    spacing = node.GetSpacing()[0]
    app.zoom(SLICE_VIEWS[2], 10, ((112 - 255.5) * spacing, (255.5 - 300) * spacing))
    user.settle()
    picture = user.pictures()[2]
    rows, columns = np.ogrid[: picture.shape[0], : picture.shape[1]]
    from_centre = (
        np.hypot(rows - rows.mean(), columns - columns.mean()) / picture.shape[1] * 51.2 * spacing
    )
    redness = picture[..., 0] - picture[..., 2]
    liver = redness[(from_centre > 6) & (from_centre < 15)]
    assert redness[from_centre < 2].mean() > max(60, 2.5 * liver.std())
