"""Where nodes are filed in the Data module's tree."""

from collections.abc import Sequence
from typing import Any

import slicer

from GloReDiSlicerLib.scene.volumeNodes import removeNode

_OUR_FOLDER = "GloReDi.Folder"


def _parentOf(node: Any) -> int:
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = tree.GetItemByDataNode(node)
    return tree.GetItemParent(item) if item else tree.GetSceneItemID()


def _file(node: Any, parent: int) -> None:
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    if item := tree.GetItemByDataNode(node):
        tree.SetItemParent(item, parent)
    else:
        tree.CreateItem(parent, node)


def fileBeside(node: Any, source: Any) -> None:
    _file(node, _parentOf(source))


def fileInFolder(nodes: Sequence[Any], name: str, source: Any) -> None:
    """A new, closed folder beside `source`."""
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    folder = tree.CreateFolderItem(_parentOf(source), name)
    tree.SetItemAttribute(folder, _OUR_FOLDER, "1")
    for node in nodes:
        _file(node, folder)
    tree.SetItemExpanded(folder, False)


def removeWithFolder(nodes: Sequence[Any]) -> None:
    """A folder of `fileInFolder` goes too, unless the user has put something else in it."""
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    folders = {_parentOf(node) for node in nodes if node is not None}
    for node in nodes:
        if node is not None and (item := tree.GetItemByDataNode(node)):
            tree.RemoveItem(item, False)
        removeNode(node)
    for folder in folders:
        if tree.GetItemAttribute(folder, _OUR_FOLDER) and not tree.GetNumberOfItemChildren(folder):
            tree.RemoveItem(folder)
