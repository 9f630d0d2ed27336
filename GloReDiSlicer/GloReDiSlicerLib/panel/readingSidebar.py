"""The controls beside a blinded image."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import qt
from slicer.i18n import tr as _

from gloredi.reading.questions import Question
from gloredi.reading.session import MAX_COMMENT, Session
from gloredi.windows import PRESETS
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.readingQuestions import QuestionList
from GloReDiSlicerLib.panel.runner import Feedback

_WIDTH = 320
_STYLE = """
* { background: #202020; color: #d8d8d8; }
*:disabled { color: #707070; }
QPushButton, QComboBox, QLineEdit { background: #383838; border: 1px solid #585858; padding: 4px; }
QRadioButton::indicator { width: 10px; height: 10px; border: 1px solid gray; border-radius: 6px; }
QRadioButton::indicator:checked { background: #6cc0f0; }
"""
"""Dark, since a bright panel beside the image hides faint findings."""


class Sidebar:
    def __init__(
        self,
        questions: Sequence[Question],
        onRate: Callable[[int, int], Any],
        onPreset: Callable[[str], Any],
        onType: Callable[[], None],
        actions: Mapping[str, Callable[[], Any]],
    ) -> None:
        def button(name: str, text: str, tip: str) -> Any:
            widget = controls.button(f"reading{name.capitalize()}", text, tip, actions[name])
            widget.setFocusPolicy(qt.Qt.NoFocus)
            return widget

        self._progress = controls.label("readingProgress")
        self._progress.setStyleSheet("font-weight: bold; font-size: 12pt")
        self._reader = controls.label("readingReader")
        self.questions = QuestionList(questions, onRate)
        self._marks, self._place = controls.label("readingMarks"), controls.label("readingPlace")
        self._unmark = button("unmark", _("Remove the last mark"), _("Or press Delete."))
        self.comment = controls.named(qt.QLineEdit(), "readingComment", _("Enter ends it."))
        self.comment.setPlaceholderText(_("A comment, if any (C)"))
        self.comment.setMaxLength(MAX_COMMENT)
        self.comment.setFocusPolicy(qt.Qt.ClickFocus)
        self.comment.textEdited.connect(lambda *_args: onType())
        self._back = button("back", _("Back"), _("Correct the image that you finished last."))
        self._next = button("next", "", _("Every question needs an answer first."))
        self.feedback = Feedback("room")
        presets = [(f"F{n}  {name.capitalize()}", name) for n, name in enumerate(PRESETS, 1)]
        self._window = controls.choice(
            "readingPreset", _("Or drag in the image."), [(_("Your own window"), ""), *presets]
        )
        self._window.setFocusPolicy(qt.Qt.NoFocus)
        self._window.activated.connect(
            lambda *_args: (preset := controls.chosen(self._window)) and onPreset(preset)
        )
        keys = controls.label(
            "readingKeys",
            _(
                "Digits answer the blue question; Backspace goes up one.\n"
                "M or a double click marks a finding, or unmarks it.\n"
                "The wheel scrolls, a drag windows, a right drag zooms, a middle drag pans, "
                "and R resets."
            ),
        )
        keys.setStyleSheet("color: #989898")
        self.widget = qt.QFrame()
        self.widget.setFixedWidth(_WIDTH)
        self.widget.setStyleSheet(_STYLE)
        column = qt.QVBoxLayout(self.widget)
        for part in (
            self._progress,
            self._reader,
            self.questions.widget,
            self.feedback.message,
            self._marks,
            self._unmark,
            self.comment,
            controls.row(self._back, self._next, stretched=1),
            self._place,
            self._window,
            keys,
            button("leave", _("Stop reading"), _("Everything is saved. You can go on later.")),
        ):
            column.addWidget(part, int(part is self.questions.widget))

    def show(self, session: Session, hasImage: bool) -> None:
        total = len(session.order)
        if session.is_over:
            self._progress.say(_("You have read all {0} images. Thank you.").format(total))
        else:
            self._progress.say(_("Image {0} of {1}").format(session.position + 1, total))
        self._reader.say(_("Reader: {0}").format(session.reader.name))
        marks = session.answer.marks if hasImage else ()
        slices = ", ".join(str(index + 1) for index in sorted({mark[0] for mark in marks}))
        text = _("Marks: {0}, on slice {1}") if marks else _("No marks")
        self._marks.say(text.format(len(marks), slices))
        self.questions.show(session.answer.ratings if hasImage else [None] * len(session.questions))
        self._unmark.setEnabled(bool(marks))
        self._back.setEnabled(session.can_go_back)
        self._next.setEnabled(not session.is_over)
        self._next.setText(_("Next (Enter)") if hasImage or session.is_over else _("Try again"))
        for widget in (self.questions.widget, self.comment):
            widget.setEnabled(hasImage)

    def showPlace(self, index: int, count: int, window: tuple[float, float]) -> None:
        low, high = window
        text = _("Slice {0} of {1}. Width {2:.0f}, level {3:.0f}.")
        self._place.say(text.format(index + 1, count, high - low, (low + high) / 2) * bool(count))
        preset = next((name for name, own in PRESETS.items() if own == window), "")
        self._window.setCurrentIndex(self._window.findData(preset))
