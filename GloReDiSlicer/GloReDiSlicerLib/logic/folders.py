"""Batches, evaluation and training, on folders of scans."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from gloredi.progress import Progress
from gloredi.settings import MODELS, USUAL_VIEWS, Acquisition, several, view_counts
from gloredi.training.recipe import Recipe
from GloReDiSlicerLib.logic.base import BaseLogic, Json, absolutePath, modelName, settingsOf
from GloReDiSlicerLib.logic.studies import Study
from GloReDiSlicerLib.scene.tableNodes import addTable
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
        """`gloredi batch`. Gives the case, views, status and message of each run."""
        arguments = {
            "folder": absolutePath(folder),
            "output": absolutePath(output),
            "settings": settingsOf(options).options(),
            "views": view_counts(views),
            "format": format,
            "overwrite": overwrite,
        }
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
        names = several(options.pop("model", models), modelName)
        arguments = {
            "folder": absolutePath(folder),
            "settings": settingsOf(options).options(),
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
