"""What the tests do to the application, be it the stand-in or desktop Slicer."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import qt
import slicer
from vtk.util.numpy_support import vtk_to_numpy

import gloredi
from GloReDiSlicerLib import desktop
from host import IS_DESKTOP

MODULE = "GloReDiSlicer"


def find(parent, name):
    """The widget of that object name. `findChild` differs between the bindings."""
    for child in reversed(parent.children()):
        if child.property("objectName") == name:
            return child
        if (found := find(child, name)) is not None:
            return found
    return None


class Driver:
    @property
    def python(self):
        """One that has the engine's requirements."""
        return desktop.userSetting("WorkerPython") or sys.executable

    def runPython(self, *arguments):
        """Slicer's own may lack torch."""
        paths = {"PYTHONPATH": str(Path(gloredi.__file__).parents[1])}
        environment = desktop.environmentFor(self.python) | paths
        subprocess.run([self.python, *map(str, arguments)], env=environment, check=True)

    def jobFiles(self):
        found = Path(slicer.app.temporaryPath).glob("GloReDi-*/**/*")
        return [path for path in found if path.is_file()]

    def find(self, name):
        return find(slicer.util.mainWindow(), name)

    def processEvents(self):
        slicer.app.processEvents()

    def waitUntil(self, condition, seconds=120):
        """Handle events, as an idle Slicer does."""
        deadline = time.monotonic() + seconds
        while self.processEvents() or not condition():
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.003)

    def loadVolume(self, path, properties=None):
        return slicer.util.loadVolume(str(path), properties or {})

    def sendKey(self, widget, key):
        for kind in (qt.QEvent.KeyPress, qt.QEvent.KeyRelease):
            qt.QApplication.sendEvent(widget, qt.QKeyEvent(kind, key, qt.Qt.NoModifier))

    def finishEditing(self, lineEdit):
        self.sendKey(lineEdit, qt.Qt.Key_Return)

    def pressKey(self, letter):
        window = slicer.util.mainWindow()
        window.activateWindow()
        self.waitUntil(lambda: window.property("isActiveWindow"), 10)
        if (focused := qt.QApplication.focusWidget()) is not None:
            focused.clearFocus()
        self.sendKey(window, getattr(qt.Qt, f"Key_{letter.upper()}"))

    def pick(self, comboBox, row):
        """As with the mouse, which also counts if the row is the current one."""
        comboBox.setCurrentIndex(row)
        if IS_DESKTOP:
            comboBox.activated(row)
        else:
            comboBox.activated.emit(row)

    def openMenu(self, menu):
        menu.popup(qt.QPoint(0, 0))
        self.processEvents()

    def sliceLogic(self, view):
        return slicer.app.applicationLogic().GetSliceLogicByLayoutName(view)

    def turnWheel(self, view, forward):
        if IS_DESKTOP:
            interactor = slicer.app.layoutManager().sliceWidget(view).sliceView().interactor()
            interactor.SetEventPosition(20, 20)
            (interactor.MouseWheelForwardEvent if forward else interactor.MouseWheelBackwardEvent)()
            return
        # As Slicer does: by its own step, and only within the volumes that the view holds.
        logic, bounds = self.sliceLogic(view), [0.0] * 6
        step = logic.GetLowestVolumeSliceSpacing()[2]
        offset = logic.GetSliceOffset() + (step if forward else -step)
        logic.GetSliceBounds(bounds)
        if bounds[4] <= offset <= bounds[5]:
            logic.StartSliceOffsetInteraction()
            logic.SetSliceOffset(offset)
            logic.EndSliceOffsetInteraction()

    def dragWindow(self, view, width, level):
        """In the middle of the view, on whichever layer Slicer's window tool takes there."""
        logic = self.sliceLogic(view)
        middle = slicer.util.arrayFromVTKMatrix(logic.GetSliceNode().GetSliceToRAS())[:3, 3]
        layer = logic.GetEditableLayerAtWorldPosition(middle, True, True)
        logic.GetNthLayerVolumeNode(layer).GetDisplayNode().SetWindowLevel(width, level)

    def zoom(self, view, factor, pan=(0, 0)):
        logic = self.sliceLogic(view)
        node = logic.GetSliceNode()
        width, height, depth = node.GetFieldOfView()
        logic.StartSliceNodeInteraction(node.FieldOfViewFlag | node.XYZOriginFlag)
        node.SetFieldOfView(width / factor, height / factor, depth)
        node.SetXYZOrigin(*pan, 0)
        logic.EndSliceNodeInteraction()

    def turnTo(self, view, orientation):
        logic = self.sliceLogic(view)
        logic.StartSliceNodeInteraction(slicer.vtkMRMLSliceNode.OrientationFlag)
        logic.GetSliceNode().SetOrientation(orientation)
        logic.EndSliceNodeInteraction()

    def viewImage(self, view):
        """What a slice view shows, as RGB rows from the top."""
        logic = self.sliceLogic(view)
        width, height = logic.GetSliceNode().GetDimensions()[:2]
        if (port := logic.GetImageDataConnection()) is None:
            return np.zeros((height, width, 3), np.uint8)
        port.GetProducer().Update()
        pixels = vtk_to_numpy(port.GetProducer().GetOutputDataObject(0).GetPointData().GetScalars())
        rgba = pixels.reshape(height, width, -1)[::-1]
        return rgba[..., :3] * (rgba[..., 3:] > 0)

    def openModule(self):
        """The module's widget, as after choosing it in Slicer."""
        if IS_DESKTOP:
            slicer.util.selectModule(MODULE)
            return slicer.util.getModuleWidget(MODULE)
        window, parent = slicer.util.mainWindow(), qt.QWidget()
        qt.QVBoxLayout(parent)
        parent.setFixedWidth(420)
        window.layout().insertWidget(0, parent)
        window.show()
        widget = self._setUp(parent)
        self.enter(widget)
        return widget

    def _setUp(self, parent):
        import GloReDiSlicer

        widget = GloReDiSlicer.GloReDiSlicerWidget(parent)
        widget.setup()
        return widget

    def enter(self, widget):
        if IS_DESKTOP:
            slicer.util.selectModule(MODULE)
        else:
            widget.parent.setProperty("isEntered", True)
            widget.enter()

    def visitSegmentEditor(self, widget):
        """It puts its source volume into every slice view, and takes the foreground away."""
        source = widget.logic.parameters.node("input")
        if IS_DESKTOP:
            slicer.util.selectModule("SegmentEditor")
            editor = slicer.util.getModuleWidget("SegmentEditor").editor
            editor.setSourceVolumeNode(source)
            editor.showSourceVolumeInSliceViewers(True)
            return
        widget.parent.setProperty("isEntered", False)
        widget.exit()
        for view in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
            view.SetBackgroundVolumeID(source.GetID())
            view.SetForegroundVolumeID(None)

    def reload(self, widget):
        """Returns the new widget. Slicer sets it up, and does not enter it again."""
        if IS_DESKTOP:
            slicer.util.reloadScriptedModule(MODULE)
            return slicer.util.getModuleWidget(MODULE)
        widget.panel.widget.hide()
        self._cleanUp(widget)
        return self._setUp(widget.parent)

    def _cleanUp(self, widget):
        widget.cleanup()
        while slicer.app.sceneObservers:
            slicer.mrmlScene.RemoveObserver(slicer.app.sceneObservers.pop())

    def closeModule(self, widget):
        if not IS_DESKTOP:
            self._cleanUp(widget)
            widget.parent.hide()
