"""The section that scores another program's volume, and shows it beside the result."""

from dataclasses import replace

import qt
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.io.sinograms import Scoring
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.context import Context
from GloReDiSlicerLib.panel.optionControls import addOptionRow
from GloReDiSlicerLib.panel.runner import Feedback
from GloReDiSlicerLib.scene.parameters import declareParameters
from GloReDiSlicerLib.scene.resultNodes import ResultNodes
from GloReDiSlicerLib.worker.job import Job

_UNITS = replace(Scoring.declared()["units"], name="scoringUnits")
declareParameters(scoringUnits=_UNITS.default)


class ScoringSection:
    def __init__(self, context: Context) -> None:
        self._context, self._feedback = context, Feedback("scoring")
        self._earlierNotes = 0
        title = _("Score another program's volume")
        self.widget = controls.named(desktop.section(title), "scoringSection", "")
        form = controls.form(self.widget)
        tip = _("Its reconstruction of the scan that is on screen.")
        form.addRow(_("Volume:"), context.form.node("outside", ["vtkMRMLScalarVolumeNode"], tip))
        self._name = controls.named(qt.QLineEdit(), "scoringName", _("For views and tables."))
        self._name.setPlaceholderText(Scoring.name)
        form.addRow(_("Name:"), self._name)
        addOptionRow(form, context.form, _UNITS)
        tip = _("Add it to the result on screen, with its figures and a view of its own.")
        form.addRow(
            context.runner.button("score", _("Score"), tip, self._feedback, self._start, self._show)
        )
        self._feedback.addTo(form)

    def _start(self) -> Job[ResultNodes]:
        logic = self._context.logic
        if (node := logic.parameters.node("outside")) is None:
            raise GloReDiError(_("Load the other program's volume, and choose it here."))
        result = self._context.resultOnScreen(self.widget)
        self._earlierNotes = len(result.report.get("notes", ()))
        name = self._name.property("text").strip() or Scoring.name
        return logic.startScore(result, node, name=name, units=logic.parameters[_UNITS.name])

    def _show(self, result: ResultNodes) -> None:
        self._context.logic.show(result)
        self._feedback.say(" ".join(result.report["notes"][self._earlierNotes :]))
