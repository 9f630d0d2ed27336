"""The live preview: the slice on screen, reconstructed again whenever it or a setting changes."""

from collections.abc import Callable
from typing import Any

import slicer
from slicer.i18n import tr as _

from gloredi.errors import Cancelled, GloReDiError
from gloredi.report import titles
from gloredi.settings import Settings
from gloredi.volume import Volume
from GloReDiSlicerLib.logic import Logic
from GloReDiSlicerLib.scene.resultNodes import METHODS, ResultNodes, errorVolume, styleAsError
from GloReDiSlicerLib.scene.volumeNodes import contentStamp, fillNode, removeNode, volumeOf
from GloReDiSlicerLib.worker.job import Job


class Preview:
    """At most one slice is under way. When it is done, the latest wish is taken up."""

    def __init__(self, logic: Logic, onChange: Callable[[], None]) -> None:
        self._logic, self._onChange = logic, onChange
        self._nodes: dict[str, Any] = {}
        self._wish: Any = None
        self.job: Job[None] | None = None
        self.report: dict[str, Any] | None = None
        """Of the slice on show; None while the views show a whole result, or nothing."""
        self.error = ""

    def update(self) -> None:
        """Bring the open views in line with the panel's input and settings."""
        logic, parameters = self._logic, self._logic.parameters
        source = parameters.node("input")
        if source is None or not logic.views.isOpen:
            self.clear()
            return
        if self.job is not None:
            return
        try:
            index = logic.views.sliceIndex(source)
            options: dict[str, Any] = parameters.options() | {"slices": (index, index)}
            wish = contentStamp(source), options, parameters["errorMap"], parameters.node("result")
            if wish == self._wish:
                return
            self._wish, self.error = wish, ""
            result = logic.result()
            if result and _answers(result, options, index):
                logic.refreshViews(result)
                self.clear(forget=False)
            else:
                self.job = logic.startImages(
                    source, lambda *made: self._show(source, *made), **options
                )
                self.job.onChange(self._follow)
        except GloReDiError as error:
            self._fail(error)
        self._onChange()

    def clear(self, forget: bool = True) -> None:
        if self.job is not None:
            self.job.cancel()
        while self._nodes:
            removeNode(self._nodes.popitem()[1])
        self.report = None
        if forget:
            self._wish, self.error = None, ""

    def refreshViews(self) -> None:
        shown = [self._nodes[method] for method in METHODS]
        errors = [self._nodes.get(f"{method}Error") for method in METHODS]
        wanted = self._logic.parameters["errorMap"] and None not in errors
        self._logic.views.show(
            [self._logic.parameters.node("input"), *shown], errors if wanted else None
        )

    def _fail(self, error: BaseException) -> None:
        """An earlier image must not pass for the answer to settings that were refused."""
        self.clear(forget=False)
        self._logic.views.show([self._logic.parameters.node("input"), None, None])
        self.error = str(error)

    def _follow(self, job: Job[None]) -> None:
        if not job.isDone:
            return
        self.job = None
        if job.error is not None and not isinstance(job.error, Cancelled):
            self._fail(job.error)
        self._onChange()

    def _show(self, source: Any, volumes: dict[str, Volume], report: Any) -> None:
        if source is not self._logic.parameters.node("input"):
            return
        reference = volumeOf(source).part(report["settings"]["slices"])
        for method in METHODS:
            name = _("Preview: {title}").format(title=titles(report)[method])
            self._fill(method, name, volumes[method], source)
            if self._logic.parameters["errorMap"]:
                error = errorVolume(volumes[method], reference)
                styleAsError(self._fill(f"{method}Error", _("Preview: error"), error, source))
        self.report = report
        self._logic.views.open(source)
        self.refreshViews()
        self._logic.views.showTable(None)
        self._logic.views.showChart(None)

    def _fill(self, role: str, name: str, volume: Volume, source: Any) -> Any:
        node = self._nodes.get(role)
        if node is None or node.GetScene() is None:
            node = self._nodes[role] = slicer.vtkMRMLScalarVolumeNode()
            node.SetHideFromEditors(True)
            node.SetSaveWithScene(False)
            slicer.mrmlScene.AddNode(node)
        node.SetName(name)
        fillNode(node, volume, source)
        return node


def _answers(result: ResultNodes, options: dict[str, Any], index: int) -> bool:
    """Whether a whole result already holds this slice under these settings."""
    made, wanted = result.settings, Settings(**options).options()
    alike = all(made[name] == wanted[name] for name in options if name not in ("slices", "device"))
    return alike and index in result.report["per_slice"]["slice"]
