"""The view sweep, the lesion test and the region figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.options import Choice
from gloredi.progress import Progress
from gloredi.runtime.files import atomic_file, refuse_existing
from gloredi.settings import USUAL_VIEWS, Settings
from gloredi.studies import lesion, sweep
from gloredi.studies.catalogue import STUDIES
from gloredi.studies.regions import region_figures, region_table
from gloredi.worker.exchange import PICTURE, put_volume
from GloReDiSlicerLib.logic.base import BaseLogic, Json, absolutePath, forWorker
from GloReDiSlicerLib.scene.resultNodes import ResultNodes
from GloReDiSlicerLib.scene.segments import labelVolumes
from GloReDiSlicerLib.scene.tableNodes import addTable
from GloReDiSlicerLib.scene.volumeNodes import ctOf, fromWorld, volumeOf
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
    def startStudy(
        self, name: str, subject: Any, progress: Progress | None = None, **options: Any
    ) -> Job[Study]:
        """Any study of the command line, on a volume node or a folder, with its options."""
        study = STUDIES[Choice(STUDIES).check(_("The study"), name)]
        settings, parameters = study.split(**options)
        shared = {k: v for k, v in forWorker(settings).items() if k in study.settings}
        node = subject if study.subject == "volume" else None
        source = ctOf(node, settings.check_values) if study.subject == "volume" else None
        path = absolutePath(subject) if source is None else None

        def prepare(folder: Path) -> Json:
            return {
                "name": name,
                "subject": path if source is None else put_volume(folder, source),
                "options": shared | forWorker(parameters),
                "folder": str(folder),
            }

        def collect(reply: Json, folder: Path) -> Study:
            record = reply["record"] | ({} if node else {"skipped": reply["left_out"]})
            title = f"{node.GetName() if node else 'GloReDi'} {_(study.title)}"
            return Study(
                addTable(title, record["table"], node), record, (folder / PICTURE).read_bytes()
            )

        return self._submit("study", prepare, collect, progress, node)

    study = blocking(startStudy)

    def startEvaluate(
        self,
        folder: str | Path,
        views: Sequence[int] = USUAL_VIEWS,
        models: Sequence[str] = (Settings.model,),
        progress: Progress | None = None,
        **options: Any,
    ) -> Job[Study]:
        """`gloredi evaluate`: one table of several models and FBP."""
        return self.startStudy(
            "evaluate", folder, progress, views=views, **{"model": models, **options}
        )

    evaluate = blocking(startEvaluate)

    def startSweep(
        self,
        volumeNode: Any,
        views: Sequence[int] = USUAL_VIEWS,
        window: str = sweep.Parameters.window,
        progress: Progress | None = None,
        **options: Any,
    ) -> Job[Study]:
        """The slice on screen, or the range in `slices`, at several view counts."""
        options["slices"] = options.get("slices") or (self.views.sliceIndex(volumeNode),) * 2
        return self.startStudy("sweep", volumeNode, progress, views=views, window=window, **options)

    sweep = blocking(startSweep)

    def startLesionTest(
        self,
        volumeNode: Any,
        point: Any,
        diameter: float = lesion.Parameters.diameter,
        contrast: float = lesion.Parameters.contrast,
        views: Sequence[int] = USUAL_VIEWS,
        window: str = lesion.Parameters.window,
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
        volumeOf(volumeNode)  # refuses what is no volume
        options.pop("slices", None)  # the point chooses the slice
        options |= {"diameter": diameter, "contrast": contrast, "views": views, "window": window}
        place = fromWorld(volumeNode, tuple(point)).tolist()
        return self.startStudy("lesion", volumeNode, progress, lps=place, **options)

    lesionTest = blocking(startLesionTest)

    def regionFigures(self, result: ResultNodes, regionsNode: Any) -> Study:
        """Mean HU, bias, noise and error inside each segment of a segmentation or label map."""
        rows = region_figures(result.volumes(), labelVolumes(regionsNode, result.gloredi))
        table = region_table(rows, result.report)
        name = _("{name} by region").format(name=result.gloredi.GetName())
        return Study(addTable(name, table, result.input), {"rows": rows, "table": table})
