"""Unevenly spaced slices in the scene, placed by a grid transform as Slicer's DICOM loader does."""

from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from gloredi.volume import RAS_TO_LPS, Volume

PLACEMENT = "GloReDi.placement"
"""The role under which a volume refers to the transform that was made for it."""


def placeUnevenSlices(node: Any, volume: Volume) -> None:
    if volume.origins is None:
        return
    count, rows, columns = volume.voxels.shape
    even = volume.affine[:3, 3] + np.arange(count)[:, None] * volume.affine[:3, 2]
    shifts = (volume.origins - even) @ RAS_TO_LPS[:3, :3]
    toRas = RAS_TO_LPS @ volume.affine
    steps = volume.spacing_mm[::-1]
    grid = vtk.vtkImageData()
    grid.SetDimensions(2, 2, count)
    grid.SetOrigin(*toRas[:3, 3])
    grid.SetSpacing(*(steps * [columns - 1, rows - 1, 1]))
    grid.GetPointData().SetScalars(numpy_to_vtk(shifts.repeat(4, 0), deep=True))
    directions = np.eye(4)
    directions[:3, :3] = toRas[:3, :3] / steps
    warp = slicer.vtkOrientedGridTransform()
    warp.SetGridDirectionMatrix(slicer.util.vtkMatrixFromArray(directions))
    warp.SetDisplacementGridData(grid)
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode", node.GetName())
    transform.SetAndObserveTransformToParent(warp)
    node.SetAndObserveTransformNodeID(transform.GetID())
    node.SetNodeReferenceID(PLACEMENT, transform.GetID())
