"""Slice widgets around the real slice logics, which make each view's picture without a display."""

import qt
import slicer
import vtk

VIEW_PIXELS = 440


class _Controller(qt.QWidget):
    """The coloured bar."""


class _SliceWidget(qt.QWidget):
    def __init__(self, logic):
        super().__init__()
        self._logic, self._view = logic, qt.QWidget()
        self._view.setMinimumSize(100, 100)
        layout = qt.QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self._controller = _Controller()
        layout.addWidget(self._controller)
        layout.addWidget(self._view, 1)

    def sliceLogic(self):
        return self._logic

    def sliceController(self):
        return self._controller

    def sliceVerticalController(self):
        return self._controller

    def pass_on_opacity(self):
        """The bar's slider follows the foreground's opacity, and gives it to the linked views."""
        self._composite, self._opacity = self._logic.GetSliceCompositeNode(), 0.0
        self._composite.AddObserver("ModifiedEvent", self._follow_opacity)

    def _follow_opacity(self, composite, _event):
        if composite.GetForegroundOpacity() != self._opacity:
            self._opacity = composite.GetForegroundOpacity()
            self._logic.StartSliceCompositeNodeInteraction(composite.ForegroundOpacityFlag)
            self._logic.EndSliceCompositeNodeInteraction()

    def report_late(self):
        """The slider of a new view sets the offset that it began with, from the event queue."""
        offset = self._logic.GetSliceOffset()

        def move():
            self._logic.StartSliceOffsetInteraction()
            self._logic.SetSliceOffset(offset)
            self._logic.EndSliceOffsetInteraction()

        qt.QTimer.singleShot(0, self._controller, move)

    def sliceView(self):
        return self._view


class LayoutManager:
    def __init__(self, application_logic, layout_logic, window):
        self._application_logic, self._layout_logic = application_logic, layout_logic
        self._widgets, self._logics = {}, vtk.vtkCollection()
        application_logic.SetSliceLogics(self._logics)
        self._area = qt.QWidget()
        self._area.setMinimumWidth(900)
        qt.QHBoxLayout(self._area)
        window.layout().addWidget(self._area, 1)
        scene = slicer.mrmlScene
        layout = scene.GetFirstNodeByClass("vtkMRMLLayoutNode")
        layout.AddObserver("ModifiedEvent", lambda *_: self.update(), -10)

    def sliceWidget(self, name):
        return self._widgets.get(name)

    def update(self):
        if slicer.mrmlScene.IsBatchProcessing() or self._logics is None:
            return
        shown = list(self._layout_logic.GetViewNodes())
        for node in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            if node.GetParentLayoutNode():  # whoever made it gives it a widget
                continue
            name = node.GetLayoutName()
            if name not in self._widgets:
                logic = slicer.vtkMRMLSliceLogic()
                self._widgets[name] = _SliceWidget(logic)
                self._area.layout().addWidget(self._widgets[name], 1)
                logic.SetMRMLApplicationLogic(self._application_logic)
                logic.SetMRMLScene(slicer.mrmlScene)
                logic.SetSliceNode(node)
                self._logics.AddItem(logic)
                self._widgets[name].report_late()
                self._widgets[name].pass_on_opacity()
            self._widgets[name].setVisible(node in shown)
            if node.GetDimensions()[0] != VIEW_PIXELS:
                self._widgets[name].sliceLogic().ResizeSliceNode(VIEW_PIXELS, VIEW_PIXELS)

    def close(self):
        self._logics = None
        for widget in self._widgets.values():
            widget.sliceLogic().SetMRMLScene(None)
