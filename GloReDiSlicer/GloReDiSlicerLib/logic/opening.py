"""Bringing results from their folders into the scene, one case at a time."""

from pathlib import Path
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.io.results import REPORT, read_result
from gloredi.report import Result
from gloredi.volume import Volume
from GloReDiSlicerLib.logic.base import BaseLogic, absolutePath
from GloReDiSlicerLib.scene.hierarchy import removeWithFolder
from GloReDiSlicerLib.scene.resultEditing import addResult, madeFrom, removeResult
from GloReDiSlicerLib.scene.resultNodes import ResultNodes, resultsOf
from GloReDiSlicerLib.scene.unevenSlices import PLACEMENT, placeUnevenSlices
from GloReDiSlicerLib.scene.volumeNodes import addVolume, volumeOf


def _caseOf(result: Path) -> Path:
    """A batch writes case/N-views, and a single run just its folder."""
    return result.parent if result.name.endswith("-views") else result


def _resultFolders(folder: Path) -> list[Path]:
    found = [report.parent for report in folder.rglob(REPORT)]
    # Hidden folders hold what is still being written.
    whole = [one for one in found if not any(p[0] == "." for p in one.relative_to(folder).parts)]
    if not whole:
        message = _("{folder} holds no result. Choose the output folder of a batch or a run.")
        raise GloReDiError(message.format(folder=folder))
    return sorted(whole, key=lambda one: (_caseOf(one), len(one.name), one.name))


def _read(folder: Path) -> tuple[Volume, Result]:
    try:
        result = read_result(folder)
    except ImportError as error:
        message = _("Slicer's own Python needs {package} to read these files. Install it.")
        raise GloReDiError(message.format(package=error.name)) from error
    if result.reference is None:
        message = _("{folder} has no reference to compare with. Add its volumes as ordinary data.")
        raise GloReDiError(message.format(folder=folder))
    return result.reference, result


def _isSame(node: Any, volume: Volume) -> bool:
    own = volumeOf(node)
    return np.allclose(own.affine, volume.affine) and np.array_equal(own.voxels, volume.voxels)


class OpeningLogic(BaseLogic):
    def casesIn(self, folder: str | Path) -> list[Path]:
        """The folder of each case that a batch has results for."""
        return list(dict.fromkeys(map(_caseOf, _resultFolders(Path(absolutePath(folder))))))

    def openResults(self, case: str | Path, name: str = "") -> list[ResultNodes]:
        """Add a case's reference and all its results to the scene. They keep no file's path.

        The reference is called `name`, or after the case's folder.
        """
        case = Path(absolutePath(case))
        folders = _resultFolders(case)
        if case in folders:
            folders = [case]
        elif not (folders := [one for one in folders if _caseOf(one) == case]):
            message = _("{folder} holds several cases. Choose one of those in it.")
            raise GloReDiError(message.format(folder=case))
        opened: list[ResultNodes] = []
        try:
            for folder in folders:
                reference, result = _read(folder)
                source = next((one.input for one in opened if _isSame(one.input, reference)), None)
                if source is None:
                    source = addVolume(name or _caseOf(folder).name, reference, None, {})
                    placeUnevenSlices(source, reference)
                # Its reference is already cut and resampled.
                settings = result.report["settings"] | {"slices": None, "size": None}
                origin = madeFrom(source, None)
                opened.append(addResult(source, settings, result.images, result.report, origin))
        except BaseException:
            self.closeResults(opened)
            raise
        return opened

    def closeResults(self, results: list[ResultNodes]) -> None:
        """Undo `openResults`. A reference stays if other results have been made of it since."""
        for result in results:
            removeResult(result)
        for source in {result.input for result in results if result.input.GetScene()}:
            if not resultsOf(source):
                removeWithFolder([source.GetNodeReference(PLACEMENT), source])
