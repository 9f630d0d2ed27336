"""Stand-ins for the two desktop widgets that the adapter makes."""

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
    def __init__(self):
        super().__init__()
        self.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)

    def setMRMLScene(self, scene):
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
        tags = [scene.AddObserver(event, lambda *_: self._list()) for event in events]
        slicer.app.sceneObservers += tags
        self._list()

    def connect(self, signature, slot):
        assert signature == "currentNodeChanged(vtkMRMLNode*)"
        self.currentIndexChanged.connect(slot)

    def currentNode(self):
        return slicer.mrmlScene.GetNodeByID(self.itemData(self.property("currentIndex")) or "-")

    def setCurrentNode(self, node):
        self._list()
        self.setCurrentIndex(max(0, self.findData(node.GetID() if node else "")))

    def _list(self):
        current = self.itemData(self.property("currentIndex"))
        self.blockSignals(True)
        self.clear()
        self.addItem("None", "")
        for node in slicer.mrmlScene.GetNodes():
            if node.GetClassName() in self.nodeTypes and not node.GetHideFromEditors():
                self.addItem(node.GetName(), node.GetID())
        self.setCurrentIndex(max(0, self.findData(current)))
        self.blockSignals(False)
