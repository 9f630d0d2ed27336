"""A batch keeps a result only if it would make the same again."""

import json
import os

import numpy as np
import pytest

from gloredi import read_result, read_volume
from support.phantoms import save, small_ct


@pytest.fixture
def batch(cli, tmp_path):
    save(small_ct(1, 32), tmp_path / "cases" / "a.nhdr")
    save(small_ct(2, 32), tmp_path / "cases" / "b.nrrd")
    command = ["batch", tmp_path / "cases", "-o", tmp_path / "out", "--model", "tv", "--views", 18]
    assert cli(*command)[0] == 0
    return command


def change_voxels_unseen(root):
    """Neither the size nor the time of any file tells."""
    (raw,) = root.glob("cases/a.raw*")
    before = raw.stat()
    (np.fromfile(raw, "i2") + 7).tofile(raw)
    os.utime(raw, ns=(before.st_atime_ns, before.st_mtime_ns))


def empty_a_volume(root):
    (root / "out/a/18-views/gloredi.nrrd").write_bytes(b"")


def zero_a_volumes_end(root):
    file = root / "out/a/18-views/fbp.nrrd"
    file.write_bytes(file.read_bytes()[:-64] + bytes(64))


def edit_report(change):
    def edit(root):
        report = json.loads((file := root / "out/a/18-views/report.json").read_text())
        change(report)
        file.write_text(json.dumps(report))

    return edit


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (change_voxels_unseen, "other input files"),
        (empty_a_volume, "gloredi.nrrd"),
        (zero_a_volumes_end, "fbp.nrrd"),
        (edit_report(lambda report: report["versions"].update(gloredi="0.1")), "GloReDi 0.1"),
        (edit_report(lambda report: report["metrics"].pop("fbp")), "report that cannot be read"),
    ],
)
def test_a_stale_result_is_refused_or_redone(cli, refused, batch, tmp_path, spoil, cause):
    spoil(tmp_path)
    assert cause in refused(*batch)
    assert "1 done, 1 kept" in cli(*batch, "--overwrite")[1]
    stored = read_result(tmp_path / "out/a/18-views").reference
    assert np.array_equal(stored.voxels, read_volume(tmp_path / "cases/a.nhdr").voxels)


def test_scans_and_results_that_were_only_copied_are_kept(cli, batch, tmp_path):
    for path in tmp_path.rglob("*"):
        os.utime(path, (0, 0))
    assert "0 done, 2 kept" in cli(*batch)[1]


def test_the_tables_never_describe_results_that_have_been_replaced(cli, batch, tmp_path):
    from gloredi.pipeline.batch import process_folder
    from gloredi.settings import Settings

    def die(_done, _total, label):
        if "case 2" in label:
            raise SystemExit

    settings = Settings(model="tv", seed=5)
    with pytest.raises(SystemExit):
        process_folder(tmp_path / "cases", tmp_path / "out", settings, [18], None, True, die)
    assert read_result(tmp_path / "out/a/18-views").report["settings"]["seed"] == 5
    assert "done" not in (tmp_path / "out/summary.csv").read_text("utf-8")
    assert "1 done, 1 kept" in cli(*batch, "--seed", 5, "--overwrite")[1]


def test_a_link_that_leads_nowhere_is_refused(refused, batch, tmp_path):
    (loop := tmp_path / "loop").symlink_to("loop")
    assert "loop" in refused("batch", loop, "-o", tmp_path / "new")
    assert "loop" in refused("batch", tmp_path / "cases", "-o", loop)
    assert "loop" in refused("run", tmp_path / "cases/b.nrrd", "-o", loop / "out")
