import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from gloredi.errors import Cancelled, GloReDiError
from gloredi.pipeline import engine, process
from gloredi.runtime.lanes import in_lanes
from gloredi.settings import Settings
from support.phantoms import small_ct


@pytest.fixture(autouse=True)
def two_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def chunks(monkeypatch):
    """Makes chunks one slice long, and records the thread count that each one got."""
    threads, images = {}, engine.Engine.images

    def recorded(self, stack, part):
        threads[part.start] = torch.get_num_threads()
        return images(self, stack, part)

    monkeypatch.setattr(engine.Engine, "images", recorded)
    monkeypatch.setattr(engine.Engine, "_slice_pixels", lambda *_: engine._CPU_CHUNK_PIXELS)
    return threads


def test_two_parts_run_at_once_and_come_back_in_order():
    meeting = threading.Barrier(2, timeout=20)

    def work(part):
        meeting.wait()
        return part**2

    assert list(in_lanes(work, range(6))) == [(part, part**2) for part in range(6)]


def test_a_failure_reaches_the_caller_and_leaves_torch_as_it_was():
    def work(part):
        if part == 3:
            raise GloReDiError("the fourth")

    with pytest.raises(GloReDiError, match="the fourth"):
        list(in_lanes(work, range(6)))
    with ThreadPoolExecutor() as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 2


@pytest.mark.parametrize("model", ["gloredi-dc", "gloredi", "tv"])
def test_lanes_give_the_result_of_one_thread(chunks, model):
    volume, settings = small_ct(6), Settings.of(model=model, photons=1e4)
    shared = process(volume, settings)
    assert chunks == {0: 2, 1: 1, 2: 1, 3: 1, 4: 1, 5: 2}
    torch.set_num_threads(1)
    alone = process(volume, settings)
    assert np.abs(shared.gloredi.voxels - alone.gloredi.voxels).max() <= 4
    figures = (run.report["per_slice"]["gloredi"]["wide"]["psnr_db"] for run in (shared, alone))
    assert next(figures) == pytest.approx(next(figures), abs=0.02)


def test_large_slices_take_turns(chunks, monkeypatch):
    monkeypatch.setattr(engine.Engine, "_slice_pixels", lambda *_: engine._CPU_CHUNK_PIXELS + 1)
    process(small_ct(4), Settings())
    assert set(chunks.values()) == {2}


def test_cancelling_stops_the_lanes(chunks):
    def progress(done, total, label):
        if done == 3:
            raise Cancelled

    before = threading.active_count()
    with pytest.raises(Cancelled):
        process(small_ct(100), Settings(), progress)
    assert threading.active_count() == before
    assert len(chunks) < 20
