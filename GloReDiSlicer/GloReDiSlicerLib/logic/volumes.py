"""Running a volume of the scene, and showing and exporting its result."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import slicer
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.io.results import write_result
from gloredi.io.volumes import SAMPLE
from gloredi.progress import Progress, part_of, silent
from gloredi.report import metrics_table, with_slice_indices
from gloredi.settings import VIEW_COUNTS, Acquisition
from gloredi.volume import Volume
from gloredi.worker.exchange import put_stack, take
from GloReDiSlicerLib.logic.base import BaseLogic, Json, T, absolutePath, settingsOf
from GloReDiSlicerLib.scene.resultNodes import ResultNodes, addResult, errorNodes
from GloReDiSlicerLib.scene.tableNodes import addTable
from GloReDiSlicerLib.scene.volumeNodes import ctOf, forExport
from GloReDiSlicerLib.worker.job import Job, blocking


class VolumeOutcome(NamedTuple):
    input: Any
    views: int
    result: ResultNodes | None
    error: str | None


class VolumeLogic(BaseLogic):
    def loadSample(self) -> Any:
        """One abdominal slice, which comes with the module."""
        node = slicer.util.loadVolume(str(SAMPLE), {"name": "GloReDi sample"})
        # Saving the scene would otherwise offer to write into the installed module.
        slicer.mrmlScene.RemoveNode(node.GetStorageNode())
        self.parameters.setNode("input", node)
        self.views.setWindow(self.parameters["window"])
        return node

    def startImages(
        self,
        volumeNode: Any,
        finish: Callable[[dict[str, Volume], Any], T],
        progress: Progress | None = None,
        **options: Any,
    ) -> Job[T]:
        """Like `startProcess`, but the volumes and the report go to `finish`, not to the scene."""
        settings = settingsOf(options)
        volume = ctOf(volumeNode, settings.check_values)
        stack = volume.stack(settings.slices, settings.margin)

        def collect(reply: Json, folder: Path) -> T:
            volumes = {
                name: volume.with_stack(take(folder, name), settings.slices)
                for name in reply["images"]
            }
            return finish(volumes, with_slice_indices(reply["report"], volume, settings.slices))

        def prepare(folder: Path) -> Json:
            return {"stack": put_stack(folder, stack), "settings": settings.options()}

        return self._submit("process", prepare, collect, progress, volumeNode)

    def startProcess(
        self,
        volumeNode: Any,
        views: int = Acquisition.views,
        progress: Progress | None = None,
        **options: Any,
    ) -> Job[ResultNodes]:
        """Simulate a scan of the volume, and add its reconstructions and figures to the scene."""
        settings = settingsOf(options | {"views": views}).options()
        finish = partial(addResult, volumeNode, settings)
        return self.startImages(volumeNode, finish, progress, **settings)

    process = blocking(startProcess)

    def processVolumes(
        self,
        volumeNodes: Iterable[Any],
        views: Sequence[int] | int = Acquisition.views,
        progress: Progress = silent,
        **options: Any,
    ) -> tuple[list[VolumeOutcome], Any]:
        """Each volume at each view count, and a table of all. A bad one does not stop the rest."""
        settingsOf(options)
        runs = [(node, count) for node in volumeNodes for count in VIEW_COUNTS.check(views)]
        outcomes = []
        for done, (node, count) in enumerate(runs):
            try:
                result = self.process(node, count, part_of(progress, done, len(runs)), **options)
                outcomes.append(VolumeOutcome(node, count, result, None))
            except GloReDiError as error:
                outcomes.append(VolumeOutcome(node, count, None, str(error)))
        titles = metrics_table([])[0]
        rows = [[_("Case"), *titles, _("Message")]]
        for node, count, made, message in outcomes:
            own = (
                metrics_table([made.report])[1:] if made else [["", count, *[""] * len(titles[2:])]]
            )
            rows += [[node.GetName() if node else "", *row, message or ""] for row in own]
        return outcomes, addTable(_("GloReDi batch"), rows)

    def result(self, studentNode: Any = None) -> ResultNodes | None:
        """A student volume's result. By default the last shown, if it is of the panel's input."""
        if studentNode is not None:
            return ResultNodes.of(studentNode)
        result = ResultNodes.of(self.parameters.node("result"))
        fits = result and result.input is self.parameters.node("input") and result.isCurrent
        return result if fits else None

    def show(
        self,
        result: ResultNodes,
        window: str | None = None,
        errorMap: bool | None = None,
        fade: int | None = None,
    ) -> None:
        """Compare a result in three linked views. `fade` lays 0 to 100% of FBP over the student."""
        shown = result.volumes().gloredi
        for name, value in (("errorMap", errorMap), ("fade", fade)):
            if value is not None:
                self.parameters[name] = value
        self.parameters.setNode("result", result.gloredi)
        self.parameters.setNode("input", result.input)
        for name in self.parameters.options():  # or the preview would replace it at once
            self.parameters[name] = result.settings[name]
        self.views.open(result.reference)
        if result.reference is result.input:
            span = result.report["per_slice"]["slice"]
            if self.views.sliceIndex(result.input) not in span:
                self.views.lookAt(result.gloredi, shown.slice_count // 2)
        self.refreshViews(result)
        if window is not None:
            self.views.setWindow(window)

    def refreshViews(self, result: ResultNodes) -> None:
        errors = errorNodes(result) if self.parameters["errorMap"] else None
        for node in {result.reference, result.fbp, result.gloredi, *(errors or [])} - {
            result.input
        }:
            node.SetAndObserveTransformNodeID(result.input.GetTransformNodeID())
        self.views.show([result.reference, result.fbp, result.gloredi], errors)
        self.views.showTable(result.table)
        self.views.showChart(result.chart)

    def exportDicom(self, result: ResultNodes, folder: str | Path, overwrite: bool = False) -> None:
        """Three new series in the source's study, as `gloredi run --format dicom` writes them."""
        volumes = result.volumes(partial(forExport, source=result.input))
        write_result(volumes, absolutePath(folder), "dicom", overwrite, picture=False)
