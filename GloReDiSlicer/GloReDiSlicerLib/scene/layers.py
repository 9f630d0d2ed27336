"""Turning what a view is to show into the layers of its composite node."""

from typing import Any, NamedTuple

import numpy as np

from gloredi.report import REFERENCE
from gloredi.volume import Volume
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.scene import errorMap
from GloReDiSlicerLib.scene.contents import Content
from GloReDiSlicerLib.scene.scratchNodes import ScratchNodes
from GloReDiSlicerLib.scene.sharedWindow import setDisplayWindow
from GloReDiSlicerLib.scene.volumeNodes import contentStamp, volumeOf, withoutPadding

_FURTHER_LAYER = 3
"""After the background, the foreground and the label map."""
_MOST_FURTHER = 2


class Layers(NamedTuple):
    background: Any = None
    foreground: Any = None
    opacity: float = 0.0
    """The same in all views, with a foreground or not: Slicer passes it on among linked views."""
    further: tuple[tuple[Any, float], ...] = ()
    """Volumes and their opacities. Slicer's window tool leaves these layers alone."""

    def applyTo(self, composite: Any) -> None:
        self._dropFurtherLayers(composite)
        modifying = composite.StartModify()
        composite.SetBackgroundVolumeID(_id(self.background))
        composite.SetForegroundVolumeID(_id(self.foreground))
        composite.SetForegroundOpacity(self.opacity)
        composite.SetCompositing(composite.Alpha)
        for layer, (node, opacity) in enumerate(self.further, _FURTHER_LAYER):
            composite.SetNthLayerOpacity(layer, opacity)
            composite.SetNthLayerVolumeID(layer, _id(node))
        composite.SetLinkedControl(True)
        composite.SetHotLinkedControl(True)
        composite.SetDoPropagateVolumeSelection(False)
        composite.EndModify(modifying)

    def _dropFurtherLayers(self, composite: Any) -> None:
        logic, first = desktop.sliceLogic(composite), _FURTHER_LAYER + len(self.further)
        for layer in reversed(range(first, _FURTHER_LAYER + _MOST_FURTHER)):
            if composite.GetNthLayerVolumeID(layer):
                composite.SetNthLayerVolumeID(layer, None)
            # Slicer keeps the volume of a layer that is gone, and then fails to blend.
            if logic is not None and logic.GetNthLayerVolumeNode(layer) is not None:
                logic.SetNthLayerVolumeNode(layer, None)


def _id(node: Any) -> str | None:
    return node.GetID() if node is not None else None


def _blankOver(volume: Volume) -> Volume:
    """Black in any window, and as large as `volume`, so that a view fits and scrolls alike."""
    return volume.with_stack(np.full((volume.slice_count, 2, 2), np.iinfo(np.int16).min, np.int16))


class LayerMaker:
    def __init__(self, scratch: ScratchNodes, source: Any) -> None:
        self._scratch, self._source = scratch, source
        self.windowed = [source]
        """The volumes that take the shared window."""

    def layers(self, content: Content, fade: float, scale: errorMap.ErrorScale | None) -> Layers:
        node = self._node(content)
        further = []
        if scale and node is not None and content.image != REFERENCE:
            further.append((self._errorNode(content, node, scale), errorMap.OPACITY))
        if node is not None and volumeOf(node).slice_count != volumeOf(self._source).slice_count:
            further.append((self._source, 0.0))  # a view scrolls only within the volumes it holds
        over = content.faded and self._node(content.faded)
        return Layers(node or self._blank(), over, fade, tuple(further))

    def _node(self, content: Content) -> Any:
        node = content.node
        if (preview := content.preview) is not None:
            image = preview.images[content.image]
            role = "preview", content.image
            node = self._scratch.volume(role, content.title, self._source, image, lambda: image)
        if node is not None:
            self.windowed.append(node)
            if node is not self._source:
                node.SetAndObserveTransformNodeID(self._source.GetTransformNodeID())
        return node

    def _blank(self) -> Any:
        """Without any volume, a view would not scroll."""
        source = self._source
        return self._scratch.volume(
            ("blank",),
            "Nothing",
            source,
            contentStamp(source),
            lambda: _blankOver(volumeOf(source)),
        )

    def _errorNode(self, content: Content, node: Any, scale: errorMap.ErrorScale) -> Any:
        """Of just the slice on screen, unless the views cut across the slices."""
        result, index = content.result, content.index

        def make() -> Volume:
            image, reference = volumeOf(node), withoutPadding(self._source)
            if result is not None:
                whole = result.reference is not self._source
                span = result.span.start, result.span.stop - 1
                reference = volumeOf(result.reference) if whole else reference.part(span)
            if index is not None:
                at = (index - (result.span.start if result else 0),) * 2
                image, reference = image.part(at) if result else image, reference.part(at)
            return errorMap.errorVolume(image, reference, scale.isSmoothed)

        stamp = contentStamp(node), contentStamp(self._source), index, scale.isSmoothed
        role = "error" if result else "preview", "error", node.GetID()
        error = self._scratch.volume(role, "Error", self._source, stamp, make)
        table = self._scratch.node(("colours",), "vtkMRMLColorTableNode", errorMap.fillColourTable)
        display = error.GetDisplayNode()
        if display.GetColorNodeID() != table.GetID():
            display.SetAndObserveColorNodeID(table.GetID())
        setDisplayWindow(display, -scale.limit, scale.limit)
        return error
