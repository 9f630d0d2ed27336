"""Preparing a blinded reading, and unblinding it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from gloredi.progress import Progress
from gloredi.reading.conditions import Wanted, conditions_of, keywords_of
from gloredi.reading.design import FIGURE, SHARED_SETTINGS, split_options
from gloredi.report import REFERENCE
from gloredi.worker.messages import Json
from GloReDiSlicerLib.logic.base import BaseLogic, absolutePath, modelName
from GloReDiSlicerLib.logic.studies import Study
from GloReDiSlicerLib.scene.tableNodes import addTable
from GloReDiSlicerLib.worker.job import Job, blocking


class ReadingLogic(BaseLogic):
    def startPrepareReading(
        self,
        cases: str | Path,
        output: str | Path,
        key: str | Path,
        conditions: Sequence[Wanted],
        progress: Progress | None = None,
        **options: Any,
    ) -> Job[Json]:
        """`gloredi blind`, with its options as keywords. Gives a `summary` and `left_out`."""
        settings, design = split_options(**options)
        conditions_of(conditions, settings)
        wanted = [
            own if own["model"] == REFERENCE else own | {"model": modelName(own["model"])}
            for own in map(keywords_of, conditions)
        ]
        arguments = {
            "cases": absolutePath(cases),
            "output": absolutePath(output),
            "key": absolutePath(key),
            "conditions": wanted,
            **{name: getattr(settings, name) for name in SHARED_SETTINGS},
            **design.options(),
            "questions": design.questions and absolutePath(design.questions),
        }
        return self._submit("blind", lambda _folder: arguments, progress=progress)

    prepareReading = blocking(startPrepareReading)

    def startUnblindReading(
        self,
        study: str | Path,
        output: str | Path,
        key: str | Path,
        overwrite: bool = False,
        title: str | None = None,
    ) -> Job[Study]:
        """`gloredi unblind`. The scene also gets the statistics as a table."""
        paths = {"study": study, "output": output, "key": key}
        arguments: Json = {name: absolutePath(path) for name, path in paths.items()}
        arguments |= {"overwrite": overwrite, "title": title}

        def finish(record: Json, _folder: Path) -> Study:
            figure = Path(arguments["output"], FIGURE)
            picture = figure.read_bytes() if record["measures"] else b""
            return Study(addTable(_("Unblinded reading"), record["table"]), record, picture)

        return self._submit("unblind", lambda _folder: arguments, finish)

    unblindReading = blocking(startUnblindReading)
