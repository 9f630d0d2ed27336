"""Between Slicer's volume nodes and the engine's `Volume`."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError, interface_in_use
from gloredi.hounsfield import check_modality, check_values
from gloredi.volume import RAS_TO_LPS, Volume
from GloReDiSlicerLib import desktop

_FLIP = RAS_TO_LPS.diagonal()[:3]
_lastUnpadded: dict[Any, Volume | None] = {}


def volumeOf(node: Any) -> Volume:
    """A view of the node's voxels, in the node's own coordinates, before any parent transform."""
    if not isinstance(node, slicer.vtkMRMLVolumeNode) or node.GetImageData() is None:
        raise GloReDiError(_("Choose a CT volume."))
    image = node.GetImageData()
    if image.GetPointData().GetScalars() is None or image.GetNumberOfPoints() == 0:
        raise GloReDiError(_("The volume is empty. Choose a CT volume."))
    if image.GetNumberOfScalarComponents() > 1:
        raise GloReDiError(_("This is a colour or vector image. Choose a CT volume."))
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    affine = RAS_TO_LPS @ slicer.util.arrayFromVTKMatrix(matrix)
    affine[:3, 3] += affine[:3, :3] @ image.GetExtent()[::2]
    return Volume(slicer.util.arrayFromVolume(node), affine)


def withoutPadding(node: Any) -> Volume:
    """Like `volumeOf`, with air for the padding that its DICOM series declares. Slicer keeps it."""
    volume, uids = volumeOf(node), node.GetAttribute("DICOM.instanceUIDs")
    if not uids:
        return volume
    from gloredi.io.dicom_values import without_padding

    key = contentStamp(node)
    if key not in _lastUnpadded:
        unpadded = without_padding(volume, desktop.dicomFile(uids.partition(" ")[0]))
        _lastUnpadded.clear()
        _lastUnpadded[key] = None if unpadded is volume else unpadded
    return _lastUnpadded[key] or volume


def ctOf(node: Any, plausible: bool) -> Volume:
    """Like `withoutPadding`, and refuses what is not CT by the rules of the command line."""
    volume = withoutPadding(node)
    if node.IsA("vtkMRMLLabelMapVolumeNode"):
        raise GloReDiError(_("This is a label map. Choose a CT volume."))
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    if item := hierarchy.GetItemByDataNode(node):
        check_modality(hierarchy.GetItemAttribute(item, "DICOM.Modality"))
    # The preview asks for every slice, and the check reads the whole volume.
    if problem := _problemOf(contentStamp(node), plausible, interface_in_use()):
        raise GloReDiError(problem)
    return volume


@lru_cache(maxsize=16)
def _problemOf(stamp: tuple[Any, ...], plausible: bool, _interface: str) -> str | None:
    try:
        check_values(withoutPadding(slicer.mrmlScene.GetNodeByID(stamp[0])), plausible)
    except GloReDiError as error:
        return str(error)
    return None


def contentStamp(node: Any) -> tuple[Any, ...]:
    """Changes with the voxels or their places."""
    image = node.GetImageData()
    grid = image and volumeOf(node).affine.tobytes()
    return node.GetID(), image and image.GetMTime(), grid, node.GetTransformNodeID()


def fillNode(node: Any, volume: Volume, source: Any) -> None:
    """Give `node` the volume's voxels and grid, under the parent transform of `source`, if any."""
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(RAS_TO_LPS @ volume.affine))
    slicer.util.updateVolumeFromArray(node, volume.voxels)
    node.SetAndObserveTransformNodeID(source and source.GetTransformNodeID())
    if node.GetDisplayNode() is None:
        display = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeDisplayNode")
        display.SetSaveWithScene(node.GetSaveWithScene())
        display.SetAutoWindowLevel(False)
        display.SetWindowLevel(500, 50)
        display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")
        node.SetAndObserveDisplayNodeID(display.GetID())


def addVolume(name: str, volume: Volume, source: Any, attributes: dict[str, str]) -> Any:
    """In HU. Whoever observes the scene sees the attributes from the start."""
    node = slicer.vtkMRMLScalarVolumeNode()
    isTaken = slicer.mrmlScene.GetFirstNodeByName(name) is not None
    node.SetName(slicer.mrmlScene.GenerateUniqueName(name) if isTaken else name)
    for attribute, value in attributes.items():
        node.SetAttribute(attribute, value)
    units = slicer.vtkCodedEntry()
    units.SetValueSchemeMeaning("[hnsf'U]", "UCUM", "Hounsfield unit")
    node.SetVoxelValueUnits(units)
    slicer.mrmlScene.AddNode(node)
    fillNode(node, volume, source)
    return node


def removeNode(node: Any) -> None:
    if node is not None and node.GetScene() is not None:
        display = node.GetDisplayNode() if node.IsA("vtkMRMLDisplayableNode") else None
        storage = node.GetStorageNode() if node.IsA("vtkMRMLStorableNode") else None
        slicer.mrmlScene.RemoveNode(node)
        removeNode(display)
        removeNode(storage)


def _moved(points: np.ndarray, source: Any, target: Any) -> np.ndarray:
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    moved = [transform.TransformDoublePoint(point) for point in np.reshape(points, (-1, 3))]
    return np.reshape(moved, np.shape(points))


def toWorld(node: Any, pointsLps: np.ndarray) -> np.ndarray:
    """From the coordinates of the node's `Volume` to the scene's RAS."""
    return _moved(pointsLps * _FLIP, node.GetParentTransformNode(), None)


def fromWorld(node: Any, pointsRas: Any) -> np.ndarray:
    return _moved(np.array(pointsRas, float), None, node.GetParentTransformNode()) * _FLIP


def forExport(node: Any, source: Any) -> Volume:
    """The node's volume with its slices where a DICOM reader should find them.

    A volume from DICOM stays in its frame of reference, so only the grid transform that Slicer
    makes for tilted or uneven slices applies. Any other volume goes where the scene shows it.
    """
    volume, parent, target = withoutPadding(node), source.GetParentTransformNode(), None
    if uids := (source.GetAttribute("DICOM.instanceUIDs") or "").split():
        file = desktop.dicomFile(uids[0])
        if file is None:
            raise GloReDiError(
                _("The source series is not in the DICOM database. Import it again.")
            )
        volume = replace(volume, dicom_file=file, moved=_hasMoved(source, file))
        isAcquisition = parent is not None and parent.IsA("vtkMRMLGridTransformNode")
        target = parent.GetParentTransformNode() if isAcquisition else parent
    if parent is target:
        return volume
    _slices, rows, columns = volume.voxels.shape
    marks = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [0.5, 0.5]]) * [
        max(columns - 1, 1),
        max(rows - 1, 1),
    ]
    points = volume.slice_origins()[:, None] + marks @ volume.affine[:3, :2].T
    points = _moved(points * _FLIP, parent, target) * _FLIP
    axes = (points[0, 1:3] - points[0, 0]) / marks[3, :, None]
    if np.abs(points - points[:, :1] - marks @ axes).max() > 0.05:
        raise GloReDiError(
            _("The parent transform bends the slices. Harden it on the input, and run again.")
        )
    placed = Volume.placed(
        volume.voxels, axes, points[:, 0], volume.spacing_mm[0], volume.dicom_file
    )
    return replace(placed, moved=volume.moved)


def _hasMoved(source: Any, firstFile: Path) -> bool:
    """Whether a transform has been hardened on a volume since it came from DICOM."""
    from gloredi.io.dicom_series import survey

    volume = volumeOf(source)
    axes = (volume.affine[:3, :2] / volume.spacing_mm[:0:-1]).T.flatten()
    ends = volume.slice_origins()[[0, -1]]
    return not any(
        np.allclose(series.grid.orientation, axes, atol=1e-3)
        and np.abs(ends - frame.position).max(1).min() < 0.2
        for series in survey([firstFile]).series
        for frame in series.frames
    )
