"""Someone at the panel, and the volumes they load."""

import numpy as np
import slicer
import vtk

import host
from GloReDiSlicerLib.scene.layout import SLICE_VIEWS, viewCount, viewNodes
from host.driver import find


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
        self._app = host.start()

    def __getitem__(self, name):
        widget = find(self.panel.widget, name)
        return widget if widget is not None else self._app.find(name)

    def read(self, name):
        return self[name].property("text")

    def settle(self):
        """Wait until the panel has caught up, and the worker has nothing left to do."""
        idle = 0
        while idle < 5:
            idle = 0 if self.logic.worker.jobs else idle + 1
            self._app.waitUntil(lambda: not self.logic.worker.jobs)
            if self.panel.preview.isBusy:
                idle = 0

    def click(self, name, wait=True):
        self._app.processEvents()
        assert self[name].isEnabled()
        self[name].click()
        if wait:
            self.settle()

    def choose(self, name, value):
        self._app.processEvents()
        widget = self[name]
        if hasattr(widget, "setCurrentNode"):
            widget.setCurrentNode(value)
        elif widget.inherits("QLineEdit"):
            self.type(name, value)
        elif isinstance(value, str):
            assert widget.findData(value) >= 0
            self._app.pick(widget, widget.findData(value))
        else:
            widget.setValue(value)
        self.settle()

    def type(self, name, text):
        self[name].setText(str(text))
        self._app.finishEditing(self[name])
        self.settle()

    def press(self, key):
        self._app.pressKey(key)
        self.settle()

    def scroll(self, view, notches, wait=True):
        """Turn the wheel over the view of that number, counted from 1."""
        for _ in range(abs(notches)):
            self._app.turnWheel(SLICE_VIEWS[view - 1], notches > 0)
            self._app.processEvents()
        if wait:
            self.settle()

    def show(self, view, title):
        """Pick from the menu of the view of that number."""
        menu = self[f"viewMenu{view}"]
        self._app.openMenu(menu)
        (action,) = (one for one in menu.actions() if one.property("text") == title)
        menu.hide()
        action.trigger()
        self.settle()

    def titles(self):
        return [self.read(f"viewTitle{view + 1}") for view in range(viewCount())]

    def pictures(self):
        self._app.processEvents()
        images = [self._app.viewImage(view).astype(int) for view in SLICE_VIEWS[: viewCount()]]
        height, width, _ = np.min(
            [image.shape for image in images], 0
        )  # they may differ by a pixel
        return [image[:height, :width] for image in images]

    def backgrounds(self):
        """The volume that each view really shows."""
        return [view.GetNthLayerVolume(0) for view in viewNodes("vtkMRMLSliceCompositeNode")]
