"""The preview works ahead, in bounded memory, and gives way."""

import pytest

from gloredi.errors import Cancelled
from GloReDiSlicerLib.logic import preview
from host.user import add_volume
from support.phantoms import small_ct


@pytest.fixture
def sent(user, monkeypatch):
    """The slice of each preview job, with the job. The preview works ahead."""
    monkeypatch.setattr(preview, "AHEAD", (1, 2, -1))
    jobs, start = [], user.logic.startImages

    def recording(*arguments, **options):
        jobs.append((options["slices"] and options["slices"][0], start(*arguments, **options)))
        return jobs[-1][1]

    monkeypatch.setattr(user.logic, "startImages", recording)
    user.choose("views", 18)
    return jobs


def test_the_next_slices_and_those_seen_need_no_job(user, sent):
    add_volume(small_ct(12))
    user.settle()
    assert [index for index, _ in sent] == [6, 7, 8, 5]
    for notches, index in ((1, 7), (-1, 6), (-1, 5)):
        user.scroll(3, notches, wait=False)
        user.logic.views.refresh()
        assert user.read("viewDetails3").startswith(f"Preview of slice {index}: ")
    user.settle()
    assert [index for index, _ in sent[-2:]] == [4, 3]


def test_work_ahead_gives_way(app, user, sent):
    node = add_volume(small_ct(12))
    app.waitUntil(lambda: len(sent) == 2)
    asked = user.logic.startProcess(node, slices=(0, 0))
    assert isinstance(sent[1][1].error, Cancelled)
    asked.wait()
    app.waitUntil(lambda: user.logic.worker.jobs)
    ahead = sent[-1][1]
    user.logic.views.goToSlice(11)
    assert isinstance(ahead.error, Cancelled)


def test_the_memory_is_bounded(user, sent, monkeypatch):
    one = 2 * small_ct(1).voxels.size * 2
    monkeypatch.setattr(preview, "MOST_BYTES", 5 * one)
    add_volume(small_ct(12))
    for _ in range(4):
        user.scroll(1, 1)
    assert len(sent) > 5
    assert user.panel.preview.heldBytes == 5 * one


def test_a_staggered_preview_says_that_it_is_approximate(user):
    add_volume(small_ct(7))
    user.choose("views", 18)
    user.click("stagger")
    assert user.titles()[2] == "gloredi-dc, 18 staggered views"
    assert user.read("viewDetails3").startswith("Approximate preview of slice 3: ")
