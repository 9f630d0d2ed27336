from pathlib import Path

import pytest
import qt

from gloredi.errors import GloReDiError
from gloredi.settings import Settings
from host.driver import find
from host.user import add_volume, volume_names
from support.phantoms import small_ct


def test_the_dose_is_a_share_of_the_scans_own(user):
    user.click("preview")
    user.click("sample")
    assert user.read("dose").endswith("as estimated from noise.")
    user.type("own_photons", "2e6")
    user.click("views36")
    assert user.read("dose").startswith("2.5% ")
    user.choose("views", 90)
    user.type("photons", "3.2e5")
    assert user.read("dose").startswith("2% ")
    assert not user["views36"].isChecked()
    add_volume(small_ct(1))
    user.settle()
    assert user.read("own_photons") == ""


def test_a_refusal_names_the_panels_own_controls(user):
    add_volume(small_ct(1))
    user.type("photons", "100,000")
    assert user.read("viewNote3").startswith("Photons per ray must be a number")
    user.type("photons", "")
    user.choose("geometry", "fan")
    user.type("source_mm", 100)
    user.click("apply")
    assert 'as "Source distance"' in user.read("applyMessage")
    with pytest.raises(GloReDiError, match="source_mm="):
        user.logic.process(user["input"].currentNode(), geometry="fan", source_mm=100)


def test_every_titled_option_has_a_control_at_its_default(user):
    titled = [name for name, one in Settings.declared().items() if one.title]
    assert [name for name in titled if user[name] is None] == ["slices"]
    assert Settings.of(**user.logic.parameters.options()) == Settings()


def test_the_panel_with_every_section_open_leaves_a_laptop_room_for_the_views(user):
    sections = [one for one in user.panel.widget.children() if one.property("objectName")]
    closed = [one for one in sections if one.property("collapsed")]
    for section in closed:
        section.setProperty("collapsed", False)
    user.settle()
    width = user.panel.widget.property("minimumSizeHint").width()
    for section in closed:
        section.setProperty("collapsed", True)
    assert width < 1366 / 3


def test_a_long_message_gets_its_height_and_no_width(app, user):
    width, message = (
        user.panel.widget.property("minimumSizeHint").width(),
        user["comparisonMessage"],
    )
    message.say(" ".join(["/a/long/path_without_any_break_in_it" * 3] * 6))
    user.settle()
    assert user.panel.widget.property("minimumSizeHint").width() == width
    assert message.property("height") > 6 * message.fontMetrics().height()
    message.say("")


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
        "filter": "hann",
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
    assert "9 to 720" in user.read("viewNote3")
    assert user.pictures()[2].max() == 0
    user.click("apply")
    assert "9 to 720" in user.read("applyMessage")
    user.click("views18")
    user.click("apply")
    assert user.read("applyMessage") == user.read("viewNote3") == ""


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


def test_every_control_has_a_tooltip(user):
    def descendants(widget):
        own = [child for child in widget.children() if not child.inherits("QDialog")]
        return [widget] + [one for child in own for one in descendants(child)]

    kinds = ("QAbstractButton", "QComboBox", "QAbstractSpinBox", "QLineEdit", "QSlider")
    named = [
        one
        for one in descendants(user.panel.widget)
        if one.property("objectName")[:3] not in ("", "qt_")
    ]
    found = [one for one in named if any(one.inherits(kind) for kind in kinds)]
    found = [one for one in found if not one.inherits("ctkCollapsibleButton")]
    assert len(found) > 45
    assert [one.property("objectName") for one in found if not one.property("toolTip")] == []
