"""Nodes that exist only to be on screen. They are in no list, and are not saved."""

from collections.abc import Callable, Hashable
from typing import Any

import slicer

from gloredi.volume import Volume
from GloReDiSlicerLib.scene.volumeNodes import fillNode, removeNode


class ScratchNodes:
    """Each has a role. `sweep` removes those that nobody has asked for since the last sweep."""

    def __init__(self) -> None:
        self._nodes: dict[Hashable, Any] = {}
        self._stamps: dict[Hashable, Any] = {}
        self._inUse: set[Hashable] = set()

    def node(self, role: Hashable, kind: str, prepare: Callable[[Any], None] | None = None) -> Any:
        self._inUse.add(role)
        node = self._nodes.get(role)
        if node is None or node.GetScene() is None:
            node = self._nodes[role] = getattr(slicer, kind)()
            node.SetHideFromEditors(True)
            node.SetSaveWithScene(False)
            if prepare is not None:
                prepare(node)
            slicer.mrmlScene.AddNode(node)
            self._stamps.pop(role, None)
        return node

    def volume(
        self, role: Hashable, name: str, source: Any, stamp: Any, make: Callable[[], Volume]
    ) -> Any:
        """`make` is called only if the node was filled under another `stamp`."""
        node = self.node(role, "vtkMRMLScalarVolumeNode")
        if role not in self._stamps or self._stamps[role] != stamp:
            fillNode(node, make(), source)
            self._stamps[role] = stamp
        node.SetName(name)
        return node

    def keep(self, roles: Callable[[Any], bool]) -> None:
        """Adding and removing nodes is slow, so some are kept for the next scroll."""
        self._inUse.update(filter(roles, self._nodes))

    def sweep(self) -> None:
        for role in self._nodes.keys() - self._inUse:
            self._stamps.pop(role, None)
            removeNode(self._nodes.pop(role))
        self._inUse.clear()
