"""Everything the panel does, for scripts: no dialogs, results returned, failures raised."""

from GloReDiSlicerLib.logic.comparison import ComparisonLogic
from GloReDiSlicerLib.logic.folders import FolderLogic
from GloReDiSlicerLib.logic.opening import OpeningLogic
from GloReDiSlicerLib.logic.reading import ReadingLogic
from GloReDiSlicerLib.logic.scoring import ScoringLogic
from GloReDiSlicerLib.logic.studies import Study, StudyLogic
from GloReDiSlicerLib.logic.volumes import VolumeLogic

__all__ = ["Logic", "Study"]


class Logic(
    VolumeLogic, ComparisonLogic, OpeningLogic, StudyLogic, FolderLogic, ReadingLogic, ScoringLogic
):
    """Each `startX` returns a `Job` at once, and `x` is the same call that waits for it.

    `options` are the fields of `gloredi.Settings`. `progress(done, total, label)` may raise
    `Cancelled`.
    """
