import pytest

from gloredi import Settings, process
from gloredi.errors import Cancelled
from support.phantoms import small_ct


@pytest.mark.parametrize(
    ("options", "is_said"),
    [
        ({"size": 2048, "views": 719, "geometry": "paper"}, True),
        ({"size": 2048, "views": 71, "model": "tv"}, True),
        ({"size": 1024, "views": 360, "geometry": "paper", "model": "tv"}, True),
        ({"size": 2048, "views": 71}, False),
        ({"size": 2048, "views": 719}, False),
        ({"size": 512, "views": 720, "geometry": "paper", "model": "tv"}, False),
    ],
)
def test_minutes_for_a_slice_are_announced_before_any_work(options, is_said, caplog):
    def stop(_done, _total, label):
        labels.append(label)
        raise Cancelled

    labels, volume = [], small_ct(1)
    with pytest.raises(Cancelled):
        process(volume, Settings.of(**options), stop)
    assert ("can take minutes" in labels[0]) is is_said
    assert ("can take minutes" in caplog.text) is is_said
