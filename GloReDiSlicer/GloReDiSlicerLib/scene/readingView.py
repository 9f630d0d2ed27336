"""The one view of a blinded reading, and its nodes. They are the same for every image."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from gloredi.reading.answers import Mark
from gloredi.volume import Volume
from GloReDiSlicerLib.readingDesktop import LooseView
from GloReDiSlicerLib.scene.observers import Observers
from GloReDiSlicerLib.scene.scratchNodes import ScratchNodes
from GloReDiSlicerLib.scene.sharedWindow import setDisplayWindow
from GloReDiSlicerLib.scene.viewGeometry import fitToSlice
from GloReDiSlicerLib.scene.volumeNodes import fillNode, fromWorld, removeNode, toWorld, volumeOf

TAG, VIEW_GROUP = "GloReDiReading", 73
RING_MM = 24


def sceneHoldsData() -> bool:
    """Any of it could name a patient or a method, or be drawn over a coded image."""
    return any(
        node.GetSaveWithScene() and not (node.GetHideFromEditors() or node.IsA("vtkMRMLCameraNode"))
        for node in slicer.util.getNodesByClass("vtkMRMLStorableNode")
    )


class ReadingView:
    """Nothing of it is in a list or is saved with the scene, and no file is loaded by name."""

    def __init__(self, onChange: Callable[[], None], onDoubleClick: Callable[[], Any]) -> None:
        self._nodes, self._observers = ScratchNodes(), Observers()
        owner = self._nodes.node("owner", "vtkMRMLScriptedModuleNode")
        # A mouse mode of its own: a drag sets the window, and a right click opens no menu.
        mouse = self._nodes.node("mouse", "vtkMRMLInteractionNode", lambda n: n.SetSingletonOff())
        mouse.SetCurrentInteractionMode(mouse.AdjustWindowLevel)

        def own(node: Any) -> None:
            node.SetLayoutName(TAG)
            if node.IsA("vtkMRMLSliceNode"):
                node.SetAndObserveParentLayoutNodeID(owner.GetID())
                node.SetViewGroup(VIEW_GROUP)
                node.SetRulerType(node.RulerTypeThin)

        self._layers = self._nodes.node("layers", "vtkMRMLSliceCompositeNode", own)
        self._layers.SetDoPropagateVolumeSelection(False)
        self._view = self._nodes.node("view", "vtkMRMLSliceNode", own)
        self._view.SetInteractionNode(mouse)
        self._image = self._nodes.node("image", "vtkMRMLScalarVolumeNode")
        self._image.SetName(_("Blinded image"))
        fillNode(self._image, Volume(np.zeros((1, 2, 2), np.int16), np.eye(4)), None)
        self._marks = self._nodes.node("marks", "vtkMRMLModelNode")
        self._styleMarks()
        self._loose = LooseView(self._view, onDoubleClick)
        self.widget = self._loose.widget
        self._size = self._view.GetDimensions()
        for node in (self._view, self._image.GetDisplayNode()):
            self._observers.add(node, "ModifiedEvent", onChange)

    def _styleMarks(self) -> None:
        self._marks.SetName(_("Marks"))
        self._marks.CreateDefaultDisplayNodes()
        display = self._marks.GetDisplayNode()
        display.SetSaveWithScene(False)
        display.AddViewNodeID(self._view.GetID())
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(2)
        display.SetColor(1, 0.85, 0.1)

    def followSize(self) -> None:
        """A window gets its size some time after it is shown, and may be moved to a tall screen."""
        if self._size != self._view.GetDimensions():
            self._size = self._view.GetDimensions()
            self.fit()

    def close(self) -> None:
        self._observers.clear()
        logic = self._loose.logic
        slicersOwn = logic.GetSliceModelNode(), logic.GetSliceModelTransformNode()
        self._loose.close()
        for node in slicersOwn:
            removeNode(node)
        self._nodes.sweep()  # the first only ends their use
        self._nodes.sweep()

    def show(self, voxels: np.ndarray, spacing_mm: Sequence[float]) -> None:
        """Whole and at its middle slice, so that the view tells nothing of the last image."""
        fillNode(self._image, Volume(voxels, np.diag([*spacing_mm[::-1], 1])), None)
        self._layers.SetBackgroundVolumeID(self._image.GetID())
        fitToSlice(self._view, self._image, len(voxels) // 2)

    def blank(self) -> None:
        self._layers.SetBackgroundVolumeID(None)
        self.showMarks([])

    def fit(self) -> None:
        fitToSlice(self._view, self._image, self.index)

    @property
    def sliceCount(self) -> int:
        return self._image.GetImageData().GetDimensions()[2]

    @property
    def index(self) -> int:
        """Of the slice on screen."""
        return int(np.clip(round(self._indices([0, 0, 0])[0]), 0, self.sliceCount - 1))

    def goTo(self, index: int) -> None:
        if 0 <= index < self.sliceCount:
            self._view.JumpSliceByOffsetting(*self._world((index, 0, 0)))

    @property
    def window(self) -> tuple[float, float]:
        display = self._image.GetDisplayNode()
        return display.GetWindowLevelMin(), display.GetWindowLevelMax()

    def setWindow(self, low: float, high: float) -> None:
        setDisplayWindow(self._image.GetDisplayNode(), low, high)

    def pointer(self) -> np.ndarray | None:
        """The slice, row and column under the mouse; None if that is not over the view."""
        crosshair, xyz = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode"), [0.0] * 3
        if crosshair is None or crosshair.GetCursorPositionXYZ(xyz) is not self._view:
            return None
        return self._indices(xyz)

    def showMarks(self, marks: Sequence[Mark]) -> None:
        """As rings, which leave the finding in sight: the cuts through tubes one slice long."""
        tubes = vtk.vtkAppendPolyData()
        tubes.AddInputData(vtk.vtkPolyData())
        for index, row, column in marks:
            axis, tube = vtk.vtkLineSource(), vtk.vtkTubeFilter()
            axis.SetPoint1(*self._world((index - 0.49, row, column)))
            axis.SetPoint2(*self._world((index + 0.49, row, column)))
            tube.SetInputConnection(axis.GetOutputPort())
            tube.SetRadius(RING_MM / 2)
            tube.SetNumberOfSides(48)
            tubes.AddInputConnection(tube.GetOutputPort())
        tubes.Update()
        self._marks.SetAndObservePolyData(tubes.GetOutput())

    def _indices(self, xyz: Sequence[float]) -> np.ndarray:
        ras = self._view.GetXYToRAS().MultiplyPoint([*xyz, 1])[:3]
        return volumeOf(self._image).indices(fromWorld(self._image, ras))

    def _world(self, mark: Sequence[float]) -> np.ndarray:
        return toWorld(self._image, volumeOf(self._image).affine[:3] @ [*mark[::-1], 1])
