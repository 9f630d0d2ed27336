"""The panel: its sections, and what an edit or a change in the scene sets off."""

import qt
import slicer
from slicer.i18n import tr as _

from GloReDiSlicerLib.logic import Logic
from GloReDiSlicerLib.panel import controls
from GloReDiSlicerLib.panel.comparisonSection import ComparisonSection
from GloReDiSlicerLib.panel.context import Context
from GloReDiSlicerLib.panel.folderSections import BatchSection, TrainingSection
from GloReDiSlicerLib.panel.form import Form
from GloReDiSlicerLib.panel.preview import Preview
from GloReDiSlicerLib.panel.runner import Runner
from GloReDiSlicerLib.panel.scanSection import ScanSection
from GloReDiSlicerLib.panel.settingsSection import SettingsSection
from GloReDiSlicerLib.panel.statusSection import StatusSection
from GloReDiSlicerLib.panel.studySection import StudySection
from GloReDiSlicerLib.panel.studyWindow import StudyWindow
from GloReDiSlicerLib.scene.layout import registerLayout
from GloReDiSlicerLib.scene.observers import Observers
from GloReDiSlicerLib.scene.resultNodes import OURS, ResultNodes

_SCAN_SETTINGS = ("views", "model", "geometry", "photons", "seed", "source_mm", "preview")
"""Changing one of these opens the comparison, if the preview is on."""


class Panel:
    def __init__(self, logic: Logic) -> None:
        self._logic = logic
        self._isEntered = False
        self._sceneObservers, self._nodeObservers = Observers(), Observers()
        # Scene events come in bursts and from inside other calls, so they only ask for a refresh.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(lambda *_args: self._refresh())
        self.preview = Preview(logic, self._refreshSoon)
        self._form = Form(logic.parameters, self._onEdit)
        self._status = StatusSection(logic, self._refreshSoon)
        self.runner = Runner(self._status.ensureReady, self._refreshSoon)
        self.studyWindow = StudyWindow()

        context = Context(logic, self._form, self.runner)
        self._scan = ScanSection(context, self._showResult)
        self._comparison = ComparisonSection(context, self._toggleLayout)
        self._settings = SettingsSection(context, self._status.refresh)
        self._others = (
            StudySection(context, self.studyWindow),
            BatchSection(context, self.studyWindow),
            TrainingSection(context),
        )
        self.widget = qt.QWidget()
        layout = qt.QVBoxLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        for section in (self._scan, self._status, self._comparison, self._settings, *self._others):
            layout.addWidget(section.widget)
        notice = controls.label("notice", _("For research, not for diagnosis."))
        notice.setStyleSheet("color: gray")
        layout.addWidget(notice)
        layout.addStretch(1)

        scene = slicer.mrmlScene
        for event in (scene.StartCloseEvent, scene.StartImportEvent):
            self._sceneObservers.add(scene, event, self._leaveScene)
        for event in (
            scene.EndCloseEvent,
            scene.EndImportEvent,
            scene.EndBatchProcessEvent,
            scene.NodeAddedEvent,
            scene.NodeRemovedEvent,
        ):
            self._sceneObservers.add(scene, event, self._refreshSoon)
        self._refresh()

    def enter(self) -> None:
        self._isEntered = True
        self._refresh()
        self._status.refresh()

    def exit(self) -> None:
        self._isEntered = False
        if self.preview.report is not None:  # it would stay behind when the user scrolls
            self._dropPreview()

    def cleanup(self) -> None:
        self._sceneObservers.clear()
        self._leaveScene()
        self._timer.stop()
        self.studyWindow.widget.hide()

    def _leaveScene(self) -> None:
        self._form.isPaused = True
        self._nodeObservers.clear()
        self._logic.views.unlinkWindows()
        self.preview.clear()

    def _refreshSoon(self) -> None:
        self._timer.start(0)

    def _refresh(self) -> None:
        logic, parameters = self._logic, self._logic.parameters
        if slicer.mrmlScene.IsBatchProcessing():
            return
        self._nodeObservers.clear()
        if parameters.node("input") is None and self._isEntered:
            self._chooseInput()
        self._form.load()
        if self._isEntered:
            self._followInput()
        logic.views.linkWindows()
        wantsPreview = parameters["preview"] and self._isEntered and self._status.isReady
        if wantsPreview and self.runner.job is None:
            self.preview.update()
        self._scan.refresh()
        self._settings.refresh()
        self._comparison.refresh(self.preview.report, self.preview.error)
        for node in (logic.getParameterNode(), registerLayout(), *logic.views.sliceNodes[:1]):
            if node is not None:
                self._nodeObservers.add(node, "ModifiedEvent", self._refreshSoon)

    def _followInput(self) -> None:
        """The open views never show another volume's images, or those of its earlier voxels."""
        views, source = self._logic.views, self._logic.parameters.node("input")
        if source is None or source.GetImageData() is None or not views.isOpen:
            return
        reference, _fbp, student = views.volumes
        result, shown = self._logic.result(), ResultNodes.of(student)
        if reference is not (result.reference if shown and result else source) or (
            shown and not result
        ):
            self.preview.clear()
            views.show([None, None, None])
            views.showTable(None)
            views.showChart(None)
            self._comparison.feedback.attempt(self._open)
            self._comparison.feedback.attempt(self._refreshViews)

    def _chooseInput(self) -> None:
        """The newest volume that is none of ours."""
        volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        for node in reversed(volumes):
            isPlain = (
                node.GetClassName() == "vtkMRMLScalarVolumeNode" and not node.GetHideFromEditors()
            )
            if isPlain and node.GetImageData() and not node.GetAttribute(OURS):
                self._logic.parameters.setNode("input", node)
                return

    def _onEdit(self, name: str) -> None:
        logic, parameters = self._logic, self._logic.parameters
        if name == "input":
            parameters["slices"] = None
            self.preview.clear()
        if name in ("device", "simulator", "geometry"):
            self._status.refresh()
        if name == "window":
            logic.views.setWindow(parameters["window"])
        elif name == "preview" and not parameters["preview"]:
            self._dropPreview()
        elif name in ("fade", "errorMap"):
            self._comparison.feedback.attempt(self._refreshViews)
        elif name in _SCAN_SETTINGS and parameters["preview"] and self._status.isReady:
            self._comparison.feedback.attempt(self._open)
        self._refreshSoon()

    def _open(self) -> None:
        if (source := self._logic.parameters.node("input")) is not None:
            self._logic.views.open(source)

    def _refreshViews(self) -> None:
        if self.preview.report is not None:
            self.preview.refreshViews()
        elif (result := self._logic.result()) is not None and self._logic.views.isOpen:
            self._logic.refreshViews(result)

    def _dropPreview(self) -> None:
        self.preview.clear()
        self._comparison.feedback.attempt(self._refreshViews)

    def _toggleLayout(self) -> None:
        result = self._logic.result()
        if self._logic.views.isOpen:
            self._logic.views.close()
            self.preview.clear()
        elif result is not None:
            self._logic.show(result)
        else:
            self._open()

    def _showResult(self, result: ResultNodes) -> None:
        self.preview.clear()
        self._logic.show(result)
        self._status.showUsed(result.report)
