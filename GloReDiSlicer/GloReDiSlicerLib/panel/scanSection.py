"""The main controls."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from gloredi.ct.dose import dose_text
from gloredi.errors import GloReDiError, using
from gloredi.methods.catalogue import methods
from gloredi.report import FBP, model_title
from gloredi.settings import USUAL_VIEWS, Settings
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.context import Context
from GloReDiSlicerLib.panel.inputChoice import ourOutputs
from GloReDiSlicerLib.panel.optionControls import optionControl
from GloReDiSlicerLib.panel.runner import Feedback
from GloReDiSlicerLib.scene.dose import doseOf
from GloReDiSlicerLib.scene.modelFiles import isMissing
from GloReDiSlicerLib.scene.parameters import PANEL_OPTIONS
from GloReDiSlicerLib.scene.resultNodes import ResultNodes

MAIN_OPTIONS = ("views", "model", "stagger")
"""The others are under Scan settings."""


def _fileTitle(path: str) -> str:
    return model_title(path) + (_(" (file not found)") if isMissing(path) else "")


class ScanSection:
    def __init__(
        self, context: Context, onResult: Callable[[ResultNodes], None], onViews: Callable[[], None]
    ) -> None:
        """`onViews` follows a press on a view count, even on the one that is already chosen."""
        logic, bound, runner = context.logic, context.form, context.runner
        self._logic, self._onViews = logic, onViews
        self.feedback = Feedback("apply")
        self.widget = qt.QWidget()
        form = controls.form(self.widget)
        form.setContentsMargins(0, 0, 0, 0)

        tip = _("The CT volume to scan. It is never changed.")
        volume = bound.node("input", ["vtkMRMLScalarVolumeNode"], tip, ourOutputs)
        sample = controls.button(
            "sample", _("Load sample"), _("Load one slice of an abdominal CT."), logic.loadSample
        )
        form.addRow(_("CT volume:"), controls.row(volume, sample, stretched=0))

        views = optionControl(bound, PANEL_OPTIONS["views"])
        self._usual = {}
        for count in USUAL_VIEWS:
            self._usual[count] = button = controls.named(
                qt.QToolButton(), f"views{count}", _("Scan with {count} views.").format(count=count)
            )
            button.setText(str(count))
            button.setCheckable(True)
            button.clicked.connect(partial(self._chooseViews, views, count))
        form.addRow(
            _("Views:"), controls.row(*self._usual.values(), views, stretched=len(USUAL_VIEWS))
        )
        self._dose = controls.label("dose")
        form.addRow(self._dose)

        tip = _("What is compared with FBP.")
        self._model = bound.choice("model", controls.choice("model", tip, []), _fileTitle)
        self.offerMethods({name: entry.summary for name, entry in methods().items()})
        browse = controls.button(
            "modelFile", _("Model file…"), _("Use a model that you trained."), self._browseModel
        )
        form.addRow(_("Model:"), controls.row(self._model, browse, stretched=0))

        tip = _("Reconstruct the slice on screen whenever you scroll or change a setting.")
        preview = bound.flag("preview", controls.checkBox("preview", _("Live preview"), tip))
        form.addRow(controls.row(optionControl(bound, PANEL_OPTIONS["stagger"]), preview))
        apply = runner.button(
            "apply",
            _("Apply"),
            _("Scan and reconstruct the whole volume."),
            self.feedback,
            lambda: logic.startProcess(
                logic.parameters.node("input"), **logic.parameters.options()
            ),
            onResult,
        )
        apply.setMinimumHeight(34)
        form.addRow(apply)
        self.feedback.addTo(form)

    def refresh(self) -> None:
        views = self._logic.parameters["views"]
        for count, button in self._usual.items():
            button.setChecked(count == views)
        self._dose.say(self._doseText())

    def _doseText(self) -> str:
        parameters = self._logic.parameters
        try:
            with using("panel"):
                settings = Settings.stored(parameters.options())
                return dose_text(doseOf(parameters.node("input"), settings))
        except GloReDiError:  # the views and Apply say what is wrong
            return ""

    def offerMethods(self, summaries: dict[str, str]) -> None:
        """The worker's Python may have methods that Slicer's has not."""
        for name, summary in summaries.items():
            if name != FBP and self._model.findData(name) < 0:
                self._model.addItem(f"{name} ({_(summary)})", name)

    def _chooseViews(self, spinBox: Any, count: int, *_args: Any) -> None:
        spinBox.setValue(count)
        self._onViews()
        self.refresh()

    def _browseModel(self) -> None:
        if path := controls.askPath(self.widget, "open", _("Choose a model file"), "*.safetensors"):
            if self._model.findData(path) < 0:
                self._model.addItem(_fileTitle(path), path)
            self._model.setCurrentIndex(self._model.findData(path))
