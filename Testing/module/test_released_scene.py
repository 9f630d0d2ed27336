from pathlib import Path

import numpy as np
import pytest
import slicer
from slicer.util import arrayFromVolume

SCENE = Path(__file__).parents[1] / "released" / "1" / "scene.mrb"


def test_a_version_1_scene_opens_with_its_settings_and_result(user):
    assert slicer.mrmlScene.ReadFromMRB(str(SCENE))
    user.settle()
    assert [user[name].property("value") for name in ("views", "lesionDiameter")] == [18, 20]
    result = user.logic.result()
    assert result.table.GetNumberOfRows() == 2
    for method in ("fbp", "gloredi"):
        image = arrayFromVolume(getattr(result, method)).clip(-1000, 2000)
        error = image - arrayFromVolume(result.input).clip(-1000, 2000)
        rmse = np.sqrt(np.square(error, dtype=float).mean((1, 2))).mean()
        assert result.metrics[method]["wide"]["rmse_hu"] == pytest.approx(rmse, abs=0.1)
