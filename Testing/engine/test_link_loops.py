"""A link that leads to itself, in each place where a command takes a path."""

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
def test_it_is_refused_by_name(refused, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    save(small_ct(1, 32), tmp_path / "cases" / "a.nrrd")
    for name in ("loop", "loop.npz", "loop.json"):
        os.symlink(name, name)
    before = set(tmp_path.iterdir())
    assert "loop" in refused(*command.split()).replace(str(tmp_path), "")
    assert set(tmp_path.iterdir()) == before
