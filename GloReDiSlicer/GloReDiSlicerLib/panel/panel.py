"""The panel: its sections, and what an edit sets off. It only reads the views."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from GloReDiSlicerLib.logic import Logic
from GloReDiSlicerLib.logic.preview import Preview
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.comparisonSection import ComparisonSection
from GloReDiSlicerLib.panel.context import Context
from GloReDiSlicerLib.panel.form import Form
from GloReDiSlicerLib.panel.inputChoice import InputChoice
from GloReDiSlicerLib.panel.keys import Keys
from GloReDiSlicerLib.panel.runner import Runner
from GloReDiSlicerLib.panel.scanSection import ScanSection
from GloReDiSlicerLib.panel.sections import FURTHER_SECTIONS
from GloReDiSlicerLib.panel.settingsSection import SettingsSection
from GloReDiSlicerLib.panel.statusSection import StatusSection
from GloReDiSlicerLib.panel.studyWindow import StudyWindow
from GloReDiSlicerLib.panel.viewHeaders import ViewHeaders
from GloReDiSlicerLib.scene.observers import Observers
from GloReDiSlicerLib.scene.parameters import IMAGE_OPTIONS
from GloReDiSlicerLib.scene.resultNodes import ResultNodes


class Panel:
    def __init__(self, logic: Logic) -> None:
        self._logic, views = logic, logic.views
        self._isEntered = False
        self._inputChoice = InputChoice(logic.parameters)
        self.preview = Preview(logic)
        self._form = Form(logic.parameters, self._onEdit)
        self._status = StatusSection(logic, self._onStatus)
        self.runner = Runner(self._status.ensureReady, views.refreshSoon)
        self.studyWindow = StudyWindow()
        self.headers = ViewHeaders(logic)
        self._keys = Keys(views, self.headers.underPointer)

        context = Context(logic, self._form, self.runner, self.studyWindow)
        self._scan = ScanSection(context, self._showResult, self._offerComparison)
        self._sections: list[Any] = [
            self._scan,
            ComparisonSection(context),
            SettingsSection(context, self._status.refresh),
            *(section(context) for section in FURTHER_SECTIONS),
        ]
        self.widget = qt.QWidget()
        layout = qt.QVBoxLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        for section in (self._sections[0], self._status, *self._sections[1:]):
            layout.addWidget(section.widget)
        notice = controls.label("notice", _("For research, not for diagnosis."))
        notice.setStyleSheet("color: gray")
        layout.addWidget(notice)
        layout.addStretch(1)

        scene, self._observers = slicer.mrmlScene, Observers()
        for event in (scene.StartCloseEvent, scene.StartImportEvent):
            self._observers.add(scene, event, self._leaveScene)
        self._observers.add(scene, scene.EndImportEvent, self._inputChoice.markSeen)
        views.preview = self.preview
        views.listeners.append(self._refresh)
        self._status.refresh()
        self._onStatus()
        views.refresh()

    def enter(self) -> None:
        self._followScene(onlyFiles=True)
        self._isEntered = True
        self._status.refresh()
        self._logic.views.refresh()

    def exit(self) -> None:
        self._isEntered = False
        self._keys.setEnabled(False)

    def cleanup(self) -> None:
        views = self._logic.views
        views.listeners.remove(self._refresh)
        if views.preview is self.preview:
            views.preview = None
        self._observers.clear()
        self._leaveScene()
        for part in (self._form, self._keys, self.headers, *self._sections):
            getattr(part, "cleanup", lambda: None)()
        self.studyWindow.widget.hide()

    def _leaveScene(self) -> None:
        self._form.isPaused = True
        self.preview.clear()

    def _refresh(self) -> None:
        views = self._logic.views
        if self._isEntered or views.isSuspended:
            self._followScene()
        self._form.load()
        for section in self._sections:
            getattr(section, "refresh", lambda: None)()
        self.headers.refresh()
        self._keys.setEnabled(self._isEntered and bool(views.contents))

    def _followScene(self, onlyFiles: bool = False) -> None:
        if self._logic.views.isSuspended:
            self._inputChoice.markSeen()
        elif self._inputChoice.update(onlyFiles):
            self._offerComparison()

    def _onStatus(self) -> None:
        self.preview.obstacle = self._status.obstacle
        self._scan.offerMethods(self._status.methods)
        self._logic.views.refreshSoon()

    def _onEdit(self, name: str) -> None:
        if name == "input":
            self._logic.parameters.forgetInputOptions()
        if name in ("device", "simulator", "geometry"):
            self._status.refresh()
        if name in IMAGE_OPTIONS or name == "preview":
            self._offerComparison()

    def _offerComparison(self) -> None:
        if self._logic.parameters["preview"] or self._logic.views.results:
            self._logic.views.open()

    def _showResult(self, result: ResultNodes) -> None:
        self._logic.select(result)
        self._status.showUsed(result.report)
