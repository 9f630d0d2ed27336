"""Everything the panel does, for scripts: no dialogs, results returned, failures raised."""

from GloReDiSlicerLib.logic.folders import FolderLogic
from GloReDiSlicerLib.logic.studies import Study, StudyLogic
from GloReDiSlicerLib.logic.volumes import VolumeLogic

__all__ = ["Logic", "Study"]


class Logic(VolumeLogic, StudyLogic, FolderLogic):
    """Each `startX` returns a `Job` at once, and `x` is the same call that waits for it.

    `options` are the command line's: views, geometry, photons, seed, source_mm, model, simulator,
    device, size, slices and check_values. `progress(done, total, label)` may raise `Cancelled`.
    """
