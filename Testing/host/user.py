"""Someone at the panel, and the volumes they load."""

import numpy as np
import slicer
import vtk

from host.application import find


def add_volume(volume, name="CT", kind="vtkMRMLScalarVolumeNode"):
    node = slicer.mrmlScene.AddNewNodeByClass(kind, name)
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(np.diag([-1, -1, 1, 1]) @ volume.affine))
    slicer.util.updateVolumeFromArray(node, volume.voxels)
    node.CreateDefaultDisplayNodes()
    return node


def turn_and_shift(node):
    motion = vtk.vtkTransform()
    motion.Translate(30, 0, 10)
    motion.RotateX(20)
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    transform.SetMatrixTransformToParent(motion.GetMatrix())
    node.SetAndObserveTransformNodeID(transform.GetID())
    return motion


def volume_names():
    nodes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    return [node.GetName() for node in nodes if not node.GetHideFromEditors()]


class User:
    def __init__(self, module):
        self.module, self.logic, self.panel = module, module.logic, module.panel

    def __getitem__(self, name):
        widget = find(self.module.parent, name)
        return widget if widget is not None else find(self.panel.studyWindow.widget, name)

    def read(self, name):
        return self[name].property("text")

    def settle(self):
        """Wait until the panel has caught up, and the worker has nothing left to do."""
        for _ in range(3):
            slicer.app.waitUntil(lambda: not self.logic.worker.jobs)

    def click(self, name, wait=True):
        slicer.app.processEvents()
        assert self[name].isEnabled()
        self[name].click()
        if wait:
            self.settle()

    def choose(self, name, value):
        slicer.app.processEvents()
        if hasattr(self[name], "setCurrentNode"):
            self[name].setCurrentNode(value)
        elif isinstance(value, str):
            assert self[name].findData(value) >= 0
            self[name].setCurrentIndex(self[name].findData(value))
        else:
            self[name].setValue(value)
        self.settle()

    def type(self, name, text):
        self[name].setText(str(text))
        slicer.app.finishEditing(self[name])
        self.settle()

    def scroll(self, view, millimetres):
        logic = slicer.app.sliceLogics[view]
        logic.StartSliceOffsetInteraction()
        logic.SetSliceOffset(logic.GetSliceOffset() + millimetres)
        logic.EndSliceOffsetInteraction()
        self.settle()
