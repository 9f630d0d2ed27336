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


class Keys:
    """They work anywhere in the main window but in a text field. Other modules use the same keys,
    so the panel enables them only while it and the comparison are on screen."""

    def __init__(self, views: Views, viewUnderPointer: Callable[[], int | None]) -> None:
        actions: dict[str, Callable[[], None]] = {
            key: partial(views.setWindow, preset) for preset, key in PRESET_KEYS.items()
        }
        actions[FLICKER_KEY] = lambda: views.flicker(viewUnderPointer())
        self._shortcuts: list[Any] = []
        for key, action in actions.items() if desktop.mainWindow() is not None else ():
            shortcut = qt.QShortcut(desktop.mainWindow())
            shortcut.setKey(qt.QKeySequence(key))
            shortcut.setAutoRepeat(False)
            shortcut.activated.connect(lambda *_args, action=action: action())
            self._shortcuts.append(shortcut)
        self.setEnabled(False)

    def setEnabled(self, isEnabled: bool) -> None:
        for shortcut in self._shortcuts:
            shortcut.setEnabled(isEnabled)

    def cleanup(self) -> None:
        self.setEnabled(False)
        while self._shortcuts:
            self._shortcuts.pop().deleteLater()
