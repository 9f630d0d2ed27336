import sys

import pytest

import host

application = host.start()

import slicer  # noqa: E402

from GloReDiSlicerLib import desktop  # noqa: E402
from GloReDiSlicerLib.logic import preview  # noqa: E402
from GloReDiSlicerLib.panel import controls  # noqa: E402
from host.user import User, add_volume  # noqa: E402
from support.phantoms import small_ct  # noqa: E402


@pytest.fixture(scope="session")
def opened():
    """The module's widget, in a list since Reload replaces it."""
    widgets = [application.openModule()]
    yield widgets
    application.closeModule(widgets[0])


@pytest.fixture
def module(opened):
    if not opened[0].parent.property("isEntered"):
        application.enter(opened[0])
    return opened[0]


@pytest.fixture(autouse=True)
def app(monkeypatch):
    """An empty scene. An exception in a slot or observer, which is only printed, fails the test."""
    raised = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: raised.append(error))
    slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode").SetViewArrangement(2)
    monkeypatch.setattr(preview, "AHEAD", ())  # only its own tests pay for it
    python = desktop.userSetting("WorkerPython")
    yield application
    desktop.setUserSetting("WorkerPython", python)
    slicer.mrmlScene.Clear(0)
    application.processEvents()
    if raised:
        raise raised[0]


@pytest.fixture
def logic(module):
    return module.logic


@pytest.fixture
def user(module):
    person = User(module)
    person.settle()
    return person


@pytest.fixture
def applied(user):
    add_volume(small_ct(5, 128))
    user.settle()
    user.click("apply")
    return user.logic.result()


@pytest.fixture
def answer(monkeypatch):
    """Sets what the next file dialog returns."""
    return lambda path: monkeypatch.setattr(controls, "askPath", lambda *_: str(path))
