"""Keys for the window presets, and for flickering to the reference."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt

from gloredi.windows import PRESETS
from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.scene.views import Views

PRESET_KEYS = dict(zip(PRESETS, "123456789", strict=False))
FLICKER_KEY = "X"


def shortcut(key: str, action: Callable[[], None]) -> Any:
    """For the whole main window."""
    made = qt.QShortcut(desktop.mainWindow())
    made.setKey(qt.QKeySequence(key))
    made.setAutoRepeat(False)
    made.activated.connect(lambda *_args: action())
    return made


class Keys:
    """They work anywhere in the main window but in a text field. Other modules use the same keys,
    so the panel enables them only while it and the comparison are on screen."""

    def __init__(self, views: Views, viewUnderPointer: Callable[[], int | None]) -> None:
        actions: dict[str, Callable[[], None]] = {
            key: partial(views.setWindow, preset) for preset, key in PRESET_KEYS.items()
        }
        actions[FLICKER_KEY] = lambda: views.flicker(viewUnderPointer())
        hasWindow = desktop.mainWindow() is not None
        self._shortcuts = [shortcut(key, action) for key, action in actions.items() if hasWindow]
        self.setEnabled(False)

    def setEnabled(self, isEnabled: bool) -> None:
        for one in self._shortcuts:
            one.setEnabled(isEnabled)

    def cleanup(self) -> None:
        self.setEnabled(False)
        while self._shortcuts:
            self._shortcuts.pop().deleteLater()
