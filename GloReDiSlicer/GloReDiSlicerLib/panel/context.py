"""What the panel's sections share."""

from dataclasses import dataclass
from typing import Any

from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from GloReDiSlicerLib.logic import Logic
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.form import Form
from GloReDiSlicerLib.panel.runner import Runner
from GloReDiSlicerLib.panel.studyWindow import StudyWindow
from GloReDiSlicerLib.scene.resultNodes import ResultNodes


@dataclass(frozen=True)
class Context:
    logic: Logic
    form: Form
    runner: Runner
    studyWindow: StudyWindow

    def resultOnScreen(self, parent: Any) -> ResultNodes:
        """What an action applies to. If the views show several results, the user says which."""
        results = self.logic.views.results
        if not results:
            raise GloReDiError(_("No whole result is on screen. Press Apply first."))
        if len(results) == 1:
            return results[0]
        question = _("Several results are on screen. Which one?")
        return results[controls.askChoice(parent, question, [one.title() for one in results])]
