"""Stand-ins for the desktop widgets that the adapter makes."""

import qt
import slicer


class CollapsibleButton(qt.QGroupBox):
    def __init__(self):
        super().__init__()
        self.setFlat(True)

    def __setattr__(self, name, value):
        if name == "text":
            self.setProperty("heading", value)
            self.collapsed = False
        elif name == "collapsed":
            self.setTitle(("▸ " if value else "▾ ") + self.property("heading"))
            self.setMaximumHeight(20 if value else 16777215)
        else:
            super().__setattr__(name, value)


class NodeComboBox(qt.QComboBox):
    """Like the real one, it moves on when its node is removed, and reports that as a change."""

    def __init__(self):
        super().__init__()
        self.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self._filter = _Filter(self._list)

    def setMRMLScene(self, scene):
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
        tags = [scene.AddObserver(event, lambda *_: self._list()) for event in events]
        slicer.app.sceneObservers += tags
        self._list()

    def connect(self, signature, slot):
        assert signature == "currentNodeChanged(vtkMRMLNode*)"
        self.currentIndexChanged.connect(slot)

    def sortFilterProxyModel(self):
        return self._filter

    def nodeCount(self):
        return self.property("count") - 1

    def nodeFromIndex(self, index):
        return slicer.mrmlScene.GetNodeByID(self.itemData(index + 1) or "-")

    def currentNode(self):
        return self.nodeFromIndex(self.property("currentIndex") - 1)

    def setCurrentNode(self, node):
        self._list()
        self.setCurrentIndex(max(0, self.findData(node.GetID() if node else "")))

    def _list(self):
        row = self.property("currentIndex")
        current = self.itemData(row)
        nodes = [node for kind in self.nodeTypes for node in slicer.util.getNodesByClass(kind)]
        self.blockSignals(True)
        self.clear()
        self.addItem("None", "")
        for node in nodes:
            isHidden = node.GetHideFromEditors() or node.GetID() in self._filter.hiddenNodeIDs
            if node.GetClassName() in self.nodeTypes and not isHidden:
                self.addItem(node.GetName(), node.GetID())
        self.setCurrentIndex(max(0, self.findData(current)))
        self.blockSignals(False)
        if current and self.findData(current) < 0:
            self.setCurrentIndex(min(row, self.nodeCount()))


class _Filter:
    def __init__(self, on_change):
        vars(self).update(hiddenNodeIDs=(), on_change=on_change)

    def __setattr__(self, name, value):
        assert name == "hiddenNodeIDs"
        vars(self)[name] = tuple(value)
        self.on_change()
