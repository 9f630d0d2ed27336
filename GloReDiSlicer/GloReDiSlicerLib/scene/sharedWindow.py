"""One window for all views. Slicer keeps a window for each volume."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from slicer.i18n import tr as _

from gloredi.errors import GloReDiError
from gloredi.options import Number, Several
from gloredi.windows import window_of
from GloReDiSlicerLib.scene.observers import Observers
from GloReDiSlicerLib.scene.parameters import Parameters, declareParameters

declareParameters(window="soft-tissue", draggedWindow=None)


def setDisplayWindow(display: Any, low: float, high: float) -> None:
    if display.GetAutoWindowLevel() or _windowOf(display) != (low, high):
        modifying = display.StartModify()
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(low, high)
        display.EndModify(modifying)


def _windowOf(display: Any) -> tuple[float, float]:
    return round(display.GetWindowLevelMin(), 3), round(display.GetWindowLevelMax(), 3)


class SharedWindow:
    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._observers = Observers()
        self._known: dict[Any, tuple[float, float]] = {}
        self._isWriting = False

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and the highest HU."""
        low, high = self._parameters["draggedWindow"] or window_of(self._parameters["window"])
        return low, high

    def set(self, window: str | tuple[float, float]) -> None:
        if isinstance(window, str):
            window_of(window)
            self._parameters["window"], self._parameters["draggedWindow"] = window, None
        else:
            low, high = Several(Number(-1e9, 1e9), count=2).check("window", window)
            if low >= high:
                raise GloReDiError(_("A window is its lowest HU and then its highest."))
            self._parameters["draggedWindow"] = low, high
        self._write()

    def follow(self, volumes: Iterable[Any], impose: bool = True) -> None:
        """A drag over any of these volumes sets the window of all."""
        self._observers.clear()
        displays = {volume.GetDisplayNode() for volume in volumes} - {None}
        self._known = {
            one: _windowOf(one) for one in displays if one.IsA("vtkMRMLScalarVolumeDisplayNode")
        }
        if impose:
            self._write()
        for display in self._known:
            self._observers.add(display, "ModifiedEvent", partial(self._onModified, display))

    def _write(self) -> None:
        self._isWriting, window = True, self.range
        try:
            for display in self._known:
                setDisplayWindow(display, *window)
                self._known[display] = _windowOf(display)
        finally:
            self._isWriting = False

    def _onModified(self, display: Any) -> None:
        low, high = window = _windowOf(display)
        isDrag = not (self._isWriting or display.GetAutoWindowLevel())
        if isDrag and window != self._known[display] and low < high:
            self.set(window)
