import numpy as np
import slicer

from GloReDiSlicerLib import desktop, installation
from host.user import User


def test_first_use_offers_to_install_and_then_runs(app, opened, monkeypatch, tmp_path):
    hider = tmp_path / "sitecustomize.py"
    hider.write_text("import sys; sys.modules.update(torch=None, safetensors=None)")
    environment = desktop.environmentFor(app.python) | {"PYTHONPATH": str(tmp_path)}
    monkeypatch.setattr(desktop, "environmentFor", lambda _python: environment)
    monkeypatch.setattr(desktop, "ownPython", lambda python=app.python: python)
    asked, installed = [], []
    monkeypatch.setattr(desktop, "confirm", lambda text: asked.append(text) or len(asked) > 1)
    monkeypatch.setattr(installation, "findCard", lambda: None)
    monkeypatch.setattr(desktop, "runPython", installed.extend)
    monkeypatch.setattr(
        slicer.util,
        "pip_install",
        lambda packages: (installed.extend(packages), hider.unlink(missing_ok=True)),
    )
    opened[0] = app.reload(opened[0])
    user = User(opened[0])
    user.click("sample")
    assert user["install"].isVisible()
    assert "lacks these packages: torch" in user.read("statusMessage")
    assert "The panel says why" in user.read("viewNote3")
    user.click("install")
    assert not installed
    user.click("apply")
    assert "about 1 GB" in asked[0]
    assert {"torchvision", "safetensors>=0.4", f"numpy=={np.__version__}"} < set(installed)
    assert user.logic.result() is not None
    assert not user["install"].isVisible()


def test_the_workers_python_is_a_setting(app, user):
    python = app.python
    user.type("workerPython", "/no/such/python")
    assert "cannot be started" in user.read("statusMessage")
    user.type("workerPython", python)
    assert "Device: " in user.read("statusMessage")
