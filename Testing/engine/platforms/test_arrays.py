"""Between NumPy and torch without torch's own bridge, and without keeping files mapped."""

import ast
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from gloredi.methods.tensor_file import read_tensors, write_tensors
from gloredi.runtime.arrays import to_array, to_tensor
from support.dead_bridge import dead_bridge

DTYPES = st.sampled_from(["?", "u1", "<i2", ">i2", "i4", "i8", "f2", "<f4", ">f4", "f8"])
FORBIDDEN = {"from_numpy", "numpy", "as_tensor", "safetensors.torch"}


@given(st.data(), DTYPES, arrays.array_shapes(min_dims=0, min_side=0), st.booleans())
def test_any_array_comes_back_unchanged(data, dtype, shape, is_writable):
    whole = data.draw(arrays.arrays(dtype, shape))
    array = np.asarray(whole[data.draw(arrays.basic_indices(shape))]).T
    array.flags.writeable = is_writable
    with dead_bridge():
        tensor = to_tensor(array)
        back = to_array(tensor)
    np.testing.assert_array_equal(np.array(tensor.tolist()).reshape(array.shape), array)
    np.testing.assert_array_equal(back, array.astype(back.dtype), strict=True)
    assert back.dtype == array.dtype.newbyteorder("=")
    assert back.flags.writeable


def test_only_a_writable_array_is_shared():
    array = np.zeros((1, 3))
    to_tensor(array).add_(1)
    to_tensor(array[::-1]).mul_(1)
    array.flags.writeable = False
    to_tensor(array).add_(1)
    assert array.tolist() == [[1, 1, 1]]


@pytest.mark.parametrize(
    "crossing",
    [
        lambda tensor: torch.from_numpy(np.ones(2)),
        lambda tensor: np.asarray(tensor),
        lambda tensor: torch.tensor(np.ones(2)),
        lambda tensor: tensor.new_tensor(np.ones(2)),
        lambda tensor: tensor * np.float32(2),
        lambda tensor: tensor[np.arange(2)],
    ],
)
def test_the_dead_bridge_stops_every_other_crossing(crossing):
    with dead_bridge(), pytest.raises(RuntimeError, match="Numpy is not available"):
        crossing(torch.ones(2))


def test_the_source_names_no_other_crossing(root):
    """Those that only a value's type gives away are caught by the runs on the pretended card."""
    found = [
        f"{path.name}:{node.lineno}"
        for path in (root / "GloReDiSlicer").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if (isinstance(node, ast.Attribute) and node.attr in FORBIDDEN)
        or (isinstance(node, ast.ImportFrom) and "." in (name := node.module) and name in FORBIDDEN)
    ]
    assert found == []


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mappings")
def test_a_file_is_neither_mapped_nor_open_once_it_is_read(tmp_path):
    """Windows refuses to replace one that is."""
    path = tmp_path / "run.checkpoint"
    with dead_bridge():
        write_tensors(path, "checkpoint", {}, {"bank": torch.ones(512, 512), "n": torch.tensor(3)})
        _, tensors = read_tensors(path, "checkpoint")
    assert str(path) not in Path("/proc/self/maps").read_text()
    assert path not in [link.resolve() for link in Path("/proc/self/fd").iterdir()]
    assert (tensors["bank"].sum(), tensors["n"].tolist()) == (512**2, 3)
