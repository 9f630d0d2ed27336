"""The panel's settings, kept in the scene's parameter node as one JSON value each."""

import json
from collections.abc import Callable
from typing import Any

from gloredi.settings import Settings

FORMAT_VERSION = 1
DEFAULTS: dict[str, Any] = Settings().options() | {
    "window": "soft-tissue",
    "preview": True,
    "errorMap": False,
    "fade": 0,
    "previousLayout": None,
    "studyViews": "18 36 72 144",
    "lesionDiameter": 12,
    "lesionContrast": -50,
}


class Parameters:
    def __init__(self, getNode: Callable[[], Any]) -> None:
        self._getNode = getNode

    def __getitem__(self, name: str) -> Any:
        text = self._getNode().GetParameter(name)
        return json.loads(text) if text else DEFAULTS[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._versioned().SetParameter(name, json.dumps(value))

    def node(self, role: str) -> Any:
        """The roles are input, result (a student volume), lesion and regions."""
        return self._getNode().GetNodeReference(role)

    def setNode(self, role: str, node: Any) -> None:
        self._versioned().SetNodeReferenceID(role, node.GetID() if node else None)

    def options(self) -> dict[str, Any]:
        """The keyword arguments of `process` that the panel is set to."""
        return {name: self[name] for name in Settings().options() if name != "size"}

    def _versioned(self) -> Any:
        node = self._getNode()
        node.SetParameter("formatVersion", str(FORMAT_VERSION))
        return node
