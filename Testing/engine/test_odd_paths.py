"""Paths on which Python's own functions raise."""

import os

import pytest

from support.phantoms import save, small_ct

BLIND = "--conditions reference fbp:18"


@pytest.mark.skipif(os.name == "nt", reason="making links takes a privilege there")
@pytest.mark.parametrize(
    "command",
    [
        "batch loop -o out",
        "batch cases -o loop/out",
        "prepare cases -o loop.npz",
        f"blind loop -o out --key key.json {BLIND}",
        f"blind cases -o loop --key key.json {BLIND}",
        f"blind cases -o out --key loop/key.json {BLIND}",
        f"blind cases -o out --key loop.json {BLIND}",
        "unblind cases --key loop.json -o loop",
    ],
)
def test_a_link_to_itself_is_refused_by_name(refused, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    save(small_ct(1, 32), tmp_path / "cases" / "a.nrrd")
    for name in ("loop", "loop.npz", "loop.json"):
        os.symlink(name, name)
    before = set(tmp_path.iterdir())
    assert "loop" in refused(*command.split()).replace(str(tmp_path), "")
    assert set(tmp_path.iterdir()) == before


def test_names_may_begin_with_a_tilde(cli, refused, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(small_ct(1, 32), tmp_path / "~scan.nrrd")
    assert cli("run", "~scan.nrrd", "-o", "~out", "--model", "fbp", "--sinogram")[0] == 0
    assert cli("reconstruct", "~out", "-o", "~again", "--model", "fbp")[0] == 0
    assert cli("score", "~out", "~again/fbp.nrrd")[0] == 0
    assert "no model" in refused("run", "~scan.nrrd", "-o", "b", "--model", "~mine.safetensors")
