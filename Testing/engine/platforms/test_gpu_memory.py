"""A pretended card that runs out of memory."""

import numpy as np
import pytest
import torch

from gloredi.errors import GloReDiError
from gloredi.pipeline import process
from gloredi.runtime.device import choose_device
from gloredi.settings import Settings
from support.phantoms import small_ct

LEFT = "CPU (the GPU ran out of memory)"
CUBLAS = "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"


def fail_at(card, operation, message):
    def before(name):
        if name == operation:
            raise RuntimeError(message)

    choose_device("cuda")  # the card passes its test first
    card.before = before


@pytest.fixture
def run(small_model):
    def run(slices=1, **options):
        return process(small_ct(slices), Settings.of(model=small_model, views=18, **options))

    return run


def test_a_card_that_fills_up_gets_smaller_chunks(card, run, monkeypatch):
    whole = run(24)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda *_: (2**40, 2**40))
    card.memory = card.used + (card.peak - card.used) // 2
    tight = run(24)
    assert tight.report["device"] == "CUDA (pretended)"
    assert np.abs(tight.gloredi.voxels - whole.gloredi.voxels).max() <= 1


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        ("copy_", "CUDA error: out of memory"),  # while the model is placed
        ("_fft_r2c", "cuFFT error: CUFFT_INTERNAL_ERROR"),
        ("_fft_c2r", "cuFFT error: CUFFT_ALLOC_FAILED"),
        ("addmm", CUBLAS),
        ("convolution", "cuDNN error: CUDNN_STATUS_NOT_INITIALIZED"),
    ],
)
def test_the_cpu_takes_over_whichever_library_runs_out(card, run, operation, message):
    fail_at(card, operation, message)
    result = run()
    assert result.report["device"] == LEFT
    assert np.array_equal(result.gloredi.voxels, run(device="cpu").gloredi.voxels)
    with pytest.raises(GloReDiError, match="too little free memory"):
        run(device="cuda")


def test_another_fault_is_not_taken_for_a_lack_of_memory(card, run):
    fail_at(card, "addmm", "CUDA error: an illegal memory access was encountered")
    with pytest.raises(RuntimeError, match="illegal"):
        run()


def test_a_card_that_was_full_is_tried_again(card):
    card.memory = 0
    assert "out of memory" in choose_device("auto").description
    card.memory = 2**30
    assert choose_device("auto").description == "CUDA (pretended)"


def test_training_goes_on_from_its_checkpoint_on_the_cpu(card, train):
    labels = []

    def progress(_done, _total, label):
        labels.append(label)
        if label.startswith("step 1"):
            fail_at(card, "bmm", CUBLAS)

    header, tensors = train("m", progress)
    assert header["history"]["device"] == LEFT and LEFT in labels[-1]
    torch.testing.assert_close(tensors, train("cpu", device="cpu")[1])

    # This one fails before it has saved, and must not take up the checkpoint of the one above.
    fail_at(card, "copy_", "CUDA error: out of memory")
    assert train("m", overwrite=True, seed=1)[0]["recipe"]["seed"] == 1
    with pytest.raises(GloReDiError, match="too little free memory to train"):
        train("asked", device="cuda")
