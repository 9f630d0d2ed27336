import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gloredi.errors import Cancelled, GloReDiError
from gloredi.pipeline import engine, process
from gloredi.runtime import chunks as planning
from gloredi.runtime.waves import Ends, alone, in_waves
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
    threads, reconstruct = {}, engine.Engine._reconstruct

    def recorded(self, source, part, gaps):
        threads[part.start] = torch.get_num_threads()
        return reconstruct(self, source, part, gaps)

    monkeypatch.setattr(engine.Engine, "_reconstruct", recorded)
    monkeypatch.setattr(planning, "_LARGEST_CPU_CHUNK_PIXELS", 1)
    return threads


def test_two_chunks_run_at_once_and_come_back_in_order():
    meeting = threading.Barrier(2, timeout=20)

    def work(chunk):
        yield from ()
        meeting.wait()
        return chunk**2

    assert list(in_waves(work, 6, lanes=2)) == [chunk**2 for chunk in range(6)]


def smoothed(values, rounds):
    for _ in range(rounds):
        before, after = yield Ends(values[0], values[-1])
        values = np.convolve([before or 0, *values, after or 0], [1, 2, 4], "valid")
    return values


@given(st.integers(1, 40), st.integers(1, 5), st.integers(0, 6), st.integers(1, 4))
def test_a_wave_gives_what_one_piece_gives_and_holds_few_chunks(count, step, links, lanes):
    values, alive, most = np.arange(1, count + 1), set(), []

    def work(chunk):
        alive.add(chunk)
        most.append(len(alive))
        result = yield from smoothed(values[chunk * step :][:step], links)
        alive.remove(chunk)
        return result

    whole = np.concatenate(list(in_waves(work, -(-count // step), lanes)))
    assert np.array_equal(whole, alone(smoothed(values, links)))
    assert max(most) <= links + 2 * lanes


def test_a_failure_reaches_the_caller_and_leaves_torch_as_it_was():
    def work(chunk):
        yield Ends(1, 1)
        if chunk == 3:
            raise GloReDiError("the fourth")

    with pytest.raises(GloReDiError, match="the fourth"):
        list(in_waves(work, 6, lanes=2))
    with ThreadPoolExecutor() as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 2


@pytest.mark.parametrize("model", ["gloredi-dc", "gloredi", "tv"])
def test_lanes_give_the_result_of_one_thread(chunks, model):
    volume, settings = small_ct(6), Settings.of(model=model, photons=1e4)
    shared = process(volume, settings)
    assert chunks == dict.fromkeys(range(6), 1)
    torch.set_num_threads(1)
    alone = process(volume, settings)
    assert np.abs(shared.gloredi.voxels - alone.gloredi.voxels).max() <= 4
    figures = (run.report["per_slice"]["gloredi"]["wide"]["psnr_db"] for run in (shared, alone))
    assert next(figures) == pytest.approx(next(figures), abs=0.02)


def test_large_slices_take_turns(chunks, monkeypatch):
    monkeypatch.setattr(planning, "_CPU_PIXELS", 1)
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
