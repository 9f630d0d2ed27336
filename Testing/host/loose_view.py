"""A stand-in for a slice widget outside the layouts, around a real slice logic."""

from types import SimpleNamespace

import qt
import slicer
import vtk

from host.layout_manager import VIEW_PIXELS


class SliceWidget(qt.QWidget):
    def __init__(self):
        super().__init__()
        self._logic, self._bar = slicer.vtkMRMLSliceLogic(), qt.QWidget(self)
        self._logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        self._interactor = vtk.vtkObject()

    def setMRMLScene(self, scene):
        self._logic.SetMRMLScene(scene)

    def setMRMLSliceNode(self, node):
        self._logic.SetSliceNode(node)
        self._logic.ResizeSliceNode(VIEW_PIXELS, VIEW_PIXELS)

    def sliceLogic(self):
        return self._logic

    def sliceController(self):
        return self._bar

    def sliceView(self):
        return SimpleNamespace(interactor=lambda: self._interactor)
