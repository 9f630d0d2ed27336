"""The one owner of the comparison's views. Nothing else in the module writes to them.

The parameter node says what is wanted. `refresh` works out from it what each view is to show, and
makes it so; it runs again after any change to the views or their volumes, whoever made it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from gloredi.errors import GloReDiError, using
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.scene import layout
from GloReDiSlicerLib.scene.contents import (
    PINNED,
    Content,
    Contents,
    PreviewSource,
    pinnedRole,
)
from GloReDiSlicerLib.scene.errorMap import ErrorScale
from GloReDiSlicerLib.scene.layers import LayerMaker, Layers
from GloReDiSlicerLib.scene.modelFiles import checksumOf
from GloReDiSlicerLib.scene.observers import Observers
from GloReDiSlicerLib.scene.parameters import Parameters, declareParameters
from GloReDiSlicerLib.scene.plot import showPlot
from GloReDiSlicerLib.scene.resultEditing import forgetModelFolders
from GloReDiSlicerLib.scene.resultNodes import ResultNodes
from GloReDiSlicerLib.scene.scratchNodes import ScratchNodes
from GloReDiSlicerLib.scene.sharedWindow import SharedWindow
from GloReDiSlicerLib.scene.viewGeometry import ViewGeometry
from GloReDiSlicerLib.scene.volumeNodes import volumeOf

declareParameters(fade=0, plot=False, previousLayout=None, place=None)


class Views:
    _shared: "Views | None" = None

    @classmethod
    def shared(cls, parameters: Parameters) -> "Views":
        """A script may make a logic of its own, and Reload makes one; the views are the same."""
        cls._shared = cls._shared or cls(parameters)
        return cls._shared

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._geometry, self._window = ViewGeometry(), SharedWindow(parameters)
        self._scratch = ScratchNodes()
        self._sceneObservers, self._nodeObservers = Observers(), Observers()
        self._wasOpen = self._isRefreshing = self._isSceneNew = False
        self._flickered: set[int] = set()
        self.isSuspended = False
        self.contents: list[Content] = []
        """What each view shows; empty while the comparison is closed."""
        self.preview: PreviewSource | None = None
        self.listeners: list[Callable[[], None]] = []
        """They are called after each refresh."""
        # Scene events come in bursts and from inside other calls, so they only ask for a refresh.
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(lambda *_args: self.refresh())
        self._modelChecksum: int | None = None
        self._modelTimer = qt.QTimer()  # a model file may be trained anew by any program
        self._modelTimer.setInterval(1000)
        self._modelTimer.timeout.connect(lambda *_args: self._checkModel())
        scene = slicer.mrmlScene
        for event, answer in (
            (scene.StartCloseEvent, self._leaveScene),
            (scene.StartImportEvent, self._leaveScene),
            (scene.EndImportEvent, self._takeOverScene),
            (scene.EndCloseEvent, self.refreshSoon),
            (scene.EndBatchProcessEvent, self.refreshSoon),
            (scene.NodeAddedEvent, self.refreshSoon),
            (scene.NodeRemovedEvent, self.refreshSoon),
        ):
            self._sceneObservers.add(scene, event, answer)
        self._takeOverScene()

    @property
    def isOpen(self) -> bool:
        return layout.viewCount() > 0

    @property
    def window(self) -> tuple[float, float]:
        """The lowest and the highest HU: a preset's, or what the user has dragged it to."""
        return self._window.range

    @property
    def errorScale(self) -> ErrorScale | None:
        return ErrorScale.of(self._parameters, self.window)

    @property
    def closedContents(self) -> list[Content]:
        """What the views would show of the scene's results if they were open."""
        return Contents(self._parameters, None, None, not self._parameters["preview"]).ofViews()

    @property
    def results(self) -> list[ResultNodes]:
        """Those on screen; while the comparison is closed, those that it would show."""
        self.refresh()
        contents = self.contents or self.closedContents
        return list(dict.fromkeys(one.result for one in contents if one.result is not None))

    def sliceIndex(self, node: Any) -> int:
        """The volume's axial slice on screen; its middle one if no view shows it."""
        self.refresh()
        return self._geometry.sliceIndex(node)

    def visibleRegion(self, node: Any) -> tuple[int, int, int, int] | None:
        """The top, bottom, left and right of what is in view of a stack's slice; None for all."""
        self.refresh()
        return self._geometry.visibleRegion(node)

    def open(self) -> None:
        node = layout.layoutNode()
        if node is None or self.isSuspended or self._source is None:
            return
        if not self.isOpen:
            self._parameters["previousLayout"] = node.GetViewArrangement()
            layout.switchTo(len(self.choices))
        self.refresh()

    def close(self) -> None:
        if self.isOpen:
            self.refresh()
            node, previous = layout.layoutNode(), self._parameters["previousLayout"]
            isKnown = previous and node.IsLayoutDescription(previous)
            node.SetViewArrangement(previous if isKnown else node.SlicerLayoutFourUpView)
        self.refresh()

    def suspend(self) -> None:
        """Stand aside until `resume`: no comparison, preview or keys, and no input is chosen."""
        self.isSuspended = True
        self.close()

    def resume(self) -> None:
        self.isSuspended = False
        self.refresh()

    def setWindow(self, window: str | tuple[float, float]) -> None:
        """A preset's name, or the lowest and the highest HU."""
        self.refresh()
        self._window.set(window)

    def goToSlice(self, index: int) -> None:
        self.refresh()
        if self.contents:
            self._geometry.goTo(volumeOf(self._source).span((index, index))[0])
            self.refresh()

    def choose(self, choices: Sequence[Any]) -> None:
        """For each view, one of `FOLLOWING` or a volume node of one of the input's results."""
        if not layout.FEWEST_VIEWS <= len(choices) <= layout.MOST_VIEWS:
            message = _("Compare from {0} to {1} images, not {2}.")
            raise GloReDiError(message.format(layout.FEWEST_VIEWS, layout.MOST_VIEWS, len(choices)))
        for view in range(layout.MOST_VIEWS):
            isNode = view < len(choices) and not isinstance(choices[view], str)
            self._parameters.setNode(pinnedRole(view), choices[view] if isNode else None)
        self._parameters["viewChoices"] = [
            one if isinstance(one, str) else PINNED for one in choices
        ]
        self._flickered.clear()
        self.refresh()

    @property
    def choices(self) -> list[Any]:
        """As `choose` takes them. A view whose volume has been deleted has None."""
        return [
            self._parameters.node(pinnedRole(view)) if choice == PINNED else choice
            for view, choice in enumerate(self._parameters["viewChoices"])
        ]

    def flicker(self, view: int | None = None) -> None:
        """Swap that view, or all, for the reference. The next call swaps back."""
        everyView = range(len(self.contents))
        self._flickered = set() if self._flickered else set(everyView if view is None else [view])
        self.refresh()

    def refreshSoon(self) -> None:
        if not self._isRefreshing:
            self._timer.start(0)

    def refresh(self) -> None:
        if self._isRefreshing or slicer.mrmlScene.IsBatchProcessing():
            return
        self._timer.stop()
        self._isRefreshing = True
        try:
            with using("panel"), desktop.renderingPaused():
                self._update()
        finally:
            self._isRefreshing = False
        for listener in list(self.listeners):
            listener()

    @property
    def _source(self) -> Any:
        """The input, unless it cannot be shown."""
        node = self._parameters.node("input")
        try:
            volumeOf(node).stack()
        except GloReDiError:
            return None
        return node

    def _update(self) -> None:
        source = self._source
        self._nodeObservers.clear()
        if self._isSceneNew:
            self._isSceneNew = False
            self._geometry.adopt(source if self.isOpen else None, self._parameters["place"])
        if self._wasOpen and not self.isOpen:
            self._geometry.leave()
        self._wasOpen = self.isOpen
        if self.isOpen and source is not None and not self.isSuspended:
            self._show(source)
        else:
            self._blank(source)
        self._scratch.sweep()
        nodes = [self._parameters.getNode(), layout.layoutNode(), source]
        nodes += layout.viewNodes("vtkMRMLSliceNode")
        nodes += layout.viewNodes("vtkMRMLSliceCompositeNode")
        nodes += [one.node.GetDisplayNode() for one in self.contents if one.node is not None]
        for node in set(nodes) - {None}:
            self._nodeObservers.add(node, "ModifiedEvent", self.refreshSoon)
        for node in {source, *(content.node for content in self.contents)} - {None}:
            for event in (node.ImageDataModifiedEvent, node.TransformModifiedEvent):
                self._nodeObservers.add(node, event, self.refreshSoon)

    def _checkModel(self) -> None:
        if not self.contents:
            self._modelTimer.stop()
        elif (checksum := checksumOf(self._parameters["model"])) != self._modelChecksum:
            self._modelChecksum = checksum
            self.refresh()

    def _blank(self, source: Any) -> None:
        self.contents, self._flickered = [], set()
        self._clearViews(0)
        showPlot([], self._scratch)
        self._window.follow([source] if source and not self.isSuspended else [], impose=False)
        if self.preview is not None:
            self.preview.rest()

    def _clearViews(self, first: int, opacity: float = 0) -> None:
        for tag in layout.SLICE_VIEWS[first:]:
            if composite := slicer.mrmlScene.GetSingletonNode(tag, "vtkMRMLSliceCompositeNode"):
                Layers(opacity=opacity).applyTo(composite)

    def _show(self, source: Any) -> None:
        parameters, count = self._parameters, len(self._parameters["viewChoices"])
        if layout.viewCount() != count:
            layout.switchTo(count)
        self._geometry.update(source)
        parameters["place"] = self._geometry.forScene()
        if not self._modelTimer.isActive():
            self._modelTimer.start()
        preview = self.preview if parameters["preview"] else None
        answers = Contents(parameters, self._geometry.index, preview, preview is None)
        scale = self.errorScale
        fade = 0 if scale else parameters["fade"] / 100
        self.contents = answers.ofViews(self._flickered, fade)
        if self.preview is not None and not answers.usesPreview:
            self.preview.rest()
        if answers.followed is not None:
            parameters.setNode("result", answers.followed.gloredi)

        withPlot = parameters["plot"] and any(one.result for one in self.contents)
        layout.switchTo(count, withPlot)
        showPlot(self.contents if withPlot else [], self._scratch)
        maker = LayerMaker(self._scratch, source)
        composites = layout.viewNodes("vtkMRMLSliceCompositeNode")
        for composite, content in zip(composites, self.contents, strict=False):
            maker.layers(content, fade, scale).applyTo(composite)
        for number, view in enumerate(layout.viewNodes("vtkMRMLSliceNode"), 1):
            view.SetLayoutLabel(str(number))
        self._clearViews(count, fade)
        self._scratch.keep(lambda role: role[0] != "error" or bool(self._flickered))
        self._window.follow(maker.windowed)

    def _leaveScene(self) -> None:
        self._nodeObservers.clear()
        self._blank(None)
        self._scratch.sweep()
        self._geometry.adopt(None)

    def _takeOverScene(self) -> None:
        forgetModelFolders()
        if self._parameters.getNode().GetParameter("model"):
            self._parameters["model"] = self._parameters["model"]
        self._isSceneNew = True
        self.refreshSoon()
