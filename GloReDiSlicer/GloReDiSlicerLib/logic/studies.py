"""The view sweep, the lesion test and the region figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.progress import Progress
from gloredi.runtime.files import atomic_file, refuse_existing
from gloredi.settings import USUAL_VIEWS, Settings, view_counts
from gloredi.studies.regions import region_figures, region_table
from gloredi.worker.exchange import PICTURE, put_stack
from GloReDiSlicerLib.logic.base import BaseLogic, Json, settingsOf
from GloReDiSlicerLib.scene.resultNodes import ResultNodes
from GloReDiSlicerLib.scene.segments import labelVolumes
from GloReDiSlicerLib.scene.tableNodes import addTable
from GloReDiSlicerLib.scene.volumeNodes import ctOf, fromWorld
from GloReDiSlicerLib.worker.job import Job, blocking


@dataclass(frozen=True)
class Study:
    """The figures of a sweep, a lesion test, some regions or an evaluation."""

    table: Any
    record: Json
    picture: bytes = b""
    """A PNG file's content."""

    def savePicture(self, path: str | Path, overwrite: bool = False) -> None:
        refuse_existing(Path(path), overwrite)
        with atomic_file(Path(path)) as partial:
            partial.write_bytes(self.picture)


class StudyLogic(BaseLogic):
    def _startStudy(
        self,
        name: str,
        title: str,
        node: Any,
        settings: Settings,
        progress: Progress | None,
        **arguments: Any,
    ) -> Job[Study]:
        stack = ctOf(node, settings.check_values).stack(settings.slices)

        def prepare(folder: Path) -> Json:
            return {"stack": put_stack(folder, stack), "settings": settings.options(), **arguments}

        def collect(record: Json, folder: Path) -> Study:
            table = addTable(f"{node.GetName()} {title}", record["table"], node)
            return Study(table, record, (folder / PICTURE).read_bytes())

        return self._submit(name, prepare, collect, progress, node)

    def startSweep(
        self,
        volumeNode: Any,
        views: Sequence[int] = USUAL_VIEWS,
        window: str = "soft-tissue",
        progress: Progress | None = None,
        **options: Any,
    ) -> Job[Study]:
        """The slice on screen, or the range in `slices`, at several view counts."""
        settings = settingsOf(options)
        settings = settings.but(slices=settings.slices or (self.views.sliceIndex(volumeNode),) * 2)
        return self._startStudy(
            "sweep",
            _("view sweep"),
            volumeNode,
            settings,
            progress,
            views=view_counts(views),
            window=window,
        )

    sweep = blocking(startSweep)

    def startLesionTest(
        self,
        volumeNode: Any,
        point: Any,
        diameter: float = 12,
        contrast: float = -50,
        views: Sequence[int] = USUAL_VIEWS,
        window: str = "abdomen",
        progress: Progress | None = None,
        **options: Any,
    ) -> Job[Study]:
        """`point` is a markup, whose last point counts, or RAS in mm. Sizes are mm and HU."""
        if isinstance(point, slicer.vtkMRMLMarkupsNode):
            placed = [
                n
                for n in range(point.GetNumberOfControlPoints())
                if point.GetNthControlPointPositionStatus(n) == point.PositionDefined
            ]
            point = point.GetNthControlPointPositionWorld(placed[-1]) if placed else None
        if point is None or len(point) != 3:
            raise GloReDiError(_("Place a point where the lesion should be."))
        settings = settingsOf(options)
        index, row, column = ctOf(volumeNode, settings.check_values).locate(
            fromWorld(volumeNode, tuple(point))
        )
        arguments = {
            "disc": [row, column, float(diameter), float(contrast)],
            "views": view_counts(views),
            "window": window,
        }
        return self._startStudy(
            "lesion",
            _("lesion test"),
            volumeNode,
            settings.but(slices=(index, index)),
            progress,
            **arguments,
        )

    lesionTest = blocking(startLesionTest)

    def regionFigures(self, result: ResultNodes, regionsNode: Any) -> Study:
        """Mean HU, bias, noise and error inside each segment of a segmentation or label map."""
        rows = region_figures(result.volumes(), labelVolumes(regionsNode, result.gloredi))
        table = region_table(rows, result.report)
        name = _("{name} by region").format(name=result.gloredi.GetName())
        return Study(addTable(name, table, result.input), {"rows": rows, "table": table})
