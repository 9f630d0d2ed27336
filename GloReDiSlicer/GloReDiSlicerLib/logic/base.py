"""The worker behind the logic: its jobs, its status and its installation."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.methods.catalogue import names_file
from gloredi.options import MethodName, Options, Several
from gloredi.progress import Progress
from gloredi.settings import Settings
from gloredi.worker.messages import Json
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.installation import Installation
from GloReDiSlicerLib.scene.observers import Observers
from GloReDiSlicerLib.scene.parameters import Parameters
from GloReDiSlicerLib.scene.views import Views
from GloReDiSlicerLib.worker.client import WorkerClient
from GloReDiSlicerLib.worker.job import Job, blocking


def absolutePath(path: str | Path) -> str:
    """The worker keeps the folder it was started in, whatever Slicer's is now."""
    if not os.fspath(path).strip():
        raise GloReDiError(_("A path is empty. Choose a file or folder for it."))
    return str(Path(path).expanduser().absolute())


def modelName(name: Any) -> str:
    if callable(name):
        raise GloReDiError(_("The worker cannot be given a function. Install it as a method."))
    return absolutePath(name) if names_file(name) else str(name)


def forWorker(options: Options) -> Json:
    """Their values, with every model file's path made absolute."""
    values = options.options()
    for name, declared in options.declared().items():
        if isinstance(declared.kind, MethodName):
            values[name] = modelName(values[name])
        elif isinstance(declared.kind, Several) and isinstance(declared.kind.kind, MethodName):
            values[name] = tuple(map(modelName, values[name]))
    return values


def settingsOf(options: Json) -> Settings:
    return Settings(**forWorker(Settings.of(**options)))


class BaseLogic:
    getParameterNode: Callable[[], Any]

    def __init__(self) -> None:
        super().__init__()
        self.worker = WorkerClient()
        self.parameters = Parameters(self.getParameterNode)
        self.views = Views.shared(self.parameters)
        desktop.onQuit(self.close)

    def close(self) -> None:
        """End the worker, which frees its memory. The next job starts another."""
        self.worker.stop()

    def _submit[T](
        self,
        name: str,
        prepare: Callable[[Path], Json],
        finish: Callable[[Any, Path], T] = lambda reply, _folder: reply,
        progress: Progress | None = None,
        source: Any = None,
        givesWay: bool = False,
    ) -> Job[T]:
        """A job with a `source` node is cancelled when that leaves the scene."""
        job = Job(self.worker, name, prepare, finish, progress, givesWay)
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
        wanted = settingsOf(options).options()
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
            Installation(missing).run()

    def setWorkerPython(self, path: str | Path | None) -> None:
        """None stands for Slicer's own. It is a setting of the application, never of a scene."""
        desktop.setUserSetting("WorkerPython", absolutePath(path) if path else "")
        self.worker.stop()
