"""Segments and label maps, as label volumes in the coordinates of a result."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.volume import Volume
from GloReDiSlicerLib.scene.volumeNodes import fromWorld, removeNode, toWorld, volumeOf


def labelVolumes(node: Any, target: Any) -> Iterator[tuple[Volume, dict[int, str]]]:
    """Label volumes with their labels' names. Segments may overlap, so each comes on its own."""
    if isinstance(node, slicer.vtkMRMLLabelMapVolumeNode):
        yield _placed(node, target), _labelNames(node)
        return
    if not isinstance(node, slicer.vtkMRMLSegmentationNode):
        raise GloReDiError(_("Choose a segmentation or a label map."))
    segmentation = node.GetSegmentation()
    for segmentId in segmentation.GetSegmentIDs():
        ids = vtk.vtkStringArray()
        ids.InsertNextValue(segmentId)
        labelMap = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
        try:
            export = slicer.vtkSlicerSegmentationsModuleLogic.ExportSegmentsToLabelmapNode
            if not export(
                node, ids, labelMap, target, slicer.vtkSegmentation.EXTENT_REFERENCE_GEOMETRY
            ):
                raise GloReDiError(_("The segmentation cannot be turned into a label map."))
            labels = _placed(labelMap, target)
            mask = replace(labels, voxels=(labels.voxels != 0).view(np.uint8))
        finally:
            removeNode(_ownColours(labelMap))
            removeNode(labelMap)
        yield mask, {1: segmentation.GetSegment(segmentId).GetName()}


def _ownColours(node: Any) -> Any:
    """None for one of Slicer's stock tables, which name every number after some tissue."""
    colours = node.GetDisplayNode() and node.GetDisplayNode().GetColorNode()
    return None if colours is None or colours.GetSingletonTag() else colours


def _labelNames(node: Any) -> dict[int, str]:
    if (colours := _ownColours(node)) is None:
        return {}
    names = {label: colours.GetColorName(label) for label in range(colours.GetNumberOfColors())}
    return {label: name for label, name in names.items() if name}


def _placed(node: Any, target: Any) -> Volume:
    volume = volumeOf(node)
    if node.GetParentTransformNode() is target.GetParentTransformNode():
        return volume
    between = vtk.vtkGeneralTransform()
    transforms = node.GetParentTransformNode(), target.GetParentTransformNode()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(*transforms, between)
    if not slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(between):
        raise GloReDiError(
            _("Put the label map under the volume's transform, or use a segmentation.")
        )
    corners = volume.affine[:3, 3] + np.vstack([volume.affine[:3, :3].T, np.zeros(3)])
    moved = fromWorld(target, toWorld(node, corners))
    affine = np.eye(4)
    affine[:3] = np.vstack([moved[:3] - moved[3], moved[3]]).T
    return replace(volume, affine=affine)
