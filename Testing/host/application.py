"""`slicer.app` around a real scene, with the real logics that lay out and link slice views."""

import atexit
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import qt
import slicer
from vtk.util.numpy_support import vtk_to_numpy

VIEW_PIXELS = 440


class _Signal(list):
    def connect(self, *signature_and_slot):
        self.append(signature_and_slot[-1])

    def emit(self):
        for slot in self:
            slot()


class Application:
    def __init__(self):
        self._temporary = tempfile.TemporaryDirectory()
        self.temporaryPath = str(Path(self._temporary.name, "Dr Müller"))
        Path(self.temporaryPath).mkdir()
        self.aboutToQuit, self.startupCompleted = _Signal(), _Signal()
        self.settings, self.sceneObservers = {}, []

        scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
        self.logic = slicer.vtkSlicerApplicationLogic()
        self.logic.SetMRMLScene(scene)
        self._io = slicer.vtkMRMLRemoteIOLogic()
        self._io.GetCacheManager().SetRemoteCacheDirectory(str(Path(self._temporary.name, "cache")))
        self._io.SetMRMLScene(scene)
        self._io.AddDataIOToScene()
        self.modules = {}
        for name, kind in {
            "Colors": slicer.vtkSlicerColorLogic,
            "Volumes": slicer.vtkSlicerVolumesLogic,
            "Markups": slicer.vtkSlicerMarkupsLogic,
            "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic,
        }.items():
            logic = self.modules[name] = kind()
            logic.SetMRMLApplicationLogic(self.logic)
            self.logic.SetModuleLogic(name, logic)
            logic.SetMRMLScene(scene)
        self.sliceLogics = {}
        self._layoutLogic = slicer.vtkMRMLLayoutLogic()
        self._layoutLogic.SetMRMLScene(scene)
        self.processEvents()
        atexit.register(self._quit)

    def _quit(self):
        """VTK frees what is left in no order, and a slice logic must go before the colours."""
        self.aboutToQuit.emit()
        for logic in self.sliceLogics.values():
            logic.SetMRMLScene(None)
        slicer.mrmlScene.Clear(0)

    def moduleManager(self):
        return _Signal()

    def userSettings(self):
        return SimpleNamespace(value=self.settings.get, setValue=self.settings.__setitem__)

    def processEvents(self):
        self._giveViewsTheirLogic()
        qt.QApplication.processEvents()

    def _giveViewsTheirLogic(self):
        """What the layout manager's slice widgets do."""
        if slicer.mrmlScene.IsBatchProcessing():
            return
        for node in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            if node.GetLayoutName() not in self.sliceLogics:
                logic = self.sliceLogics[node.GetLayoutName()] = slicer.vtkMRMLSliceLogic()
                logic.SetMRMLApplicationLogic(self.logic)
                logic.SetMRMLScene(slicer.mrmlScene)
                logic.SetSliceNode(node)
            if node.GetDimensions()[0] != VIEW_PIXELS:
                self.sliceLogics[node.GetLayoutName()].ResizeSliceNode(VIEW_PIXELS, VIEW_PIXELS)

    def waitUntil(self, condition, seconds=120):
        """Handle events, as an idle Slicer does."""
        deadline = time.monotonic() + seconds
        while self.processEvents() or not condition():
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.003)

    def finishEditing(self, lineEdit):
        press = qt.QKeyEvent(qt.QEvent.KeyPress, qt.Qt.Key_Return, qt.Qt.NoModifier)
        qt.QApplication.sendEvent(lineEdit, press)

    def loadVolume(self, path, properties=None):
        name = (properties or {}).get("name", "CT")
        node = self.modules["Volumes"].AddArchetypeVolume(str(path), name, 0)
        self.sliceLogics["Red"].GetSliceCompositeNode().SetBackgroundVolumeID(node.GetID())
        self.sliceLogics["Red"].FitSliceToAll()
        return node

    def viewImage(self, name):
        """What a slice view shows, as RGB rows from the top."""
        port = self.sliceLogics[name].GetImageDataConnection()
        if port is None:
            return np.zeros((VIEW_PIXELS, VIEW_PIXELS, 3), np.uint8)
        port.GetProducer().Update()
        image = port.GetProducer().GetOutputDataObject(0)
        pixels = vtk_to_numpy(image.GetPointData().GetScalars())
        return pixels.reshape(VIEW_PIXELS, VIEW_PIXELS, -1)[::-1, :, :3].copy()

    def openModule(self):
        """The module's widget, as after choosing it in Slicer."""
        import GloReDiSlicer

        parent = qt.QWidget()
        qt.QVBoxLayout(parent)
        widget = GloReDiSlicer.GloReDiSlicerWidget(parent)
        widget.setup()
        parent.resize(470, 700)
        parent.show()
        widget.enter()
        return widget

    def closeModule(self, widget):
        widget.cleanup()
        widget.parent.hide()
        while self.sceneObservers:
            slicer.mrmlScene.RemoveObserver(self.sceneObservers.pop())


def find(parent, name):
    """The widget of that object name. `findChild` differs between the bindings."""
    for child in parent.children():
        if child.property("objectName") == name:
            return child
        if (found := find(child, name)) is not None:
            return found
    return None
