import pickle

import pytest
import torch
from safetensors.torch import save_file

from gloredi.errors import GloReDiError
from gloredi.methods.model import Model, load_model, model_path
from gloredi.methods.tensor_file import read_tensors, write_tensors
from gloredi.settings import Acquisition


def test_a_model_comes_back_as_it_was_saved(tmp_path):
    model = load_model("gloredi-dc")
    Model(model.architecture, model.network, (18, 36), ("fan",), (64,)).save(tmp_path / "m")
    again = load_model(str(tmp_path / "m"))
    assert (again.views, again.geometries, again.sizes) == ((18, 36), ("fan",), (64,))
    assert all(map(torch.equal, again.network.parameters(), model.network.parameters()))
    with pytest.raises(GloReDiError, match="18 to 36 views, not 72"):
        again.check(Acquisition(72, geometry="fan"))
    with pytest.raises(GloReDiError, match="geometry fan, not parallel"):
        again.check(Acquisition(18))


def flipped(content):
    return content[:-99] + bytes([content[-99] ^ 1]) + content[-98:]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-1000], "damaged"),
        (lambda content: b"", "damaged"),
        (flipped, "checksum"),
        (lambda content: content.replace(b"[9, 720]", b"[2, 720]"), "checksum"),
        (lambda content: pickle.dumps({"weights": 1}), "not a GloReDi model"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, cause):
    (tmp_path / "m").write_bytes(damage(model_path("gloredi-dc").read_bytes()))
    with pytest.raises(GloReDiError, match=cause):
        load_model(str(tmp_path / "m"))


def test_foreign_and_future_files_are_refused(tmp_path):
    path = tmp_path / "m"
    save_file({"weight": torch.ones(1)}, path)
    with pytest.raises(GloReDiError, match="not a GloReDi model"):
        load_model(str(path))
    write_tensors(path, "model", {"format_version": 99}, {})
    with pytest.raises(GloReDiError, match="format version 99"):
        load_model(str(path))
    write_tensors(path, "model", {"architecture": "other"}, {})
    with pytest.raises(GloReDiError, match="does not know"):
        load_model(str(path))


@pytest.mark.parametrize("name", ["gloredi-dc", "gloredi"])
def test_shipped_models_tell_how_they_were_trained_and_name_no_path(name):
    description, _ = read_tensors(model_path(name), "model")
    assert all(leg["minutes"] > 0 and leg["steps"] > 0 for leg in description["training"])
    assert "/" not in str(description)
