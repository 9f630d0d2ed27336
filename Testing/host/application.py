"""`slicer.app` around a real scene, with the real logics that lay out and link slice views."""

import atexit
import tempfile
from pathlib import Path
from types import SimpleNamespace

import qt
import slicer

from host.layout_manager import LayoutManager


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
        scene.AddNewNodeByClass("vtkMRMLCrosshairNode")
        self._layoutLogic = slicer.vtkMRMLLayoutLogic()
        self._layoutLogic.SetMRMLScene(scene)
        self.mainWindow = qt.QWidget()
        qt.QHBoxLayout(self.mainWindow)
        self._layoutManager = LayoutManager(self.logic, self._layoutLogic, self.mainWindow)
        self.processEvents()
        atexit.register(self._quit)

    def _quit(self):
        """VTK frees what is left in no order, and a slice logic must go before the colours."""
        self.aboutToQuit.emit()
        self._layoutManager.close()
        slicer.mrmlScene.Clear(0)

    def moduleManager(self):
        return _Signal()

    def applicationLogic(self):
        return self.logic

    def layoutManager(self):
        return self._layoutManager

    def userSettings(self):
        return SimpleNamespace(value=self.settings.get, setValue=self.settings.__setitem__)

    def processEvents(self):
        self._layoutManager.update()
        qt.QApplication.processEvents()

    def loadVolume(self, path, properties=None):
        name = (properties or {}).get("name", Path(path).stem)
        node = self.modules["Volumes"].AddArchetypeVolume(str(path), name, 0)
        self.logic.GetSelectionNode().SetActiveVolumeID(node.GetID())
        self.logic.PropagateVolumeSelection()
        return node
