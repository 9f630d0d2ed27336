"""Any results side by side."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
from PIL import Image
from slicer.util import arrayFromVolume

from gloredi.errors import GloReDiError
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.scene.layout import SLICE_VIEWS, viewNodes
from GloReDiSlicerLib.scene.volumeNodes import toWorld, volumeOf
from host.user import add_volume, volume_names
from support.dicom import write_series
from support.phantoms import save_patients, small_ct


@pytest.fixture
def three(user):
    """Results of one volume, which differ in views, model and dose."""
    user.click("preview")
    node = add_volume(small_ct(3), "Doe^Jane")
    changes = {"views": 18}, {"model": "tv", "stagger": True}, {"photons": 25000}
    return [user.logic.process(node, **change) for change in changes]


def test_any_result_goes_into_any_view_and_stays_there(app, user, three, tmp_path):
    user.choose("results", three[0].gloredi.GetID())
    assert user["views"].property("value") == 18
    app.zoom(SLICE_VIEWS[0], 2, (5, 5))
    user.choose("viewCount", 5)
    user.show(2, "FBP, 72 staggered views")
    titles = [
        "Reference",
        "FBP, 72 staggered views",
        "gloredi-dc, 18 views",
        "gloredi-dc, 72 views, 2.5e4 photons",
        "tv, 72 staggered views",
    ]
    nodes = [three[0].input, three[1].fbp, three[0].gloredi, three[2].gloredi, three[1].gloredi]
    assert (user.titles(), user.backgrounds()) == (titles, nodes)
    assert (
        user["figures"].item(3, 0).text() == f"{three[1].metrics['gloredi']['wide']['psnr_db']:.2f}"
    )
    views = viewNodes("vtkMRMLSliceNode")
    assert {(view.GetSliceOffset(), view.GetXYZOrigin()) for view in views} == {(35, (5, 5, 0))}
    assert np.ptp([view.GetFieldOfView()[0] / view.GetDimensions()[0] for view in views]) < 1e-6

    add_volume(small_ct(1), "Other")
    user.settle()
    assert user.titles()[1:] == ["FBP, 18 views", "gloredi-dc, 18 views", "Nothing", "Nothing"]
    assert [picture.max() for picture in user.pictures()[1:]] == [0] * 4
    user.choose("input", three[0].input)
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    user.settle()
    assert user.titles() == titles
    assert [node.GetName() for node in user.backgrounds()] == [node.GetName() for node in nodes]
    assert user["results"].property("count") == 3


def test_an_action_asks_which_of_several_results(user, three, answer, tmp_path, monkeypatch):
    user.logic.compare(three[0], three[1])
    asked = []
    monkeypatch.setattr(controls, "askChoice", lambda *question: asked.extend(question[2]) or 1)
    answer(tmp_path)
    user.click("export")
    assert asked == user.titles()
    assert user.read("comparisonMessage").startswith("Exported tv")

    monkeypatch.setattr(desktop, "confirm", lambda _: True)
    user.click("deleteResult")
    assert user.logic.results() == [three[0], three[2]]
    assert (user.titles()[1], len(volume_names())) == ("gloredi-dc, 72 views", 5)
    assert user.pictures()[1].max() == 0
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    assert (
        tree.GetNumberOfItemChildren(tree.GetItemParent(tree.GetItemByDataNode(three[0].gloredi)))
        == 5
    )


def test_what_cannot_be_compared_is_refused(logic, three):
    other = logic.process(add_volume(small_ct(1)), model="fbp")
    for images, cause in (
        ([three[0]], "from 2 to 6"),
        ([three[0]] * 7, "from 2 to 6"),
        ([three[0], other], "of one volume"),
        ([three[0], other.input], "Image 2"),
    ):
        with pytest.raises(GloReDiError, match=cause):
            logic.compare(*images)


def test_further_methods_get_views_of_their_own(user):
    result = user.logic.process(add_volume(small_ct(1)), also=["tv"])
    user.logic.show(result)
    assert user.titles()[2:] == ["gloredi-dc, 72 views", "tv, 72 views"]
    assert user.backgrounds()[3] is result.images["tv"]


def test_keys_choose_the_window_and_flicker(app, user, three):
    user.logic.compare("reference", three[0].fbp)
    user.press("3")
    assert user.logic.views.window == (-15, 135)
    reference, fbp = user.pictures()
    user.press("x")
    assert (user.titles()[1], user.backgrounds()[1]) == ("Reference", three[0].input)
    assert user.read("viewDetails2") == "Slice 1"
    user.press("x")
    assert np.array_equal(user.pictures()[1], fbp)
    user.logic.views.suspend()
    user.press("4")
    user.logic.views.resume()
    assert user.logic.views.window == (-15, 135)


def test_the_figure_has_the_views_zoom_and_window_and_a_true_scale(
    app, user, three, answer, tmp_path
):
    user.logic.compare("reference", three[0], window=(-1000, 1000))
    app.zoom(SLICE_VIEWS[0], 3)
    answer(path := tmp_path / "figure.png")
    user.click("saveViews")
    figure = np.asarray(Image.open(path)).astype(int)[..., 0]
    seen = user.pictures()[0][..., 0]
    height = round(800 * seen.shape[0] / seen.shape[1])
    tile = figure[76 : 76 + height, 8:808]
    scaled = np.asarray(Image.fromarray(seen.astype(np.uint8)).resize((800, height)))
    assert np.abs(tile - scaled).mean() < 3
    field_mm = viewNodes("vtkMRMLSliceNode")[0].GetFieldOfView()[0]
    bar = (tile[-19, 400:] == 255).sum() * field_mm / 800
    assert min(abs(bar - length) for length in (10, 20, 50)) < 0.3

    first = path.read_bytes()
    three[0].input.SetName("Someone else")
    user.logic.saveViews(path, overwrite=True)
    assert path.read_bytes() == first
    with pytest.raises(GloReDiError, match="exists"):
        user.logic.saveViews(path)
    user.logic.views.close()
    with pytest.raises(GloReDiError, match="no comparison"):
        user.logic.saveViews(tmp_path / "other.png")


def test_a_batch_opens_case_by_case(user, tmp_path):
    user.click("preview")
    save_patients(tmp_path / "cases", 2, 3)
    user.logic.processFolder(
        tmp_path / "cases", tmp_path / "out", [18, 144], model="tv", slices=(1, 2)
    )
    user.type("batchOutput", tmp_path / "cases")
    user.click("openResults")
    assert "holds no result" in user.read("batchMessage")
    user.type("batchOutput", tmp_path / "out")
    user.click("openResults")
    first, second = user.logic.casesIn(tmp_path / "out")
    assert [title[:13] for title in user.titles()] == [
        "Reference",
        "tv, 18 views,",
        "tv, 144 views",
    ]
    assert user.backgrounds()[0].GetName() == first.relative_to(tmp_path / "out").as_posix()
    user.click("nextCase")
    assert (len(volume_names()), user["nextCase"].isEnabled()) == (5, False)
    reference, _, dense = (arrayFromVolume(node).clip(-1000, 2000) for node in user.backgrounds())
    assert user.backgrounds()[0].GetName() == second.relative_to(tmp_path / "out").as_posix()
    rmse = np.sqrt(np.square(dense - reference, dtype=float).mean((1, 2))).mean()
    assert float(user["figures"].item(1, 2).text()) == pytest.approx(rmse, abs=0.1)


def test_uneven_slices_of_a_batch_lie_where_they_were_scanned(logic, tmp_path):
    logic.parameters["preview"] = False
    volume = small_ct(4)
    origins = volume.slice_origins() + [[0, 0, 0], [0, 0, -2], [0, 0, 1.5], [0, 0, 0]]
    write_series(tmp_path / "cases" / "one", replace(volume, origins=origins))
    logic.processFolder(tmp_path / "cases", tmp_path / "out", 18, model="fbp")
    (result,) = logic.openResults(*logic.casesIn(tmp_path / "out"))
    placed = toWorld(result.gloredi, volumeOf(result.gloredi).slice_origins())
    assert np.allclose(placed * [-1, -1, 1], origins, atol=0.01)
