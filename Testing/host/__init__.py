"""A stand-in for desktop Slicer: real MRML from slicer-core, and real Qt through PySide6.

It supplies only what `GloReDiSlicerLib.desktop` and the entry point ask of the desktop. Inside an
interpreter that embeds PythonQt it uses that instead, and with SLICER_SOURCE set to a checkout of
Slicer it uses Slicer's own ScriptedLoadableModule.py.
"""

import importlib.util
import os
import sys
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace


def module(name, **members):
    made = sys.modules[name] = ModuleType(name)
    vars(made).update(members)
    return made


@cache
def start():
    """Install the stand-ins, once, and return the application."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    if "PythonQt" in sys.modules:
        from PythonQt import QtCore, QtGui

        names = {name: getattr(part, name) for part in (QtCore, QtGui) for name in dir(part)}
        module("qt", **{name: value for name, value in names.items() if name.startswith("Q")})
    else:
        from host import strict_qt

        module("qt", **strict_qt.members())

    import slicer
    import slicer.util

    from host import scripted, widgets
    from host.application import Application

    slicer.i18n = module("slicer.i18n", tr=lambda text: text, translate=lambda _, text: text)
    module("ctk", ctkCollapsibleButton=widgets.CollapsibleButton)
    slicer.qMRMLNodeComboBox = widgets.NodeComboBox
    slicer.app = Application()
    slicer.dicomDatabase = SimpleNamespace(isOpen=False)
    slicer.util.mainWindow = lambda: None
    slicer.util.settingsValue = lambda key, default, converter=None: default
    slicer.util.startupEnvironment = lambda: dict(os.environ)
    slicer.util.delayDisplay = lambda *_: None
    slicer.util.loadVolume = slicer.app.loadVolume
    if source := os.environ.get("SLICER_SOURCE"):
        path = Path(source, "Base/Python/slicer/ScriptedLoadableModule.py")
        spec = importlib.util.spec_from_file_location("slicer.ScriptedLoadableModule", path)
        scripted = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(scripted)
    sys.modules["slicer.ScriptedLoadableModule"] = scripted
    return slicer.app
