import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import slicer
from slicer.util import arrayFromVolume

SCENE = Path(__file__).parents[1] / "released" / "1" / "scene.mrb"


def test_a_version_1_scene_loses_its_models_folder(user, tmp_path):
    shutil.unpack_archive(SCENE, tmp_path, "zip")
    file = next(tmp_path.rglob("*.mrml"))
    model = (tmp_path / "DrWho" / "mine.safetensors").as_posix()
    # The report never held the folder; the settings of the panel and of each volume did.
    places = r"(model &quot;|GloReDi.Settings:[^}]*model&quot;: &quot;)gloredi-dc"
    text, count = re.subn(places, rf"\g<1>{model}", file.read_text("utf-8"))
    assert count == 3
    file.write_text(text, "utf-8")
    slicer.mrmlScene.SetURL(str(file))
    assert slicer.mrmlScene.Connect()
    user.settle()
    assert user.backgrounds()[2] is user.logic.result().gloredi
    assert slicer.mrmlScene.Commit(str(file))
    assert "DrWho" not in file.read_text("utf-8")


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
