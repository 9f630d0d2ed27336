"""Everything the panel does, for scripts: no dialogs, results returned, failures raised."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import slicer
from slicer.i18n import tr as _

from gloredi.analysis.regions import region_figures
from gloredi.analysis.tables import metrics_table, region_table
from gloredi.errors import GloReDiError
from gloredi.files import atomic_file, refuse_existing
from gloredi.io.results import write_result
from gloredi.io.volumes import SAMPLE
from gloredi.progress import Progress, part_of, silent
from gloredi.report import with_slice_indices
from gloredi.settings import MODELS, USUAL_VIEWS, Acquisition, Settings, several, view_counts
from gloredi.training.recipe import Recipe
from gloredi.volume import Volume
from gloredi.worker.exchange import PICTURE, put_stack, take
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.job import Job, blocking
from GloReDiSlicerLib.observers import Observers
from GloReDiSlicerLib.parameters import Parameters
from GloReDiSlicerLib.resultNodes import ResultNodes, addResult, errorNodes
from GloReDiSlicerLib.segments import labelVolumes
from GloReDiSlicerLib.tableNodes import addTable
from GloReDiSlicerLib.views import Views
from GloReDiSlicerLib.volumeNodes import ctOf, forExport, fromWorld
from GloReDiSlicerLib.workerClient import WorkerClient

T = TypeVar("T")
Json = dict[str, Any]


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


class VolumeOutcome(NamedTuple):
    input: Any
    views: int
    result: ResultNodes | None
    error: str | None


def _absolute(path: str | Path) -> str:
    """The worker keeps the folder it was started in, whatever Slicer's is now."""
    if not os.fspath(path).strip():
        raise GloReDiError(_("A path is empty. Choose a file or folder for it."))
    return str(Path(path).expanduser().absolute())


def _model(name: str | Path) -> str:
    return str(name) if name in MODELS else _absolute(name)


def _settings(options: Json) -> Settings:
    settings = Settings.of(**options)
    return settings.but(model=_model(settings.model))


class Logic:
    """Each `startX` returns a `Job` at once, and `x` is the same call that waits for it.

    `options` are the command line's: views, geometry, photons, seed, source_mm, model, simulator,
    device, size, slices and check_values. `progress(done, total, label)` may raise `Cancelled`.
    """

    getParameterNode: Callable[[], Any]

    def __init__(self) -> None:
        super().__init__()
        self.worker = WorkerClient()
        self.parameters = Parameters(self.getParameterNode)
        self.views = Views(self.parameters)
        desktop.onQuit(self.close)

    def close(self) -> None:
        """End the worker, which frees its memory. The next job starts another."""
        self.worker.stop()
        self.views.unlinkWindows()

    def _submit(
        self,
        name: str,
        prepare: Callable[[Path], Json],
        finish: Callable[[Any, Path], T] = lambda reply, _folder: reply,
        progress: Progress | None = None,
        source: Any = None,
    ) -> Job[T]:
        """A job with a `source` node is cancelled when that leaves the scene."""
        job = Job(self.worker, name, prepare, finish, progress)
        if source is not None:
            scene, observers = slicer.mrmlScene, Observers()
            if source.GetScene() is None:
                raise GloReDiError(_("The volume is not in the scene. Add it first."))
            observers.add(scene, scene.StartCloseEvent, job.cancel)
            observers.add(
                scene, scene.NodeRemovedEvent, lambda: None if source.GetScene() else job.cancel()
            )
            job.onChange(lambda job: observers.clear() if job.isDone else None)
        self.worker.submit(job)
        return job

    def startStatus(self, **options: Any) -> Job[Json]:
        """The worker's device and simulator, or its `problem` and `missing` packages."""
        wanted = _settings(options).options()
        return self._submit(
            "status", lambda _folder: {k: wanted[k] for k in ("device", "simulator", "geometry")}
        )

    status = blocking(startStatus)

    def installRequirements(self) -> None:
        """Download and install what Slicer's own Python lacks."""
        missing = self.status()["missing"]
        if missing and self.worker.python != desktop.ownPython():
            message = _("Install these into the worker's Python yourself: {packages}")
            raise GloReDiError(message.format(packages=" ".join(missing)))
        if missing:
            self.worker.stop()
            desktop.install(missing)

    def setWorkerPython(self, path: str | Path | None) -> None:
        """None stands for Slicer's own. It is a setting of the application, never of a scene."""
        desktop.setUserSetting("WorkerPython", _absolute(path) if path else "")
        self.worker.stop()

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
        finish: Callable[[dict[str, Volume], Json], T],
        progress: Progress | None = None,
        **options: Any,
    ) -> Job[T]:
        """Like `startProcess`, but the volumes and the report go to `finish`, not to the scene."""
        settings = _settings(options)
        volume = ctOf(volumeNode, settings.check_values)
        stack = volume.stack(settings.slices)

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
        settings = _settings(options | {"views": views}).options()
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
        _settings(options)
        runs = [(node, count) for node in volumeNodes for count in view_counts(views)]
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
        """The result that a student volume belongs to; by default the one last shown."""
        return ResultNodes.of(studentNode or self.parameters.node("result"))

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
        self.views.show([result.reference, result.fbp, result.gloredi], errors)
        self.views.showTable(result.table)
        self.views.showChart(result.chart)

    def exportDicom(self, result: ResultNodes, folder: str | Path, overwrite: bool = False) -> None:
        """Three new series in the source's study, as `gloredi run --format dicom` writes them."""
        volumes = result.volumes(partial(forExport, source=result.input))
        write_result(volumes, _absolute(folder), "dicom", overwrite, picture=False)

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
        settings = _settings(options)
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
        settings = _settings(options)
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
        table = region_table(rows, result.report["settings"]["model"])
        name = _("{name} by region").format(name=result.gloredi.GetName())
        return Study(addTable(name, table, result.input), {"rows": rows, "table": table})

    def startProcessFolder(
        self,
        folder: str | Path,
        output: str | Path,
        views: Sequence[int] | int = Acquisition.views,
        format: str | None = None,
        overwrite: bool = False,
        progress: Progress | None = None,
        **options: Any,
    ) -> Job[list[Json]]:
        """`gloredi batch`. Gives the case, views, status and message of each run."""
        arguments = {
            "folder": _absolute(folder),
            "output": _absolute(output),
            "settings": _settings(options).options(),
        }
        arguments |= {"views": view_counts(views), "format": format, "overwrite": overwrite}
        return self._submit("batch", lambda _folder: arguments, progress=progress)

    processFolder = blocking(startProcessFolder)

    def startEvaluate(
        self,
        folder: str | Path,
        views: Sequence[int] = USUAL_VIEWS,
        models: Sequence[str] = MODELS[:1],
        progress: Progress | None = None,
        **options: Any,
    ) -> Job[Study]:
        """`gloredi evaluate`: one table of several models and FBP."""
        names = several(options.pop("model", models), _model)
        arguments = {
            "folder": _absolute(folder),
            "settings": _settings(options).options(),
            "views": view_counts(views),
            "models": names,
        }

        def collect(record: Json, _folder: Path) -> Study:
            return Study(addTable(_("GloReDi evaluation"), record["table"]), record)

        return self._submit("evaluate", lambda _folder: arguments, collect, progress)

    evaluate = blocking(startEvaluate)

    def startTrain(
        self,
        folder: str | Path,
        output: str | Path,
        resume: bool = False,
        overwrite: bool = False,
        progress: Progress | None = None,
        **options: Any,
    ) -> Job[Json]:
        """`gloredi train`, with its options as keywords. Gives a summary of the run."""
        recipe = Recipe.of(**options).options()
        recipe["init"] = recipe["init"] and _model(recipe["init"])
        arguments = {
            "folder": _absolute(folder),
            "output": _absolute(output),
            "recipe": recipe,
            "resume": resume,
            "overwrite": overwrite,
        }
        return self._submit("train", lambda _folder: arguments, progress=progress)

    train = blocking(startTrain)
