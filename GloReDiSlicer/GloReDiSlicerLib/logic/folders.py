"""Batches and training, on folders of scans."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gloredi.progress import Progress
from gloredi.settings import PHOTON_COUNTS, VIEW_COUNTS, Acquisition
from gloredi.training.recipe import Recipe
from gloredi.worker.messages import Json
from GloReDiSlicerLib.logic.base import BaseLogic, absolutePath, modelName, settingsOf
from GloReDiSlicerLib.worker.job import Job, blocking


class FolderLogic(BaseLogic):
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
        """`gloredi batch`. Gives the case, views, photons, status and message of each run.

        `photons` may be several counts, like `views`.
        """
        photons = PHOTON_COUNTS.check(options.pop("photons", Acquisition.photons))
        arguments = {
            "folder": absolutePath(folder),
            "output": absolutePath(output),
            "settings": settingsOf(options | {"photons": photons[0]}).options(),
            "photons": photons,
            "views": VIEW_COUNTS.check(views),
            "format": format,
            "overwrite": overwrite,
        }
        return self._submit("batch", lambda _folder: arguments, progress=progress)

    processFolder = blocking(startProcessFolder)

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
        recipe["init"] = recipe["init"] and modelName(recipe["init"])
        arguments = {
            "folder": absolutePath(folder),
            "output": absolutePath(output),
            "recipe": recipe,
            "resume": resume,
            "overwrite": overwrite,
        }
        return self._submit("train", lambda _folder: arguments, progress=progress)

    train = blocking(startTrain)
