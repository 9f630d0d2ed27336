"""Running a volume of the scene, and exporting its result."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import slicer
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.io.results import write_result
from gloredi.io.volumes import SAMPLE
from gloredi.progress import Progress, part_of, silent
from gloredi.report import Report, metrics_table, with_slice_indices
from gloredi.settings import VIEW_COUNTS, Acquisition
from gloredi.volume import Volume
from gloredi.worker.exchange import put_stack, take
from gloredi.worker.messages import Json
from GloReDiSlicerLib.logic.base import BaseLogic, absolutePath, settingsOf
from GloReDiSlicerLib.scene.dose import doseOf
from GloReDiSlicerLib.scene.resultEditing import addResult, madeFrom
from GloReDiSlicerLib.scene.resultNodes import ResultNodes
from GloReDiSlicerLib.scene.tableNodes import addTable
from GloReDiSlicerLib.scene.volumeNodes import ctOf, forExport, volumeOf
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
        self.parameters.setInput(node)
        self.views.setWindow(self.parameters["window"])
        return node

    def startImages[T](
        self,
        volumeNode: Any,
        finish: Callable[[dict[str, Volume], Report], T],
        progress: Progress | None = None,
        neighbours: int | None = None,
        **options: Any,
    ) -> Job[T]:
        """Like `startProcess`, but the volumes and the report go to `finish`, not to the scene.

        With `neighbours` it is a preview: it sends no more than these on each side of its slices,
        and gives way to other jobs.
        """
        settings = settingsOf(options)
        volume = ctOf(volumeNode, settings.check_values)
        margin = settings.margin if neighbours is None else min(settings.margin, neighbours)
        stack = volume.stack(settings.slices, margin)

        def collect(reply: Json, folder: Path) -> T:
            volumes = {
                name: volume.with_stack(take(folder, name), settings.slices)
                for name in reply["images"]
            }
            return finish(volumes, with_slice_indices(reply["report"], volume, settings.slices))

        def prepare(folder: Path) -> Json:
            return {"stack": put_stack(folder, stack), "settings": settings.options()}

        return self._submit(
            "process", prepare, collect, progress, volumeNode, neighbours is not None
        )

    def startProcess(
        self,
        volumeNode: Any,
        views: int = Acquisition.views,
        progress: Progress | None = None,
        **options: Any,
    ) -> Job[ResultNodes]:
        """Simulate a scan of the volume, and add its reconstructions and figures to the scene."""
        settings = settingsOf(options | {"views": views})
        scanned, origin = ctOf(volumeNode, settings.check_values), None
        if not np.may_share_memory(scanned.voxels, volumeOf(volumeNode).voxels):
            origin = madeFrom(volumeNode, settings.slices)  # the report will describe a copy
        dose = doseOf(volumeNode, settings)

        def finish(volumes: dict[str, Volume], report: Report) -> ResultNodes:
            report["dose"] = dose
            return addResult(volumeNode, settings.options(), volumes, report, origin)

        return self.startImages(volumeNode, finish, progress, **settings.options())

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

    def exportDicom(self, result: ResultNodes, folder: str | Path, overwrite: bool = False) -> None:
        """New series in the source's study, as `gloredi run --format dicom` writes them."""
        volumes = result.volumes(partial(forExport, source=result.input))
        write_result(volumes, absolutePath(folder), "dicom", overwrite, picture=False)
