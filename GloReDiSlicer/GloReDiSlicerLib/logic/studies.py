"""The studies, and the region figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.options import Choice
from gloredi.progress import Progress
from gloredi.runtime.files import atomic_file, refuse_existing
from gloredi.settings import USUAL_VIEWS, Settings
from gloredi.studies import lesion
from gloredi.studies.catalogue import STUDIES
from gloredi.studies.regions import labels_at, region_figures, region_table
from gloredi.volume import Volume
from gloredi.windows import WINDOW
from gloredi.worker.exchange import PICTURE, put_volume
from gloredi.worker.messages import Json
from GloReDiSlicerLib.logic.base import BaseLogic, absolutePath, forWorker
from GloReDiSlicerLib.scene.resultNodes import ResultNodes
from GloReDiSlicerLib.scene.segments import labelVolumes
from GloReDiSlicerLib.scene.tableNodes import addTable
from GloReDiSlicerLib.scene.volumeNodes import ctOf, fromWorld, volumeOf
from GloReDiSlicerLib.worker.job import Job, blocking

type Window = str | Sequence[float]
"""A preset's name, or the lowest and the highest HU."""


@dataclass(frozen=True)
class Study:
    """The figures of a study, or of some regions."""

    table: Any
    record: Json
    picture: bytes = b""
    """A PNG file's content."""
    tables: dict[str, Any] = field(default_factory=dict)
    """Further table nodes, such as an evaluation's `patients` and `differences`."""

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
        if isinstance(options.get("window"), tuple | list):
            options["window_hu"] = options.pop("window")
        settings, parameters = study.split(**options)
        shared = {k: v for k, v in forWorker(settings).items() if k in study.settings}
        node = subject if study.subject == "volume" else None
        source = ctOf(node, settings.check_values) if study.subject == "volume" else None
        path = absolutePath(subject) if source is None else None

        def prepare(folder: Path) -> Json:
            own = {
                key: put_volume(folder, value, key) if isinstance(value, Volume) else value
                for key, value in forWorker(parameters).items()
            }
            return {
                "name": name,
                "subject": path if source is None else put_volume(folder, source),
                "options": shared | own,
                "folder": str(folder),
            }

        def collect(reply: Json, folder: Path) -> Study:
            record = reply["record"] | ({} if node else {"skipped": reply["left_out"]})
            title = f"{node.GetName() if node else 'GloReDi'} {_(study.title)}"
            table = addTable(title, record["table"], node)
            further = {
                key: addTable(f"{title}, {_(key)}", rows, node)
                for key, rows in reply["tables"].items()
            }
            return Study(table, record, (folder / PICTURE).read_bytes(), further)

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
        window: Window = WINDOW.default,
        progress: Progress | None = None,
        **options: Any,
    ) -> Job[Study]:
        """The slice on screen, or the range in `slices`, at several view counts."""
        return self._startOnScreen(
            "sweep", volumeNode, progress, views=views, window=window, **options
        )

    sweep = blocking(startSweep)

    def startEqualDose(
        self, volumeNode: Any, progress: Progress | None = None, **options: Any
    ) -> Job[Study]:
        """`gloredi dose` on the slice on screen, or on the range in `slices`."""
        return self._startOnScreen("dose", volumeNode, progress, **options)

    equalDose = blocking(startEqualDose)

    def _startOnScreen(
        self, name: str, volumeNode: Any, progress: Progress | None, **options: Any
    ) -> Job[Study]:
        options["slices"] = options.get("slices") or (self.views.sliceIndex(volumeNode),) * 2
        return self.startStudy(name, volumeNode, progress, **options)

    def startLesionTest(
        self,
        volumeNode: Any,
        point: Any,
        diameter: float = lesion.Parameters.diameter,
        contrast: float = lesion.Parameters.contrast,
        views: Sequence[int] = USUAL_VIEWS,
        window: Window = lesion.Parameters.window,
        progress: Progress | None = None,
        segment: Any = None,
        label: int | str | None = None,
        **options: Any,
    ) -> Job[Study]:
        """`point` is a markup, whose last point counts, or RAS in mm. Sizes are mm and HU.

        The lesion is repeated in the organ around it, or in a `segment`: a segmentation or label
        map, of which `label` names one. By default that is the one at the point.
        """
        place = _placeIn(volumeNode, point)
        if place is None and segment is None:
            raise GloReDiError(_("Place a point where the lesion should be."))
        if segment is not None:
            options["segment"] = _chosenSegment(segment, volumeNode, label, place)
        options.pop("slices", None)  # the point chooses the slice
        options |= {"diameter": diameter, "contrast": contrast, "views": views, "window": window}
        return self.startStudy("lesion", volumeNode, progress, lps=place, **options)

    lesionTest = blocking(startLesionTest)

    def startFollowFinding(
        self, volumeNode: Any, point: Any, progress: Progress | None = None, **options: Any
    ) -> Job[Study]:
        """`gloredi finding` for a real one, at a `point` like that of `lesionTest`."""
        place = _placeIn(volumeNode, point)
        if place is None:
            raise GloReDiError(_("Place a point on the finding's centre."))
        options.pop("slices", None)
        return self.startStudy("finding", volumeNode, progress, lps=place, **options)

    followFinding = blocking(startFollowFinding)

    def regionFigures(self, result: ResultNodes, regionsNode: Any) -> Study:
        """Mean HU, bias, noise and error inside each segment of a segmentation or label map."""
        rows = region_figures(result.volumes(), labelVolumes(regionsNode, result.gloredi))
        table = region_table(rows, result.report)
        name = _("{name} by region").format(name=result.gloredi.GetName())
        record: Json = {"rows": rows, "table": table}
        if isinstance(regionsNode, slicer.vtkMRMLSegmentationNode):
            segments = regionsNode.GetSegmentation()
            names = {segments.GetSegment(one).GetName() for one in segments.GetSegmentIDs()}
            if missing := sorted(names - {row["region"] for row in rows}):
                message = _("Left out, as they have no voxel in the result: {names}.")
                record["summary"] = message.format(names=", ".join(missing))
        return Study(addTable(name, table, result.input), record)


def _placeIn(volumeNode: Any, point: Any) -> list[float] | None:
    """A markup's last point, or RAS in the world, in the volume's own LPS."""
    volumeOf(volumeNode)  # refuses what is no volume
    if isinstance(point, slicer.vtkMRMLMarkupsNode):
        placed = [
            n
            for n in range(point.GetNumberOfControlPoints())
            if point.GetNthControlPointPositionStatus(n) == point.PositionDefined
        ]
        point = point.GetNthControlPointPositionWorld(placed[-1]) if placed else None
    if point is None or len(point) != 3:
        return None
    return fromWorld(volumeNode, tuple(point)).tolist()


def _chosenSegment(
    node: Any, volumeNode: Any, label: int | str | None, place: list[float] | None
) -> Volume:
    """As a mask. Of those that overlap at `place`, the smallest is meant, as an organ in a body."""

    def masks() -> Iterator[Volume]:
        for labels, names in labelVolumes(node, volumeNode):
            if label is not None:
                value = next((key for key, name in names.items() if name == label), label)
            elif place is not None:
                value = int(labels_at(labels, np.array([place]))[0])
            else:
                raise GloReDiError(_("Place a point inside the segment."))
            if value and not isinstance(value, str):
                yield replace(labels, voxels=(labels.voxels == value).view(np.uint8))

    if isinstance(node, slicer.vtkMRMLSegmentationNode) and not isinstance(label, str | None):
        raise GloReDiError(_("Choose a segment by its name, not as {label}.").format(label=label))
    chosen = min(masks(), key=lambda mask: np.count_nonzero(mask.voxels), default=None)
    if chosen is None:
        message = _("{name} has no segment {label!r}.")
        if label is None:
            message = _("The point lies in no segment of {name}. Move it into one.")
        raise GloReDiError(message.format(name=node.GetName(), label=label))
    return chosen
