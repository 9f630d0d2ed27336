"""What a blinded reading needs that exists only in desktop Slicer."""

from collections.abc import Callable
from typing import Any

import qt
import slicer


class LooseView:
    """A slice view outside Slicer's layouts, without the bar that lists the scene's volumes."""

    def __init__(self, sliceNode: Any, onDoubleClick: Callable[[], None]) -> None:
        self.widget = slicer.qMRMLSliceWidget()
        self.widget.setMRMLScene(slicer.mrmlScene)
        self.widget.setMRMLSliceNode(sliceNode)
        self.widget.sliceController().hide()
        # Its sliders have queued their first value, which would undo the first jump to a slice.
        qt.QApplication.sendPostedEvents(None, qt.QEvent.MetaCall)
        self.logic = self.widget.sliceLogic()
        slicer.app.applicationLogic().GetSliceLogics().AddItem(self.logic)
        self._interactor = self.widget.sliceView().interactor()
        self._tag = self._interactor.AddObserver(
            "LeftButtonDoubleClickEvent", lambda *_: onDoubleClick(), 1
        )

    def close(self) -> None:
        self._interactor.RemoveObserver(self._tag)
        slicer.app.applicationLogic().GetSliceLogics().RemoveItem(self.logic)
        self.widget.setMRMLScene(None)
