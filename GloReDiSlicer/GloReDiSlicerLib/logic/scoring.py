"""Scoring a volume that another program reconstructed, and adding it to a result."""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.io.sinograms import Scoring
from gloredi.progress import Progress
from gloredi.worker.exchange import put_volume, take
from gloredi.worker.messages import Json
from GloReDiSlicerLib.logic.base import BaseLogic
from GloReDiSlicerLib.scene.resultEditing import addImage
from GloReDiSlicerLib.scene.resultNodes import ResultNodes
from GloReDiSlicerLib.scene.volumeNodes import volumeOf
from GloReDiSlicerLib.worker.job import Job, blocking


class ScoringLogic(BaseLogic):
    def startScore(
        self, result: ResultNodes, volumeNode: Any, progress: Progress | None = None, **options: Any
    ) -> Job[ResultNodes]:
        """The result with a copy of the volume as one more image. Options: `name`, `units`."""
        scoring, given = Scoring.of(**options), volumeOf(volumeNode)
        result = _asItIsNow(result)
        reference = result.volumes().reference
        assert reference is not None
        if volumeNode.GetTransformNodeID() not in (None, result.input.GetTransformNodeID()):
            raise GloReDiError(
                _("The volume is under another transform than the reference. Take it out of that.")
            )

        def prepare(folder: Path) -> Json:
            return {
                "reference": put_volume(folder, reference, "reference"),
                "given": put_volume(folder, given),
                "report": result.report,
                "options": scoring.options(),
            }

        def finish(reply: Json, folder: Path) -> ResultNodes:
            if _asItIsNow(result).report != result.report:
                raise GloReDiError(_("The result changed meanwhile. Score the volume again."))
            image = reference.with_stack(take(folder, "scored"))
            return addImage(result, reply["key"], image, reply["report"])

        return self._submit("score", prepare, finish, progress, result.gloredi)

    score = blocking(startScore)


def _asItIsNow(result: ResultNodes) -> ResultNodes:
    """With the images that were added since the caller got it."""
    isInScene = result.gloredi.GetScene() is slicer.mrmlScene
    if not isInScene or (current := ResultNodes.of(result.gloredi)) is None:
        raise GloReDiError(_("The result is no longer in the scene. Run it again."))
    return current
