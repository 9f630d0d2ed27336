"""A blinded reading through the widgets. All ratings here are made up."""

import csv
import json
import re
import shutil

import numpy as np
import pytest
import qt
import slicer

from gloredi.reading.session import Session
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.scene.layout import SLICE_VIEWS
from GloReDiSlicerLib.scene.readingView import TAG
from host.driver import find
from host.user import add_volume, volume_names
from support.phantoms import small_ct
from support.reading import CONDITIONS, TELLING, save_cases, unblinded_codes


def shown_rooms():
    windows = qt.QApplication.topLevelWidgets()
    return [w for w in windows if w.property("objectName") == "readingRoom" and w.isVisible()]


class Reader:
    """Someone in the reading's window."""

    def __init__(self, user, app, study, name):
        self._app = app
        user.type("readingStudy", study)
        user.type("readingName", name)
        user.click("readingStart", wait=False)
        (self.window,) = shown_rooms()
        app.waitUntil(lambda: self.window.property("isActiveWindow"), 10)

    def __getitem__(self, name):
        return find(self.window, name)

    def read(self, name):
        return self[name].property("text")

    def press(self, *keys):
        for key in keys:
            target = qt.QApplication.focusWidget() or self.window
            self._app.sendKey(target, getattr(qt.Qt, f"Key_{key}"))
            self._app.processEvents()

    def point(self, row, column):
        """The pixels are 440 / 64 mm wide, and the image's first one lies at the origin."""
        view = self._app.sliceLogic(TAG).GetSliceNode()
        toScreen = np.linalg.inv(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS()))
        x, y, *_ = toScreen @ [-column * 440 / 64, -row * 440 / 64, 0, 1]
        crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        crosshair.SetCursorPositionXYZ([x, y, 0], view)
        return round(x), round(y)

    def picture(self):
        return self._app.viewImage(TAG)

    def stop(self):
        self["readingLeave"].click()
        self._app.processEvents()


def words_of(widget):
    for name in ("text", "toolTip", "windowTitle", "placeholderText"):
        yield str(widget.property(name))
    for child in widget.children():
        yield from words_of(child)


def scene_words():
    """But for the names of the comparison's empty views, which Slicer keeps in every scene."""
    for node in slicer.mrmlScene.GetNodes():
        if not node.IsA("vtkMRMLColorNode") and not (node.GetName() or "").startswith(SLICE_VIEWS):
            yield f"{node.GetName()} {node.GetDescription()}"
            yield from (f"{name} {node.GetAttribute(name)}" for name in node.GetAttributeNames())
        if node.IsA("vtkMRMLStorageNode"):
            yield str(node.GetFileName())


@pytest.fixture(autouse=True)
def room_closed(app):
    yield
    for window in shown_rooms():
        window.close()


@pytest.fixture(scope="module")
def prepared_once(opened, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading")
    cases = save_cases(folder / "cases", 2)
    opened[0].logic.prepareReading(cases, folder / "study", folder / "key.json", CONDITIONS[:2])
    return folder


@pytest.fixture
def study(prepared_once, tmp_path):
    return shutil.copytree(prepared_once / "study", tmp_path / "study")


def test_a_study_is_prepared_read_interrupted_resumed_and_unblinded(
    user, app, tmp_path, monkeypatch
):
    study, key, results = tmp_path / "study", tmp_path / "key.json", tmp_path / "results"
    (tmp_path / "q.txt").write_text("Sharpness\n1 Low\n2 Fair\n3 High\nUsable?\n0 No\n1 Yes\n")
    user.type("blindCases", save_cases(tmp_path / "cases", 2))
    user["blindConditions"].setPlainText("\n".join(CONDITIONS) + "\n\n")
    for name, value in {
        "blindOutput": study,
        "blindKey": key,
        "blindQuestions": tmp_path / "q.txt",
        "readingLesions": 1,
        "readingDiameter": 16,
    }.items():
        user.type(name, value)
    user.click("blind")
    assert "Prepared 6 images" in user.read("blindMessage")
    meaning, order = unblinded_codes(key), Session(study, "Made-up A").order

    submit = user.logic.worker.submit
    monkeypatch.setattr(
        user.logic.worker, "submit", lambda _: pytest.fail("a reader has no worker")
    )
    reader = Reader(user, app, study, "Made-up A")
    for place, code in enumerate(order):
        case, condition = meaning[code]
        assert reader.read("readingProgress") == f"Image {place + 1} of 6"
        (image,) = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        content = (study / "images" / f"{code}.nrrd").read_bytes()
        assert content.endswith(slicer.util.arrayFromVolume(image).tobytes())
        assert not TELLING.search(" ".join([*words_of(reader.window), *scene_words()]))
        assert not slicer.util.mainWindow().isVisible()
        reader.press([3, 1, 2][condition])
        if condition == 0:
            left, back, up = case["lesions"][0]["centre_lps"]
            reader["readingSlices"].setValue(round((up - 30) / 5))
            reader.point((back + 180) * 64 / 440, (left + 200) * 64 / 440)
            reader.press("M")
        if place == 3:
            marks = reader.read("readingMarks")
            reader["readingComment"].setText("=1+1")
            reader.stop()
            assert slicer.util.mainWindow().isVisible()
            assert "has read 3 of 6" in user.read("readingMessage")
            reader = Reader(user, app, study, "made-up a")
            assert reader[f"question1Rating{[3, 1, 2][condition]}"].isChecked()
            assert (reader.read("readingMarks"), reader.read("readingComment")) == (marks, "=1+1")
        reader.press(1, "Return")
    assert "read all 6 images" in reader.read("readingProgress") and not reader.picture().any()
    reader.stop()
    monkeypatch.setattr(user.logic.worker, "submit", submit)
    assert user.read("blindKey") == ""
    for path in study.rglob("*.*"):
        assert not TELLING.search(path.name + path.read_bytes().decode("latin-1"))

    user.type("unblindKey", key)
    user.type("unblindOutput", results)
    user.click("unblind")
    assert user.read("unblindMessage") == "1 reader, 6 images."
    assert user.panel.studyWindow.widget.isVisible()
    user.panel.studyWindow.widget.hide()
    with (results / "answers.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {(row["Condition"], row["Sharpness"], row["Lesions found"]) for row in rows} == {
        ("Reference", "3", "1"),
        ("FBP, 18 views", "1", "0"),
        ("gloredi-dc, 36 views", "2", "0"),
    }
    assert [(row["Order"], row["Comment"]) for row in rows if row["Comment"]] == [("4", "'=1+1")]


def test_the_reader_sees_the_image_upright_and_scrolls_windows_and_marks(user, app, study):
    reader = Reader(user, app, study, "A")
    (image,) = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    voxels = slicer.util.arrayFromVolume(image)
    top, bottom = reader.point(9, 20), reader.point(50, 20)
    assert top[1] > bottom[1] and reader.point(9, 30)[0] > top[0]
    assert reader.read("readingPlace") == "Slice 2 of 3. Width 350, level 40."
    reader.press("Up", "Up", "F9")
    assert reader.read("readingPlace") == "Slice 3 of 3. Width 3000, level 500."
    picture, places = reader.picture()[::-1], [(r, c) for r in range(8, 56, 6) for c in (20, 40)]
    greys = [picture[reader.point(*place)[::-1]][0] for place in places]
    assert greys == pytest.approx([(voxels[2][at] + 1000.0) * 255 / 3000 for at in places], abs=15)
    for place in ((30, 20), (40, 41), (30, 20.3), (10, 10)):
        reader.point(*place)
        reader.press("M")
    reader.press("Delete")
    assert Session(study, "A").answer.marks == ((2, 40, 41),)


def test_keys_answer_question_after_question_and_slips_can_be_put_right(user, app, study):
    reader = Reader(user, app, study, "A")
    reader.press(4, "Return")
    assert "Diagnostic confidence" in reader.read("roomMessage")
    reader.press(7, 2, "Backspace", 5, "Return")
    first = reader.read("readingProgress"), reader.picture()
    reader["readingBack"].click()
    assert reader["question1Rating5"].isChecked() and not reader["readingBack"].isEnabled()
    reader["question2Rating1"].click()
    reader["question2Rating1"].click()
    assert reader["question2Rating1"].isChecked() and not reader["question2Rating2"].isChecked()
    reader["readingNext"].click()
    assert reader.read("readingProgress") == first[0] == "Image 2 of 4"
    assert np.array_equal(reader.picture(), first[1])
    assert [one.ratings for one in Session(study, "A").reader.answers.values()] == [(5, 1)]


def test_an_image_that_cannot_be_read_is_never_rated_and_can_be_tried_again(user, app, study):
    second = study / "images" / f"{Session(study, 'A').order[1]}.nrrd"
    aside = second.rename(study / "aside")
    reader = Reader(user, app, study, "A")
    reader.press(3, 3, "Return")
    assert "missing" in reader.read("roomMessage") and not reader.picture().any()
    reader.press(1, 1)
    aside.rename(second)
    reader.press("Return")
    assert reader.read("readingProgress") == "Image 2 of 4" and reader.picture().any()
    assert Session(study, "A").answer.ratings == (None, None)


def test_a_loaded_patient_leaves_only_with_consent_and_the_reading_leaves_nothing(
    user, app, study, monkeypatch
):
    def nodes():
        return {node.GetID() for node in slicer.mrmlScene.GetNodes()}

    add_volume(small_ct(1, 32), "Abernathy")
    monkeypatch.setattr(desktop, "confirm", lambda _: False)
    user.type("readingStudy", study)
    user.type("readingName", "A")
    user.click("readingStart")
    assert volume_names() == ["Abernathy"] and not shown_rooms()
    monkeypatch.setattr(desktop, "confirm", lambda _: True)
    reader = Reader(user, app, study, "A")
    assert volume_names() == [] and not TELLING.search(" ".join(scene_words()))
    reader.stop()
    before = nodes()
    monkeypatch.setattr(desktop, "confirm", lambda _: pytest.fail("the scene is empty"))
    Reader(user, app, study, "B").stop()
    assert nodes() == before and user.read("readingName") == ""
    Reader(user, app, study, "C")
    slicer.mrmlScene.Clear(0)
    assert not shown_rooms() and slicer.util.mainWindow().isVisible()


def test_the_recipes_of_the_manual_run(module, root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(slicer.util, "getModuleLogic", {"GloReDiSlicer": module.logic}.get)
    save_cases(tmp_path / "cases", 2, 1, 128)
    names = {"slicer": slicer}
    page = (root / "docs" / "reading.md").read_text("utf-8")
    for recipe in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(recipe, names)
    record = json.loads((tmp_path / "results" / "unblinded.json").read_text())
    assert record["readers"] == {"Made-up reader": 6}
    assert names["results"].picture == (tmp_path / "results" / "unblinded.png").read_bytes()
