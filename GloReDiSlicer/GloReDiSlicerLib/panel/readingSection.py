"""The section for blinded reading: read a study, prepare one, and unblind it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from gloredi.errors import Cancelled, GloReDiError
from gloredi.reading.design import RESULTS, SHARED_SETTINGS, Design
from gloredi.reading.session import Session
from gloredi.worker.messages import Json
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.logic import Study
from GloReDiSlicerLib.logic.base import absolutePath
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.context import Context
from GloReDiSlicerLib.panel.optionControls import addOptionRow
from GloReDiSlicerLib.panel.readingRoom import ReadingRoom
from GloReDiSlicerLib.panel.runner import Feedback
from GloReDiSlicerLib.scene.parameters import declareParameters
from GloReDiSlicerLib.scene.readingView import sceneHoldsData
from GloReDiSlicerLib.worker.job import Job

_OPTIONS = {
    name: replace(option, name=f"reading{name.capitalize()}")
    for name, option in Design.declared().items()
    if name != "questions"
}
declareParameters(**{option.name: option.default for option in _OPTIONS.values()})
_LAST_STUDY = "ReadingStudy"


def _part(title: str, name: str) -> tuple[Any, Any]:
    widget = controls.named(desktop.section(title), name, "")
    return widget, controls.form(widget)


def _saying(summary: str, leftOut: list[str]) -> str:
    return "\n".join([summary, *(_("Left out {scan}").format(scan=one) for one in leftOut[:10])])


class ReadingSection:
    """Its first rows are all that a reader needs. They use no worker."""

    def __init__(self, context: Context) -> None:
        self._context, self._feedback = context, Feedback("reading")
        self.room: ReadingRoom | None = None
        self.widget = controls.named(desktop.section(_("Blinded reading")), "readingSection", "")
        rows = qt.QWidget()
        form = controls.form(rows)
        form.setContentsMargins(0, 0, 0, 0)
        self._study = controls.PathEdit("readingStudy", _("The folder that readers get"), "folder")
        self._study.edit.setText(desktop.userSetting(_LAST_STUDY))
        self._name = controls.named(
            qt.QLineEdit(), "readingName", _("Give the same name to go on where you stopped.")
        )
        self._name.setPlaceholderText(_("Your name"))
        start = controls.button(
            "readingStart",
            _("Start reading"),
            _("Slicer's window gives way to the reading until you stop."),
            lambda: self._feedback.attempt(self._start),
        )
        form.addRow(_("Study:"), self._study.widget)
        form.addRow(_("Reader:"), self._name)
        form.addRow(start)
        self._feedback.addTo(form)
        self._parts = _Preparing(context, self._study), _Unblinding(context, self._study)
        column = qt.QVBoxLayout(self.widget)
        for widget in (rows, *(part.widget for part in self._parts)):
            column.addWidget(widget)

    def _start(self) -> None:
        if self.room is not None:
            return
        if self._context.runner.job is not None:
            raise GloReDiError(_("A job is running. Wait for it to end, or cancel it."))
        session = Session(absolutePath(self._study.path), self._name.property("text"))
        if sceneHoldsData():
            question = _(
                "What is loaded could give a patient or a method away, so a reading needs an "
                "empty scene. Close the scene, and lose whatever is not saved?"
            )
            if not desktop.confirm(question):
                raise Cancelled
            slicer.mrmlScene.Clear(0)
        desktop.setUserSetting(_LAST_STUDY, str(session.handout.folder))
        self._context.studyWindow.widget.hide()
        for part in self._parts:  # the panel comes back when the reader stops
            part.forget()
        self._name.setText("")  # or the next reader might go on under it
        self._context.logic.views.suspend()
        self.room = ReadingRoom(session, self._left)

    def _left(self) -> None:
        room, self.room = self.room, None
        self._context.logic.views.resume()
        if room is not None:
            reader = room.session.reader
            text = _("{0} has read {1} of {2} images. The answers are saved in {3}.")
            done = sum(answer.finished for answer in reader.answers.values())
            folder = room.session.handout.folder / "answers"
            self._feedback.say(text.format(reader.name, done, len(room.session.order), folder))

    def cleanup(self) -> None:
        if self.room is not None:
            self.room.leave()


class _Preparing:
    def __init__(self, context: Context, study: controls.PathEdit) -> None:
        self._logic, self._study, self._feedback = context.logic, study, Feedback("blind")
        self.widget, form = _part(_("Prepare a study"), "blindSection")
        self._cases = controls.PathEdit("blindCases", _("A folder of CT scans"), "folder")
        self._output = controls.PathEdit("blindOutput", _("A new folder for readers"), "folder")
        tip = _("The file for the key, out of the readers' reach")
        self._key = controls.PathEdit("blindKey", tip, "save", "*.json")
        tip = _("A text file of your own questions. Without one: quality and confidence.")
        self._questions = controls.PathEdit("blindQuestions", tip, "open", "*.txt")
        self._questions.edit.setPlaceholderText(_("Quality and confidence"))
        tip = _(
            "One on each line: reference, or a method and its views, as in gloredi-dc:36,stagger "
            "or fbp:720,photons=1e5,filter=hann. All else is as set above."
        )
        self._conditions = controls.named(qt.QPlainTextEdit(), "blindConditions", tip)
        self._conditions.setFixedHeight(90)
        self._conditions.setTabChangesFocus(True)
        form.addRow(_("Cases:"), self._cases.widget)
        form.addRow(_("Conditions:"), self._conditions)
        form.addRow(_("For readers:"), self._output.widget)
        form.addRow(_("Key:"), self._key.widget)
        form.addRow(_("Questions:"), self._questions.widget)
        for option in _OPTIONS.values():
            addOptionRow(form, context.form, option)
        tip = _("Make every case in every condition. If it is stopped, it goes on the next time.")
        form.addRow(
            context.runner.button("blind", _("Prepare"), tip, self._feedback, self._run, self._done)
        )
        self._feedback.addTo(form)
        self.forget()

    def forget(self) -> None:
        self._conditions.setPlainText("reference\nfbp:72\ngloredi-dc:72")
        for path in (self._cases, self._key):
            path.edit.setText("")
        self._feedback.say("")

    def _run(self) -> Job[Json]:
        parameters, lines = self._logic.parameters, self._conditions.property("plainText")
        options = {k: v for k, v in parameters.options().items() if k in SHARED_SETTINGS}
        options |= {name: parameters[option.name] for name, option in _OPTIONS.items()}
        options |= {"slices": None, "questions": self._questions.path or None}
        return self._logic.startPrepareReading(
            self._cases.path,
            self._output.path,
            self._key.path,
            [line for line in lines.splitlines() if line.strip()],
            **options,
        )

    def _done(self, prepared: Json) -> None:
        self._study.edit.setText(self._output.path)
        advice = _("Give the folder to the readers, and keep the key from them.")
        text = _saying(f"{prepared['summary']} {advice}", prepared["left_out"])
        self._feedback.say(text, isError=bool(prepared["left_out"]))


class _Unblinding:
    def __init__(self, context: Context, study: controls.PathEdit) -> None:
        self._context, self._study, self._feedback = context, study, Feedback("unblind")
        self.widget, form = _part(_("Unblind the study"), "unblindSection")
        self._key = controls.PathEdit("unblindKey", _("The study's key"), "open", "*.json")
        tip = _("The folder for the tables and the figure")
        self._output = controls.PathEdit("unblindOutput", tip, "folder")
        form.addRow(_("Key:"), self._key.widget)
        form.addRow(_("Results:"), self._output.widget)
        tip = _("Join the answers in the study above with its key.")
        form.addRow(
            context.runner.button(
                "unblind", _("Unblind"), tip, self._feedback, self._run, self._done
            )
        )
        self._feedback.addTo(form)

    def forget(self) -> None:
        for path in (self._key, self._output):
            path.edit.setText("")
        self._feedback.say("")

    def _run(self) -> Job[Study]:
        output = absolutePath(self._output.path)
        overwrite = controls.mayReplace(*(Path(output, name) for name in RESULTS))
        return self._context.logic.startUnblindReading(
            self._study.path, output, self._key.path, overwrite
        )

    def _done(self, study: Study) -> None:
        self._feedback.say(_saying(study.record["summary"], study.record["left_out"]))
        if study.picture:
            self._context.studyWindow.show(study)
