"""The window in which a reader works. It stands in for Slicer's own, which could say too much."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.reading.handout import Loading
from gloredi.reading.session import Session
from gloredi.windows import PRESETS, window_of
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.keys import shortcut
from GloReDiSlicerLib.panel.readingSidebar import Sidebar
from GloReDiSlicerLib.scene.observers import Observers
from GloReDiSlicerLib.scene.readingView import ReadingView

_SAME_MARK_MM = 5
_TYPING_PAUSE_MS = 300


class _Window(qt.QWidget):
    onClose: Callable[[], bool]

    def closeEvent(self, event: Any) -> None:
        event.setAccepted(self.onClose())


def _timer(milliseconds: int, action: Callable[[], Any]) -> Any:
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(lambda *_args: action())
    return timer


class ReadingRoom:
    def __init__(self, session: Session, onLeave: Callable[[], None]) -> None:
        self.session, self._onLeave = session, onLeave
        self._shown: str | None = None
        """The code of the image on screen. Nothing can be answered while it is another's."""
        self._ahead: Loading | None = None
        # Threads starve in Slicer, so the next image is fetched in pieces between events.
        self._fetching = _timer(5, self._fetchAhead)
        self._typing = _timer(_TYPING_PAUSE_MS, partial(self._do, lambda: None))
        self._moving = _timer(0, self._showPlace)
        self.view = ReadingView(self._moving.start, partial(self._do, self._toggleMark))
        self.view.setWindow(*window_of(session.handout.window))
        self._side = side = Sidebar(
            session.questions,
            onRate=lambda number, rating: self._do(partial(self._rate, number, rating)),
            onPreset=lambda preset: self.view.setWindow(*window_of(preset)),
            onType=self._typing.start,
            actions={
                "unmark": partial(self._do, self._unmarkLast),
                "back": partial(self._do, self._back),
                "next": partial(self._do, self._next),
                "leave": self._close,
            },
        )
        self._slices = controls.named(qt.QSlider(qt.Qt.Vertical), "readingSlices", _("The slice"))
        self._slices.setFocusPolicy(qt.Qt.NoFocus)
        self._slices.setPageStep(1)
        self._slices.valueChanged.connect(
            lambda *_args: self.view.goTo(self._slices.property("value"))
        )
        self.widget = _Window()
        self.widget.onClose = self._mayClose
        self.widget.setObjectName("readingRoom")
        self.widget.setStyleSheet("#readingRoom { background: black; }")
        self.widget.setAttribute(qt.Qt.WA_StyledBackground)
        self.widget.setWindowTitle(_("Blinded reading"))
        row = qt.QHBoxLayout(self.widget)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(0)
        for part in (side.widget, self.view.widget, self._slices):
            row.addWidget(part, int(part is self.view.widget))
        self._addKeys()
        self._observers = Observers()
        for event in (slicer.mrmlScene.StartCloseEvent, slicer.mrmlScene.StartImportEvent):
            self._observers.add(slicer.mrmlScene, event, self.leave)
        self.isOpen = True
        self._open()

    def _open(self) -> None:
        main = desktop.mainWindow()
        self.widget.setGeometry(main.property("geometry"))
        self.widget.showMaximized()
        main.hide()
        self.widget.activateWindow()
        self._do(self._load)
        if self.session.reader.answers and self._shown is not None:
            self._side.feedback.say(_("Welcome back. Your answers so far are saved."))

    def _addKeys(self) -> None:
        """A text field takes the printable ones for itself."""
        questions = self._side.questions
        keys: dict[str, Callable[[], Any]] = {
            **{str(digit): partial(self._do, partial(self._press, digit)) for digit in range(10)},
            **{
                f"F{number}": partial(self.view.setWindow, *window)
                for number, window in enumerate(PRESETS.values(), 1)
            },
            **dict.fromkeys(("Return", "Enter"), self._enter),
            "Backspace": lambda: questions.goTo(questions.current - 1),
            "M": partial(self._do, self._toggleMark),
            "Del": partial(self._do, self._unmarkLast),
            "C": self._side.comment.setFocus,
            "R": self.view.fit,
            "Up": lambda: self.view.goTo(self.view.index + 1),
            "Down": lambda: self.view.goTo(self.view.index - 1),
        }
        for key, action in keys.items():
            made = shortcut(key, action)
            made.setParent(self.widget)
            made.setAutoRepeat(key in ("Up", "Down"))

    def _do(self, action: Callable[[], None]) -> bool:
        """A comment that is being typed is saved first. The window then shows what is on disk."""

        def saveAndAct() -> bool:
            self._typing.stop()
            if self._shown is not None:
                self.session.comment(self._side.comment.property("text"))
            action()
            return True

        if not self.isOpen:
            return True
        succeeded = bool(self._side.feedback.attempt(saveAndAct))
        self._side.show(self.session, self._shown is not None)
        if self._shown is not None:
            self.view.showMarks(self.session.answer.marks)
        return succeeded

    def _load(self) -> None:
        session, self._shown = self.session, None
        self.view.blank()
        self._showPlace()
        self._side.comment.setText("" if session.is_over else session.answer.comment)
        if session.is_over:
            return
        ahead, self._ahead = self._ahead, None
        if ahead is None or ahead.code != session.code or ahead.has_failed:
            ahead = Loading(session.handout, session.code)
        self.view.show(ahead.voxels(), session.handout.images[session.code]["spacing_mm"])
        self._shown = session.code
        self._side.questions.goTo([*session.answer.ratings, None].index(None))
        self._showPlace()
        for code in session.order[session.position + 1 :][:1]:
            self._ahead = Loading(session.handout, code)
            self._fetching.start()

    def _fetchAhead(self) -> None:
        if self._ahead is not None and self._ahead.step():
            self._fetching.start()

    def _showPlace(self) -> None:
        self.view.followSize()
        count, index = self.view.sliceCount, self.view.index
        self._slices.blockSignals(True)
        self._slices.setRange(0, count - 1 if self._shown else 0)
        self._slices.setValue(index)
        self._slices.blockSignals(False)
        self._side.showPlace(index, count if self._shown else 0, self.view.window)

    def _needImage(self) -> None:
        if self._shown is None:
            raise GloReDiError(_("There is no image to answer."))

    def _press(self, digit: int) -> None:
        self._rate(self._side.questions.current, digit)

    def _rate(self, number: int, rating: int) -> None:
        self._needImage()
        self.session.rate(number, rating)
        self._side.questions.goTo(number + 1)

    def _toggleMark(self) -> None:
        self._needImage()
        if (point := self.view.pointer()) is None:
            raise GloReDiError(_("Point at the finding in the image, then press M."))
        spacing = self.session.handout.images[self.session.code]["spacing_mm"]
        for mark in self.session.answer.marks:
            isNear = np.linalg.norm(((point - mark) * spacing)[1:]) <= _SAME_MARK_MM
            if isNear and mark[0] == round(point[0]):
                return self.session.unmark(mark)
        return self.session.mark(*point)

    def _unmarkLast(self) -> None:
        self._needImage()
        for mark in self.session.answer.marks[-1:]:
            self.session.unmark(mark)

    def _enter(self) -> None:
        """In the comment it only ends the typing."""
        if self._side.comment.hasFocus():
            self.view.widget.setFocus()
            self._do(lambda: None)
        else:
            self._do(self._next)

    def _next(self) -> None:
        """After an image that could not be read, this tries that one again."""
        if self._shown is not None:
            self.session.next()
        self.view.widget.setFocus()
        self._load()

    def _back(self) -> None:
        self.session.back()
        self._load()

    def _close(self) -> None:
        self.widget.close()

    def _mayClose(self) -> bool:
        question = _("Your comment could not be saved. Stop reading without it?")
        if self._do(lambda: None) or desktop.confirm(question):
            self.leave()
        return not self.isOpen

    def leave(self) -> None:
        if not self.isOpen:
            return
        self._do(lambda: None)
        self.isOpen, self._ahead = False, None
        self._observers.clear()
        desktop.mainWindow().show()  # first, since Slicer ends with its last window
        self.widget.hide()
        self.view.close()
        for timer in (self._fetching, self._typing, self._moving):
            timer.stop()
        self.widget.deleteLater()
        self._onLeave()
