"""Which build of PyTorch each computer gets. A script stands in for nvidia-smi."""

import os

import numpy as np
import pytest

from GloReDiSlicerLib import desktop
from GloReDiSlicerLib.installation import Installation

MISSING = ["torch>=2.2", "nibabel>=5"]
pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in is a shell script")


@pytest.fixture
def smi(app, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def answer(text):
        if text is not None:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '{text}\\n'")
            (tmp_path / "nvidia-smi").chmod(0o755)

    return answer


@pytest.mark.parametrize(
    ("answer", "build", "said"),
    [
        (None, "cpu", "about 1 GB"),
        ("NVIDIA-SMI has failed because it could not reach the driver.", "cpu", "about 1 GB"),
        (
            "6.1, 581.57, NVIDIA GeForce GTX 1080\\r",
            "cu126",
            "cu126 for your NVIDIA GeForce GTX 1080.",
        ),
        ("7.0, 580.65.06, Tesla V100", "cu126", "5 to 7 GB"),
        ("8.6, 535.183.01, RTX A4000", "cu126", "5 to 7 GB"),
        ("5.2, 580.65.06, Quadro M4000\\n8.9, 580.65.06, RTX 4090", "cu132", "RTX 4090"),
        ("12.0, 591.44, RTX 5090", "cu132", "5 to 7 GB"),
        ("12.0, 572.16, RTX 5090", "cpu", "driver 572"),
        ("8.6, 515.43, RTX 3060", "cpu", "newer driver"),
    ],
)
def test_the_build_suits_the_card_and_its_size_is_said(smi, answer, build, said):
    smi(answer)
    installation = Installation(MISSING, "linux")
    assert installation.build == build
    assert said in installation.question()


@pytest.mark.parametrize(
    ("platform", "answer", "version", "backend"),
    [
        ("linux", None, "2.16.0", "cpu"),
        ("win32", "6.1, 581.57, GTX 1080", "2.14.1", "cu126"),
        ("win32", None, "2.16.0", None),
        ("darwin", None, "2.2.2", None),
    ],
)
def test_only_a_tested_torch_is_installed_and_numpy_stays(
    smi, monkeypatch, platform, answer, version, backend
):
    smi(answer)
    calls = []
    monkeypatch.setattr(desktop, "pipInstall", calls.append)
    monkeypatch.setattr(desktop, "runPython", calls.append)
    Installation(MISSING, platform).run()
    (torch,) = [call for call in calls if f"torch=={version}" in call]
    backends = [one.partition("=")[2] for one in torch if one.startswith("--pytorch")]
    assert backends == [backend] * bool(backend)
    assert "nibabel>=5" in calls[-1]
    assert all(f"numpy=={np.__version__}" in call for call in (torch, calls[-1]))
