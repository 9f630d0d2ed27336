"""Where the comparison's views look. They share one plane, one centre and one magnification."""

from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import slicer

from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.scene.layout import viewNodes
from GloReDiSlicerLib.scene.volumeNodes import contentStamp, fromWorld, toWorld, volumeOf

_PARALLEL = np.cos(np.radians(0.5))


class Pose(NamedTuple):
    """What a slice view looks at. Slicer keeps `height` when the view is resized."""

    sliceToRas: tuple[float, ...]
    pan: tuple[float, ...]
    height: float

    @classmethod
    def of(cls, view: Any) -> Self:
        matrix = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
        return cls(tuple(matrix.flat), view.GetXYZOrigin(), view.GetFieldOfView()[1])

    @property
    def matrix(self) -> np.ndarray:
        return np.reshape(self.sliceToRas, (4, 4))

    def through(self, point: np.ndarray) -> "Pose":
        """Moved along its normal until its plane holds `point`."""
        matrix = self.matrix
        matrix[:3, 3] += matrix[:3, 2] * ((point - matrix[:3, 3]) @ matrix[:3, 2])
        return self._replace(sliceToRas=tuple(matrix.flat))

    def applyTo(self, view: Any, pixelsHigh: int | None = None) -> None:
        """`pixelsHigh` is that of the view whose magnification this one is to have."""
        pixels = np.maximum(view.GetDimensions()[:2], 1)
        field = pixels * self.height / (pixelsHigh or pixels[1])
        own = Pose.of(view)
        now, wanted = (*own.sliceToRas, *own.pan), (*self.sliceToRas, *self.pan)
        if np.allclose([*now, *view.GetFieldOfView()[:2]], [*wanted, *field], 0, 1e-5):
            return
        modifying = view.StartModify()
        view.GetSliceToRAS().DeepCopy(self.sliceToRas)
        view.SetXYZOrigin(*self.pan)
        view.SetFieldOfView(*field, view.GetFieldOfView()[2])
        view.UpdateMatrices()
        view.EndModify(modifying)


def _slicePose(node: Any, index: int) -> tuple[Pose, np.ndarray]:
    """Facing one of the volume's own slices, however it is tilted; and that slice's size in mm."""
    parent = node.GetParentTransformNode()
    return _poseOf(contentStamp(node), parent and parent.GetTransformToWorldMTime(), index)


@lru_cache(maxsize=64)
def _poseOf(stamp: tuple[Any, ...], _transformTime: int | None, index: int) -> tuple[Pose, Any]:
    """Each scroll asks for several, most of them again."""
    node = slicer.mrmlScene.GetNodeByID(stamp[0])
    volume = volumeOf(node)
    middle = (np.array(volume.voxels.shape) - 1) / 2
    middle[volume.axial_axis] = index
    centre = volume.affine[:3] @ [*middle[::-1], 1]
    up, back, left = volume.stack_steps()
    world, *ends = toWorld(node, centre + np.array([0 * up, left, -back, up]))
    across, upwards, through = np.array(ends) - world
    size = np.linalg.norm([across, upwards], axis=1) * volume.stack().hu.shape[:0:-1]
    normal = np.cross(across, upwards)
    matrix = np.eye(4)
    axes = across, np.cross(normal, across), normal * (1 if normal @ through >= 0 else -1)
    for column, axis in enumerate(axes):
        matrix[:3, column] = axis / np.linalg.norm(axis)
    matrix[:3, 3] = world
    return Pose(tuple(matrix.flat), (0, 0, 0), size[1]), size


def _fittingHeight(view: Any, size: np.ndarray) -> float:
    width, height = np.maximum(view.GetDimensions()[:2], 1)
    return max(size[1], size[0] * height / width)


def fitToSlice(view: Any, node: Any, index: int) -> None:
    """Any slice view, to the whole of one of the volume's own slices."""
    pose, size = _slicePose(node, index)
    pose._replace(height=_fittingHeight(view, size)).applyTo(view)


def _placeOf(node: Any, pose: Pose) -> int:
    """The index of the slice that the pose looks at, which may lie beyond the volume."""
    volume, matrix = volumeOf(node), pose.matrix
    # A tilted volume's slices are offset from each other, so the point is taken in its middle.
    middle = _slicePose(node, volume.slice_count // 2)[0].matrix
    point = matrix[:3, 3] + matrix[:3, :2] @ pose.pan[:2]
    if abs(middle[:3, 2] @ matrix[:3, 2]) > _PARALLEL:
        point = middle[:3, 3] + matrix[:3, 2] * ((point - middle[:3, 3]) @ matrix[:3, 2])
    index = volume.indices(fromWorld(node, point))[volume.axial_axis]
    return int(np.floor(np.nan_to_num(index) + 0.5))


def _nearestSlice(node: Any, pose: Pose) -> int:
    return int(np.clip(_placeOf(node, pose), 0, volumeOf(node).slice_count - 1))


def _redView(node: Any) -> Any:
    """Slicer's own axial view, if it shows the volume."""
    composite = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceCompositeNode")
    shows = composite is not None and composite.GetBackgroundVolumeID() == node.GetID()
    return slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceNode") if shows else None


class ViewGeometry:
    def __init__(self) -> None:
        self.source: Any = None
        """The volume that the views have been placed on."""
        self.index: int | None = None
        """Its slice on screen, or None if the views cut across its slices."""
        self._poses: list[Pose] = []
        self._fittedHeight = self._step = 0.0
        self._redPose: Pose | None = None

    def sliceIndex(self, node: Any) -> int:
        """The volume's axial slice on screen; its middle one if no view shows it."""
        views = viewNodes("vtkMRMLSliceNode") if node is self.source else []
        if views and self.index is not None:
            return self.index
        view = views[0] if views else _redView(node)
        index, count = _placeOf(node, Pose.of(view)) if view else -1, volumeOf(node).slice_count
        return index if 0 <= index < count else count // 2

    def visibleRegion(self, node: Any) -> tuple[int, int, int, int] | None:
        """The rows and the columns of its axial slices that are in view, as top, bottom, left and
        right, each end excluded. None if that is all of them, or if no view shows them."""
        views = viewNodes("vtkMRMLSliceNode") if node is self.source else []
        if (view := views[0] if views else _redView(node)) is None:
            return None
        whole, size = _slicePose(node, self.sliceIndex(node))
        if abs(whole.matrix[:3, 2] @ Pose.of(view).matrix[:3, 2]) < _PARALLEL:
            return None
        width, height = view.GetDimensions()[:2]
        corners = [
            view.GetXYToRAS().MultiplyPoint([x, y, 0, 1]) for x in (0, width) for y in (0, height)
        ]
        right, up = (np.linalg.inv(whole.matrix) @ np.transpose(corners))[:2] / size[:, None]
        rows, columns = volumeOf(node).stack().hu.shape[1:]
        top, bottom = np.clip(np.round((0.5 - np.array([up.max(), up.min()])) * rows), 0, rows)
        left, last = np.clip(
            np.round((0.5 + np.array([right.min(), right.max()])) * columns), 0, columns
        )
        region = int(top), int(bottom), int(left), int(last)
        return None if region == (0, rows, 0, columns) or top == bottom or left == last else region

    def forScene(self) -> dict[str, Any] | None:
        """What `adopt` needs beside the slice nodes."""
        if not (views := viewNodes("vtkMRMLSliceNode")):
            return None
        isFitted = np.isclose(Pose.of(views[0]).height, self._fittedHeight)
        return {"offset": views[0].GetSliceOffset(), "isFitted": bool(isFitted)}

    def adopt(self, source: Any, saved: dict[str, Any] | None = None) -> None:
        """The views are where a scene has put them, unless making their widgets has moved them."""
        self.source, self.index, self._poses, self._redPose = source, None, [], None
        if source is not None and saved and (views := viewNodes("vtkMRMLSliceNode")):
            for view in views:
                desktop.finishMaking(view)
            views[0].SetSliceOffset(saved["offset"])
            self._fittedHeight = Pose.of(views[0]).height if saved["isFitted"] else 0.0

    def goTo(self, index: int) -> None:
        """Another slice, at the same zoom."""
        if views := viewNodes("vtkMRMLSliceNode"):
            own = _slicePose(self.source, index)[0]
            pose = Pose.of(views[0]) if self.index is not None else own
            pose.through(own.matrix[:3, 3]).applyTo(views[0])
            self.index = index

    def leave(self) -> None:
        """The user's own axial view takes over the slice and any zoom."""
        if (red := self.source and _redView(self.source)) is None or not self._poses:
            return
        pose, own = self._poses[0], Pose.of(red)
        centre = pose.matrix[:3, 3] + pose.matrix[:3, :2] @ pose.pan[:2]
        moved = own.through(centre)
        if not np.isclose(pose.height, self._fittedHeight):
            pan = (centre - moved.matrix[:3, 3]) @ moved.matrix[:3, :2]
            moved = moved._replace(pan=(*pan, 0), height=pose.height)
        moved.applyTo(red)
        self._redPose = Pose.of(red)

    def update(self, source: Any) -> None:
        """Follow whichever view has moved."""
        if not (views := viewNodes("vtkMRMLSliceNode")):
            return
        moved = [
            view for view, pose in zip(views, self._poses, strict=False) if Pose.of(view) != pose
        ]
        leader = (moved or views)[0]
        pose, red = Pose.of(leader), _redView(source)
        if source is not self.source:
            self.index = self.sliceIndex(source)
            self.source, pose = source, _slicePose(source, self.index)[0]
            self._fittedHeight, self._poses = pose.height, []
        elif red is not None and self._redPose not in (None, Pose.of(red)):
            pose = pose.through(
                _slicePose(source, _nearestSlice(source, Pose.of(red)))[0].matrix[:3, 3]
            )
        self._redPose = None
        pose = self._onSlice(pose, leader)
        for view in views:
            pose.applyTo(view, leader.GetDimensions()[1])
            self._prescribeStep(view)
        self._poses = [Pose.of(view) for view in views]

    def _onSlice(self, pose: Pose, view: Any) -> Pose:
        """Between two slices Slicer shows a blend, which is not what any figure describes."""
        index, count = _nearestSlice(self.source, pose), volumeOf(self.source).slice_count
        own, size = _slicePose(self.source, index)
        normal = pose.matrix[:3, 2]
        if abs(own.matrix[:3, 2] @ normal) < _PARALLEL:
            self.index = None
            return pose

        def offset(other: int) -> float:
            return (_slicePose(self.source, other)[0].matrix[:3, 3] - pose.matrix[:3, 3]) @ normal

        gaps = {other: offset(other) for other in (index - 1, index + 1) if 0 <= other < count}
        here = offset(index)
        if index == self.index and self._step and np.isclose(abs(here), self._step, 1e-3):
            # One notch of the wheel, which fell short because the slices are unevenly spaced.
            self.index = next((other for other, gap in gaps.items() if gap * here < 0), index)
            pose = pose.through(_slicePose(self.source, self.index)[0].matrix[:3, 3])
            return self._onSlice(pose, view)
        self.index, self._step = index, min((abs(gap - here) for gap in gaps.values()), default=1.0)
        pose = pose.through(own.matrix[:3, 3])
        if np.isclose(pose.height, self._fittedHeight):  # not zoomed, so it fits any new size
            self._fittedHeight = _fittingHeight(view, size)
            pose = pose._replace(height=self._fittedHeight)
        return pose

    def _prescribeStep(self, view: Any) -> None:
        """Slicer's own step is wrong for tilted slices."""
        if self.index is None:
            view.SetSliceSpacingModeToAutomatic()
        else:
            view.SetPrescribedSliceSpacing(1, 1, round(self._step, 6))
            view.SetSliceSpacingModeToPrescribed()
