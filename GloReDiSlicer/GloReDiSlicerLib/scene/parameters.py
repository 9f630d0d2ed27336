"""The panel's settings, kept in the scene's parameter node as one JSON value each."""

import json
from collections.abc import Callable
from typing import Any

from gloredi.settings import Settings
from GloReDiSlicerLib.scene.modelFiles import forScene, fromScene

FORMAT_VERSION = 2
PANEL_OPTIONS = {name: one for name, one in Settings.declared().items() if one.title}
"""The options that have a control."""
OF_THE_INPUT = ("slices", "own_photons")
"""These hold only for the volume that they were set for, and change no slice's pixels."""
IMAGE_OPTIONS = tuple(
    name for name, one in PANEL_OPTIONS.items() if one.decides_result and name not in OF_THE_INPUT
)
"""These decide how a slice comes out."""

_defaults: dict[str, Any] = {name: one.default for name, one in PANEL_OPTIONS.items()}


def declareParameters(**defaults: Any) -> None:
    """A module that keeps values in the scene names them when it is imported."""
    _defaults.update(defaults)


class Parameters:
    def __init__(self, getNode: Callable[[], Any]) -> None:
        self.getNode = getNode

    def __getitem__(self, name: str) -> Any:
        text = self.getNode().GetParameter(name)
        return fromScene(name, json.loads(text)) if text else _defaults[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._versioned().SetParameter(name, json.dumps(forScene(name, value)))

    def node(self, role: str) -> Any:
        """Such as input, or result, which is the student volume that was last shown."""
        return self.getNode().GetNodeReference(role)

    def setNode(self, role: str, node: Any) -> None:
        if node is not self.node(role):
            self._versioned().SetNodeReferenceID(role, node.GetID() if node else None)

    def setInput(self, node: Any) -> None:
        if node is not self.node("input"):
            self.setNode("input", node)
            self.forgetInputOptions()

    def forgetInputOptions(self) -> None:
        for name in OF_THE_INPUT:
            self[name] = _defaults[name]

    def options(self) -> dict[str, Any]:
        """The keyword arguments of `process` that the panel is set to."""
        return {name: self[name] for name in PANEL_OPTIONS}

    def _versioned(self) -> Any:
        node = self.getNode()
        node.SetParameter("formatVersion", str(FORMAT_VERSION))
        return node
