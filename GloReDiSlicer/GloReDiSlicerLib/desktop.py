"""Everything that exists only in desktop Slicer. The rest of the module needs just MRML and Qt."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer


def ownPython() -> str:
    return shutil.which("PythonSlicer") or sys.executable


def environmentFor(python: str) -> dict[str, str]:
    """Another interpreter must not inherit Slicer's library paths."""
    if python == ownPython():
        return dict(os.environ)
    environment = slicer.util.startupEnvironment()
    # A conda environment on Windows finds its libraries only through PATH.
    home = Path(python).parent
    folders = [str(home), str(home / "Library" / "bin"), environment.get("PATH", "")]
    return environment | {"PATH": os.pathsep.join(folders)}


def temporaryPath() -> str:
    return slicer.app.temporaryPath


def processEvents() -> None:
    slicer.app.processEvents()


def onQuit(callback: Callable[[], None]) -> None:
    slicer.app.aboutToQuit.connect(lambda *_: callback())


def userSetting(name: str) -> str:
    return slicer.app.userSettings().value(f"GloReDi/{name}") or ""


def setUserSetting(name: str, value: str) -> None:
    slicer.app.userSettings().setValue(f"GloReDi/{name}", value)


def pipInstall(arguments: list[str]) -> None:
    slicer.util.pip_install(arguments)


def runPython(arguments: list[str]) -> None:
    """Slicer's own, with its output in the log. Raises CalledProcessError if it fails."""
    process = slicer.util.launchConsoleProcess([ownPython(), *arguments], False)
    slicer.util.logProcessOutput(process)


def dicomFile(instanceUid: str) -> Path | None:
    database = slicer.dicomDatabase
    file = database.fileForInstance(instanceUid) if database and database.isOpen else ""
    return Path(file) if file else None


def confirm(text: str) -> bool:
    return slicer.util.confirmOkCancelDisplay(text)


def mainWindow() -> Any:
    return slicer.util.mainWindow()


def sliceWidget(sliceNode: Any) -> Any:
    """The widget of a slice view, with the view itself as `sliceView()`. None until it is shown."""
    manager = slicer.app.layoutManager()
    return manager.sliceWidget(sliceNode.GetLayoutName()) if manager else None


@contextmanager
def renderingPaused() -> Iterator[None]:
    """No view draws what is only half changed."""
    slicer.app.applicationLogic().PauseRender()
    try:
        yield
    finally:
        slicer.app.applicationLogic().ResumeRender()


def finishMaking(sliceNode: Any) -> None:
    """A new view's sliders report their first value later, which would move all linked views."""
    if (widget := sliceWidget(sliceNode)) is not None:
        for sliders in (widget.sliceController(), widget.sliceVerticalController()):
            qt.QApplication.sendPostedEvents(sliders, qt.QEvent.MetaCall)


def showSliceSlider(widget: Any, isShown: bool) -> None:
    widget.sliceController().showSliceOffsetSlider = isShown


def isAlive(widget: Any) -> bool:
    """PythonQt's wrapper of an object that has been destroyed is false."""
    return bool(widget)


def sliceLogic(view: Any) -> Any:
    """Of a slice node or a composite node."""
    return slicer.app.applicationLogic().GetSliceLogicByLayoutName(view.GetLayoutName())


def section(title: str, collapsed: bool = True) -> Any:
    button = ctk.ctkCollapsibleButton()
    button.text = title
    button.collapsed = collapsed
    return button


def nodeSelector(nodeTypes: list[str], onChange: Callable[[], None]) -> Any:
    """Has `currentNode` and `setCurrentNode`."""
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = nodeTypes
    selector.showChildNodeTypes = False
    selector.addEnabled = selector.removeEnabled = False
    selector.noneEnabled = True
    selector.setMRMLScene(slicer.mrmlScene)
    selector.connect("currentNodeChanged(vtkMRMLNode*)", lambda *_: onChange())
    return selector


def hideNodes(selector: Any, nodes: list[Any]) -> None:
    """Leave these out of a `nodeSelector`'s list."""
    ids, model = tuple(node.GetID() for node in nodes), selector.sortFilterProxyModel()
    if tuple(model.hiddenNodeIDs) != ids:
        model.hiddenNodeIDs = ids
