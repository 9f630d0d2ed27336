"""A batch's results on screen, case by case. Only one case is in the scene at a time."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from gloredi.report import REFERENCE
from GloReDiSlicerLib.logic import Logic
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.runner import Feedback
from GloReDiSlicerLib.scene.layout import MOST_VIEWS
from GloReDiSlicerLib.scene.resultNodes import ResultNodes


class CaseBrowser:
    def __init__(
        self, logic: Logic, form: Any, output: controls.PathEdit, feedback: Feedback
    ) -> None:
        self._logic, self._output, self._feedback = logic, output, feedback
        self._opened: list[ResultNodes] = []
        self._cases = controls.choice("cases", _("The case whose results are on screen."), [])
        self._cases.activated.connect(lambda *_args: feedback.attempt(self._showCase))
        tip = _("Look at the results in the folder above, case by case.")
        start = controls.button(
            "openResults", _("Open results"), tip, lambda: feedback.attempt(self._listCases)
        )
        self._next = controls.button(
            "nextCase", _("Next"), _("Show the next case."), self._showNext
        )
        form.addRow(start, controls.row(self._cases, self._next, stretched=0))
        self._enable()

    def _enable(self) -> None:
        count = self._cases.property("count")
        self._cases.setEnabled(count > 0)
        self._next.setEnabled(self._cases.property("currentIndex") + 1 < count)

    def _listCases(self) -> None:
        if not self._output.path:
            self._output.edit.setText(
                controls.askPath(self._cases, "folder", _("Choose a folder of results"))
            )
        if self._output.path:
            cases, top = self._logic.casesIn(self._output.path), Path(self._output.path).absolute()
            names = [
                one.relative_to(top).as_posix() if top in one.parents else one.name for one in cases
            ]
            controls.setItems(
                self._cases, list(zip(names, map(str, cases), strict=True)), str(cases[0])
            )
            self._showCase()

    def _showNext(self) -> None:
        self._cases.setCurrentIndex(self._cases.property("currentIndex") + 1)
        self._feedback.attempt(self._showCase)

    def _showCase(self) -> None:
        self._enable()
        # The earlier case goes first, so that it cannot pass for one that fails to open.
        self._logic.closeResults(self._opened)
        self._opened = []
        self._opened = self._logic.openResults(
            controls.chosen(self._cases), self._cases.property("currentText")
        )
        alike = [one for one in self._opened if one.input is self._opened[0].input]
        if len(alike) == 1:
            self._logic.show(alike[0])
        else:
            self._logic.compare(REFERENCE, *alike[: MOST_VIEWS - 1])
