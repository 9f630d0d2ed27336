import numpy as np
import pytest
import slicer
from slicer.util import arrayFromVolume

from GloReDiSlicerLib.scene.layout import LAYOUT_ID, SLICE_VIEWS
from host.user import add_volume, turn_and_shift, volume_names
from support.phantoms import restored, small_ct


def pictures(app):
    app.processEvents()
    return [app.viewImage(view).astype(int) for view in SLICE_VIEWS]


def layout():
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode").GetViewArrangement()


def windows(user):
    return {
        (v.GetDisplayNode().GetWindow(), v.GetDisplayNode().GetLevel())
        for v in user.logic.views.volumes
    }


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
