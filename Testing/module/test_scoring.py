import numpy as np
import pytest
import slicer

from gloredi.errors import GloReDiError
from gloredi.volume import Volume
from host.user import add_volume, turn_and_shift
from support.phantoms import small_ct


def test_another_programs_volume_is_scored_and_shown_beside_ours(user, applied):
    user.click("score")
    assert "choose it here" in user.read("scoringMessage")
    hu = slicer.util.arrayFromVolume(applied.fbp)
    node = add_volume(Volume((hu / 1000 + 1).astype("f4"), np.eye(4)), "Theirs")
    user["outside"].setCurrentNode(node)
    user.type("scoringName", "ASTRA")
    user.click("score")
    assert "density" in user.read("scoringMessage")
    result = user.logic.result()
    assert result.metrics["astra"]["wide"] == pytest.approx(result.metrics["fbp"]["wide"])
    assert np.array_equal(slicer.util.arrayFromVolume(result.images["astra"]), hu)
    assert "ASTRA" in user.titles()[3]


def test_the_console_adds_several_and_refuses_a_moved_one(logic):
    result = logic.process(add_volume(small_ct(2)), views=18, model="fbp")
    node = add_volume(result.volumes().fbp, "Theirs")
    logic.score(result, node, name="A")
    assert list(logic.score(result, node, name="B").images) == ["fbp", "gloredi", "a", "b"]
    with pytest.raises(GloReDiError, match="another name"):
        logic.score(result, node, name="A")
    turn_and_shift(node)
    with pytest.raises(GloReDiError, match="another transform"):
        logic.score(result, node)
