import pytest
import torch

from gloredi.ct import projector_cache
from gloredi.methods import loading
from gloredi.methods.model import Model
from gloredi.methods.networks.data_consistent import DataConsistentStudent
from gloredi.methods.tensor_file import read_tensors
from gloredi.progress import silent
from gloredi.runtime import replays
from gloredi.runtime.device import cuda_problem
from gloredi.runtime.precision import convolution_dtype
from gloredi.training import slots
from gloredi.training.job import train_model
from gloredi.training.recipe import Recipe
from support.card import Card
from support.dead_bridge import dead_bridge
from support.phantoms import save_patients


def forget_devices():
    for cached in (cuda_problem, convolution_dtype, loading._placed_model):
        cached.cache_clear()
    projector_cache.SHARED.clear()


@pytest.fixture
def card(claim_bfloat16, monkeypatch):
    """A Turing card beside a CPU that also computes in float32, and no bridge to NumPy."""
    if torch.cuda.is_available():
        pytest.skip("the tests marked cuda use the real card")
    claim_bfloat16(False)
    monkeypatch.setattr(replays, "can_record", lambda _: False)
    forget_devices()
    with dead_bridge(), Card().plugged_in() as card:
        yield card
    forget_devices()


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    return save_patients(tmp_path_factory.mktemp("scans"), count=2, slices=3)


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """The default architecture with few steps, since the card adds to the cost of each."""
    path = tmp_path_factory.mktemp("model") / "small.safetensors"
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = DataConsistentStudent([(8, 8)] * 3, [(2, 1)] * 3)
    Model("gloredi-dc", network, (9, 72), ("parallel",), (32,)).save(path)
    return str(path)


@pytest.fixture
def train(scans, small_model, tmp_path, monkeypatch):
    """Fine-tunes the small model with a teacher. Returns what the checkpoint holds."""
    monkeypatch.setattr(slots, "SLOTS", 1)

    def run(name, progress=silent, resume=False, overwrite=False, **options):
        output = tmp_path / f"{name}.safetensors"
        small = {"steps": 2, "views": [12], "bank": 2, "validation_share": 0}
        recipe = Recipe.of(init=small_model, variant="E", **small | options)
        train_model(scans, output, recipe, resume, overwrite, progress)
        return read_tensors(output.with_suffix(".checkpoint"), "checkpoint")

    return run
