"""The comparison handles like a Slicer module."""

import numpy as np
import pytest
import slicer
from slicer.util import arrayFromVolume

from GloReDiSlicerLib.scene.layout import LAYOUT_ID, SLICE_VIEWS, viewNodes
from host.user import User, add_volume, turn_and_shift, volume_names
from support.phantoms import restored, small_ct


def layout():
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode").GetViewArrangement()


def windows(user):
    displays = [volume.GetDisplayNode() for volume in user.backgrounds()]
    return {(one.GetWindow(), one.GetLevel()) for one in displays}


def poses():
    return {
        (
            round(view.GetSliceOffset(), 3),
            round(view.GetFieldOfView()[0] / view.GetDimensions()[0], 4),
            view.GetXYZOrigin(),
        )
        for view in viewNodes("vtkMRMLSliceNode")
    }


def test_loading_a_ct_shows_its_comparison(user):
    assert "Device: " in user.read("statusMessage")
    user.click("sample")
    assert user.titles() == ["Reference", "FBP, 72 views", "gloredi-dc, 72 views"]
    user.click("apply")
    assert user.read("applyMessage") == ""
    assert layout() == LAYOUT_ID
    reference, fbp, student = user.pictures()
    assert np.abs(student - reference).mean() < np.abs(fbp - reference).mean() / 3
    height, width, _ = reference.shape
    square = reference[(height - width) // 2 :, :, 0]
    top, table, liver = (
        np.array(at) * width // 440 for at in ((60,), (330, 400), (230, 260, 105, 125))
    )
    assert square[: top[0]].max() == 0 < square[table[0] : table[1]].max()  # below the patient
    assert square[liver[0] : liver[1], liver[2] : liver[3]].mean() > 120  # on the left
    metrics = user.logic.result().metrics
    assert user["figures"].item(1, 0).text() == f"{metrics['gloredi']['wide']['psnr_db']:.2f}"
    user.click("layout")
    assert layout() == 2
    user.click("views72")
    assert layout() == LAYOUT_ID


@pytest.mark.parametrize("orientation", [((0, 1, 2), (1, 1, 1)), ((2, 0, 1), (1, -1, -1))])
def test_preview_follows_the_slice_and_equals_the_whole_run(user, orientation):
    node = add_volume(restored(small_ct(5, 128), *orientation))
    turn_and_shift(node)
    user.click("views36")
    assert user.read("figuresCaption") == "Preview of slice 2, 36 views:"
    user.scroll(3, 1)
    index = 2 + orientation[1][orientation[0].index(0)]
    assert user.read("viewDetails3").startswith(f"Preview of slice {index}: ")
    previewed, figures = user.pictures(), user.read("viewDetails3").partition(":")[2]
    assert previewed[2].mean() == pytest.approx(previewed[0].mean(), rel=0.05)
    assert volume_names() == ["CT"]
    user.click("apply")
    assert user.read("figuresCaption") == "Slices 0 to 4, 36 views:"
    assert user.read("viewDetails3")[:14] == f"Slice {index}:{figures}"[:14]
    assert np.abs(np.array(user.pictures()) - previewed).max() <= 2


@pytest.mark.parametrize("kind", ["tilted", "uneven"])
def test_the_wheel_reaches_every_slice_of_an_irregular_series(user, kind):
    from dataclasses import replace

    from GloReDiSlicerLib.scene.unevenSlices import placeUnevenSlices

    volume = small_ct(5)
    origins = volume.slice_origins()
    if kind == "tilted":
        volume.affine[:3, 1] = volume.spacing_mm[1] * np.array([0, np.cos(0.4), np.sin(0.4)])
    else:
        origins[:, 2] += [0, -3.5, -7, -4, 0]
    placeUnevenSlices(
        add_volume(volume), replace(volume, origins=origins if kind == "uneven" else None)
    )
    user.choose("model", "tv")
    seen = []
    for view, notches in ((2, 1), (3, 1), (2, 1), (3, -1), (2, -1), (3, -1), (2, -1)):
        user.scroll(view, notches, wait=False)
        user.logic.views.refresh()
        seen.append(user.read("viewDetails1"))
    assert seen == [f"Slice {index}" for index in (3, 4, 4, 3, 2, 1, 0)]
    user.settle()
    reference, _, student = user.pictures()
    assert student.mean() == pytest.approx(reference.mean(), rel=0.1)


def test_views_say_why_they_are_blank(app, user):
    add_volume(small_ct(5))
    user.settle()
    user.scroll(2, 1, wait=False)
    user.logic.views.refresh()
    assert user.read("viewNote3") == "Computing the preview…"
    assert user.pictures()[2].max() == 0
    user.settle()
    assert not user["viewNote3"].isVisible()
    app.turnTo(SLICE_VIEWS[0], "Coronal")
    user.settle()
    assert "one axial slice" in user.read("viewNote2")
    assert user.pictures()[1].max() == 0 < user.pictures()[0].max()
    user.click("apply")
    assert user.pictures()[1].max() > 0
    assert user.read("viewDetails3").startswith("Slices 0 to 4: ")


def test_without_preview_nothing_runs_until_apply(user):
    user.click("preview")
    add_volume(small_ct(1))
    user.click("views18")
    assert (layout(), user.panel.preview.heldBytes) == (2, 0)


def test_views_share_slice_pan_zoom_and_window(app, user, applied):
    (fitted,) = poses()
    user.scroll(2, -1)
    app.zoom(SLICE_VIEWS[2], 4, (12, 7))
    user.settle()
    ((offset, pixel_mm, pan),) = poses()
    assert (offset, pixel_mm, pan) == (35, pytest.approx(fitted[1] / 4, abs=1e-4), (12, 7, 0))

    assert windows(user) == {(500, 50)}
    user.choose("window", "lung")
    assert windows(user) == {(1400, -500)}
    app.dragWindow(SLICE_VIEWS[1], 222, 33)
    user.settle()
    assert windows(user) == {(222, 33)}
    assert user.logic.views.window == (-78, 144)
    assert user["window"].property("currentText") == "Custom  (W 222, L 33)"
    user.choose("window", "lung")
    assert windows(user) == {(1400, -500)}


def test_the_visible_region_is_what_the_view_shows(app, user):
    volume = small_ct(3, 128)
    volume.voxels[:, 40:44, 90:94] = 3000
    node = add_volume(restored(volume, (2, 0, 1), (1, -1, -1)))
    user.choose("window", "wide")
    assert user.logic.views.visibleRegion(node) is None
    app.zoom(SLICE_VIEWS[0], 5, np.array([92 - 64, 64 - 42]) * volume.spacing_mm[1])
    top, bottom, left, right = user.logic.views.visibleRegion(node)
    assert ((top + bottom) / 2, (left + right) / 2) == pytest.approx((42, 92), abs=1)
    assert right - left == pytest.approx(128 / 5, abs=1)
    picture = user.pictures()[0]
    assert picture[len(picture) // 2, picture.shape[1] // 2].min() == 255


def test_leaving_and_returning_keeps_slice_and_zoom(app, user, applied):
    red = app.sliceLogic("Red")
    red.GetSliceCompositeNode().SetBackgroundVolumeID(applied.input.GetID())
    user.scroll(1, 2)
    app.zoom(SLICE_VIEWS[0], 3, (10, 20))
    user.settle()
    before, height = poses(), viewNodes("vtkMRMLSliceNode")[0].GetFieldOfView()[1]
    user.click("layout")
    assert user.logic.views.sliceIndex(applied.input) == 4
    assert red.GetSliceNode().GetFieldOfView()[1] == pytest.approx(height)
    user.click("layout")
    assert poses() == before
    user.click("layout")
    red.SetSliceOffset(30)
    user.click("layout")
    assert poses() == {(30, *next(iter(before))[1:])}


def test_the_plot_is_there_only_with_something_to_plot(user, applied):
    user.click("plot")
    view = slicer.mrmlScene.GetSingletonNode("GloReDiPlot", "vtkMRMLPlotViewNode")
    series = view.GetPlotChartNode().GetNthPlotSeriesNode(1)
    column = series.GetTableNode().GetTable().GetColumnByName(series.GetYColumnName())
    assert series.GetName() == "gloredi-dc, 72 views"
    assert column.GetValue(3) == applied.report["per_slice"]["gloredi"]["wide"]["psnr_db"][3]
    assert layout() != LAYOUT_ID
    user.click("views18")
    assert layout() == LAYOUT_ID


def test_fade_says_so(app, user, applied):
    for count in (4, 3):  # a view that has left the screen is still linked
        user.choose("viewCount", count)
    student = user.pictures()[2]
    user.choose("fade", 100)
    assert user.titles()[2] == "gloredi-dc, 72 views, under 100% of FBP"
    assert "dB" not in user.read("viewDetails3")
    for choices, view in (
        (["reference", "fbp", "gloredi"], 2),
        (["reference", "gloredi", "fbp"], 1),
    ):
        user.logic.views.choose(choices)
        user.settle()
        logic = app.sliceLogic(SLICE_VIEWS[view])
        assert logic.GetNthLayerVolumeNode(1) is applied.fbp
        assert logic.GetSliceCompositeNode().GetForegroundOpacity() == 1
    assert user.pictures()[1].std() == pytest.approx(user.pictures()[2].std(), rel=0.01)
    user.logic.views.choose(["reference", "fbp", "gloredi"])
    user.choose("fade", 0)
    assert np.array_equal(user.pictures()[2], student)


def test_the_preview_lives_on_after_reload(app, opened, user):
    add_volume(small_ct(3))
    user.settle()
    opened[0] = app.reload(opened[0])
    user = User(opened[0])
    user.click("views18")
    assert user.read("figuresCaption") == "Preview of slice 1, 18 views:"
    user.press("4")
    assert windows(user) == {(1400, -500)}


def test_settings_and_results_survive_saving_the_scene(app, user, applied, tmp_path):
    user.choose("window", "bone")
    user.choose("lesionDiameter", 20)
    user.click("views18")
    user.scroll(1, 1)
    metrics, voxels, seen = (
        applied.metrics,
        arrayFromVolume(applied.gloredi).copy(),
        user.pictures(),
    )
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    user.settle()
    assert user["views"].property("value") == 72
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    user.settle()
    assert [user[name].property("value") for name in ("views", "lesionDiameter")] == [18, 20]
    assert np.abs(np.array(user.pictures()) - seen).mean() < 0.5
    result = user.logic.result()
    assert result.metrics == metrics
    assert np.array_equal(arrayFromVolume(result.gloredi), voxels)
    assert (result.table.GetNumberOfRows(), result.input.GetName()) == (2, "CT")
    assert len(volume_names()) == 3
    user.click("views72")
    assert user.backgrounds()[1] is result.fbp
    assert windows(user) == {(1000, 400)}


def test_a_result_shown_from_the_console_is_not_replaced_by_the_preview(user, applied):
    result = user.logic.process(add_volume(small_ct(2), "Other"), views=20, size=32)
    user.logic.show(result, window="liver")
    user.settle()
    assert user.backgrounds() == [result.reference, result.fbp, result.gloredi]
    assert user.titles()[::2] == ["Reference, resampled", "gloredi-dc, 20 views, size 32"]
    assert (user["views"].property("value"), windows(user)) == (20, {(150, 60)})


@pytest.mark.parametrize("preview", [True, False])
def test_another_input_takes_the_views_and_the_earlier_result_steps_back(user, applied, preview):
    if not preview:
        user.click("preview")
    first = user.pictures()
    elsewhere = small_ct(3, 128, seed=2)
    elsewhere.affine[:3, 3] += 300, 0, -400
    other = add_volume(elsewhere, "Other")
    user.settle()
    assert user.backgrounds()[0] is other
    assert (user.pictures()[2].max() > 0) == preview
    assert user.pictures()[0].std() == pytest.approx(first[0].std(), rel=0.1)
    assert not user["export"].isEnabled()
    user.choose("input", applied.input)
    assert np.array_equal(user.pictures(), first)
    assert user["export"].isEnabled()
