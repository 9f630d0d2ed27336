import sys

import numpy as np
import slicer

from GloReDiSlicerLib import desktop
from host.user import User


def test_first_use_offers_to_install_and_then_runs(app, monkeypatch, tmp_path):
    hider = tmp_path / "sitecustomize.py"
    hider.write_text("import sys; sys.modules.update(torch=None, safetensors=None)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    asked, installed = [], []
    monkeypatch.setattr(desktop, "confirm", lambda text: asked.append(text) or len(asked) > 1)
    monkeypatch.setattr(
        slicer.util, "pip_install", lambda packages: (installed.extend(packages), hider.unlink())
    )
    monkeypatch.setattr(app, "sceneObservers", [])
    user = User(app.openModule())
    try:
        user.click("sample")
        assert user["install"].isVisible()
        assert "lacks these packages: torch" in user.read("statusMessage")
        user.click("install")
        assert not installed
        user.click("apply")
        assert installed[:3] == ["torch>=2.2", "safetensors>=0.4", f"numpy=={np.__version__}"]
        assert user.logic.result() is not None
        assert not user["install"].isVisible()
    finally:
        app.closeModule(user.module)


def test_the_workers_python_is_a_setting(user):
    user.type("workerPython", "/no/such/python")
    assert "cannot be started" in user.read("statusMessage")
    user.type("workerPython", sys.executable)
    assert "Device: " in user.read("statusMessage")
    user.type("workerPython", "")
