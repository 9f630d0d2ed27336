"""A stand-in for desktop Slicer: real MRML from slicer-core, and real Qt through PySide6.

It supplies only what `GloReDiSlicerLib.desktop` and the entry point ask of the desktop. Inside the
desktop program it supplies nothing, and the same tests drive the real thing.
"""

import os
import sys
from functools import cache
from types import ModuleType, SimpleNamespace


def module(name, **members):
    made = sys.modules[name] = ModuleType(name)
    vars(made).update(members)
    return made


IS_DESKTOP = "PythonQt" in sys.modules


@cache
def start():
    """Install the stand-ins, once, and return the driver."""
    if not IS_DESKTOP:
        _stand_in()
    from host.driver import Driver

    return Driver()


def _stand_in():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    from host import strict_qt

    module("qt", **strict_qt.members())

    import slicer
    import slicer.util

    from host import loose_view, scripted, widgets
    from host.application import Application

    slicer.i18n = module("slicer.i18n", tr=lambda text: text, translate=lambda _, text: text)
    module("ctk", ctkCollapsibleButton=widgets.CollapsibleButton)
    slicer.qMRMLNodeComboBox = widgets.NodeComboBox
    slicer.qMRMLSliceWidget = loose_view.SliceWidget
    slicer.app = Application()
    slicer.dicomDatabase = SimpleNamespace(isOpen=False)
    slicer.util.mainWindow = lambda: slicer.app.mainWindow
    slicer.util.settingsValue = lambda key, default, converter=None: default
    slicer.util.startupEnvironment = lambda: dict(os.environ)
    slicer.util.delayDisplay = lambda *_: None
    slicer.util.loadVolume = slicer.app.loadVolume
    sys.modules["slicer.ScriptedLoadableModule"] = scripted
