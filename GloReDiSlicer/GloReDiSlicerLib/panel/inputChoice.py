"""The panel's own choice of an input: the CT that has just been loaded, or else the newest."""

from typing import Any

import slicer

from gloredi.errors import GloReDiError
from GloReDiSlicerLib.scene.parameters import Parameters
from GloReDiSlicerLib.scene.resultNodes import OURS
from GloReDiSlicerLib.scene.volumeNodes import ctOf


def _volumes() -> list[Any]:
    nodes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    plain = (node for node in nodes if node.GetClassName() == "vtkMRMLScalarVolumeNode")
    return [node for node in plain if not node.GetHideFromEditors()]


def ourOutputs() -> list[Any]:
    return [node for node in _volumes() if node.GetAttribute(OURS)]


def _candidates() -> list[Any]:
    return [node for node in _volumes() if node.GetImageData() and not node.GetAttribute(OURS)]


def _isFromFile(node: Any) -> bool:
    return bool(node.GetStorageNode() or node.GetAttribute("DICOM.instanceUIDs"))


def _isCt(node: Any) -> bool:
    try:
        ctOf(node, True)
    except GloReDiError:
        return False
    return True


class InputChoice:
    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self.markSeen()

    def markSeen(self) -> None:
        """Whatever the scene holds now has not just been loaded."""
        self._seen, self._input = set(_candidates()), self._parameters.node("input")

    def update(self, onlyFiles: bool = False) -> bool:
        """Whether a CT has arrived and become the input.

        `onlyFiles` passes over what other modules have computed while the panel was away.
        """
        source, candidates = self._parameters.node("input"), _candidates()
        arrived = [node for node in candidates if node not in self._seen]
        if source is not None and source is not self._input:  # a user or a script has chosen
            arrived = [node for node in arrived if node is source]
        arrived = [node for node in arrived if _isFromFile(node) or not onlyFiles]
        newest = next(filter(_isCt, reversed(arrived)), None)
        if newest is not None or (source is None and candidates):
            self._parameters.setInput(newest or candidates[-1])
        self.markSeen()
        return newest is not None
