"""What the three comparison views show, and where they look."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import slicer

from gloredi.windows import window_of
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.scene.layout import (
    LAYOUT_ID,
    PLOT_VIEW,
    SLICE_VIEWS,
    TABLE_VIEW,
    registerLayout,
)
from GloReDiSlicerLib.scene.observers import Observers
from GloReDiSlicerLib.scene.parameters import Parameters
from GloReDiSlicerLib.scene.volumeNodes import fromWorld, toWorld, volumeOf


def _singletons(kind: str, tags: Sequence[str] = SLICE_VIEWS) -> list[Any]:
    """Empty until the layout has been shown once."""
    nodes = [slicer.mrmlScene.GetSingletonNode(tag, kind) for tag in tags]
    return [] if None in nodes else nodes


def _id(node: Any) -> str | None:
    return node.GetID() if node is not None else None


class Views:
    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._windowObservers = Observers()
        self._displays: list[Any] = []

    @property
    def isOpen(self) -> bool:
        layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
        return layout is not None and layout.GetViewArrangement() == LAYOUT_ID

    @property
    def sliceNodes(self) -> list[Any]:
        return _singletons("vtkMRMLSliceNode")

    @property
    def volumes(self) -> list[Any]:
        """The reference, FBP and student on show."""
        ids = [view.GetBackgroundVolumeID() for view in _singletons("vtkMRMLSliceCompositeNode")]
        return [slicer.mrmlScene.GetNodeByID(one) if one else None for one in ids] or [None] * 3

    def open(self, reference: Any) -> None:
        """Switch to the layout. A volume that is new to it is centred, on the slice last seen."""
        layout = registerLayout()
        if layout is None or (self.isOpen and self.volumes[0] is reference):
            return
        index = self.sliceIndex(reference)
        if not self.isOpen:
            self._parameters["previousLayout"] = layout.GetViewArrangement()
            layout.SetViewArrangement(LAYOUT_ID)
            desktop.processEvents()  # the views get their size
        if self.volumes[0] is not reference:
            self.show([reference, None, None])
        self.lookAt(reference, index)

    def close(self) -> None:
        if self.isOpen:
            layout = registerLayout()
            previous = self._parameters["previousLayout"]
            layout.SetViewArrangement(
                previous
                if previous and layout.IsLayoutDescription(previous)
                else layout.SlicerLayoutFourUpView
            )

    def show(self, volumes: Sequence[Any], errors: Sequence[Any] | None = None) -> None:
        """Errors lie over FBP and the student. Without them, FBP can be faded over the student."""
        overlays = [None, *errors] if errors else [None, None, volumes[1]]
        isNew = self.volumes[0] is not volumes[0]
        for view, volume, overlay in zip(
            _singletons("vtkMRMLSliceCompositeNode"), volumes, overlays, strict=False
        ):
            view.SetBackgroundVolumeID(_id(volume))
            view.SetForegroundVolumeID(_id(overlay))
            view.SetForegroundOpacity(0.6 if errors else self._parameters["fade"] / 100)
            view.SetLabelVolumeID(None)
            view.SetLinkedControl(True)
            view.SetHotLinkedControl(True)
            view.SetDoPropagateVolumeSelection(False)
        self.linkWindows()
        if isNew:
            self.setWindow(self._parameters["window"])

    def showTable(self, table: Any) -> None:
        for view in _singletons("vtkMRMLTableViewNode", [TABLE_VIEW]):
            view.SetTableNodeID(_id(table))

    def showChart(self, chart: Any) -> None:
        for view in _singletons("vtkMRMLPlotViewNode", [PLOT_VIEW]):
            view.SetPlotChartNodeID(_id(chart))

    def linkWindows(self) -> None:
        """Slicer keeps a window for each volume. Make a change to one of the three change all."""
        self.unlinkWindows()
        displays = [volume.GetDisplayNode() for volume in self.volumes if volume is not None]
        self._displays = [
            one for one in displays if one and one.IsA("vtkMRMLScalarVolumeDisplayNode")
        ]
        if self._displays:
            self._copyWindow(self._displays[0])
        for display in self._displays:
            self._windowObservers.add(display, "ModifiedEvent", partial(self._copyWindow, display))

    def unlinkWindows(self) -> None:
        self._windowObservers.clear()
        self._displays = []

    def _copyWindow(self, source: Any) -> None:
        window = source.GetWindow(), source.GetLevel()
        for display in self._displays:
            if (display.GetWindow(), display.GetLevel()) != window:
                _setWindow(display, *window)

    def setWindow(self, preset: str) -> None:
        low, high = window_of(preset)
        self._parameters["window"] = preset
        source = self._parameters.node("input")
        own = (
            [source.GetDisplayNode()]
            if source and source.GetDisplayNode() and not self.isOpen
            else []
        )
        for display in own + self._displays:
            _setWindow(display, high - low, (low + high) / 2)

    def sliceIndex(self, node: Any) -> int:
        """The volume's axial slice on screen; its middle one if no view shows it."""
        volume = volumeOf(node)
        tags = SLICE_VIEWS[:1] if self.isOpen else ("Red",)
        views = zip(
            _singletons("vtkMRMLSliceNode", tags),
            _singletons("vtkMRMLSliceCompositeNode", tags),
            strict=False,
        )
        for sliceNode, composite in views:
            if composite.GetBackgroundVolumeID() == node.GetID():
                centre = slicer.util.arrayFromVTKMatrix(sliceNode.GetSliceToRAS())[:3, 3]
                index = volume.indices(fromWorld(node, centre))[volume.axial_axis]
                return int(np.clip(np.floor(index + 0.5), 0, volume.slice_count - 1))
        return volume.slice_count // 2

    def lookAt(self, node: Any, index: int) -> None:
        """Fit the views to one of the volume's own slices, however it is tilted or transformed."""
        volume = volumeOf(node)
        middle = (np.array(volume.voxels.shape) - 1) / 2
        middle[volume.axial_axis] = index
        centre = volume.affine[:3] @ [*middle[::-1], 1]
        up, back, left = volume.stack_steps()
        world, *ends = toWorld(node, centre + np.array([0 * up, left, -back, up]))
        across, upwards, through = np.array(ends) - world
        size = np.linalg.norm([across, upwards], axis=1) * volume.stack().hu.shape[:0:-1]
        normal = np.cross(across, upwards)
        upwards = np.cross(normal, across)
        matrix = np.eye(4)
        for column, axis in enumerate((across, upwards, normal * np.sign(normal @ through))):
            matrix[:3, column] = axis / np.linalg.norm(axis)
        matrix[:3, 3] = world
        for sliceNode in self.sliceNodes:
            sliceNode.GetSliceToRAS().DeepCopy(matrix.flatten())
            pixels = np.maximum(sliceNode.GetDimensions()[:2], 1)
            sliceNode.SetXYZOrigin(0, 0, 0)
            sliceNode.SetFieldOfView(
                *(pixels * (size / pixels).max()), sliceNode.GetFieldOfView()[2]
            )
            sliceNode.UpdateMatrices()


def _setWindow(display: Any, width: float, level: float) -> None:
    modifying = display.StartModify()
    display.SetAutoWindowLevel(False)
    display.SetWindowLevel(width, level)
    display.EndModify(modifying)
