"""What a result on disk says, and what reading a damaged one gives."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import torch

from gloredi import Settings, Volume, process, read_result, read_volume, write_result
from gloredi.ct.dose import dose_text
from gloredi.errors import GloReDiError
from gloredi.pipeline.metrics import is_empty
from gloredi.report import Result, as_measured, metrics_table, slices_note, titles
from support.dicom import PATIENT_ID, write_series
from support.phantoms import sample_hu, save, small_ct

QUICK = Settings(model="tv", views=18, photons=None)


@pytest.fixture(scope="module")
def result():
    return process(small_ct(4, 32), QUICK)


NOISE = np.random.default_rng(0).normal(0, 25, (4, 32, 32))


@pytest.mark.parametrize("filling", [-1000, -3024, 0, NOISE - 1000])
def test_empty_slices_do_not_count(result, filling):
    body = small_ct(4, 32)
    voxels = np.concatenate([body.voxels, np.broadcast_to(filling, body.voxels.shape)])
    mixed = process(Volume(voxels[::-1], body.affine @ np.diag([1, 1, -1, 1])), QUICK)
    assert mixed.report["empty_slices"] == [0, 1, 2, 3]
    for method, figures in result.metrics.items():
        for window, means in figures.items():
            assert mixed.metrics[method][window] == pytest.approx(means, rel=1e-3)
    assert list(mixed.report["per_slice"]["fbp"]) == ["wide", "soft_tissue"]


def test_a_fingertip_and_a_crop_of_lung_are_not_empty():
    finger = np.full((512, 512), -1000.0)
    finger[100:106, 101:107] = 40
    lung = np.random.default_rng(0).normal(-850, 30, (512, 512))
    slices = np.stack([finger, lung, sample_hu()])
    assert not is_empty(torch.from_numpy(slices).float()).any()


def test_figures_of_nothing_but_air_say_so(cli, tmp_path):
    air = save(replace(small_ct(4, 32), voxels=(NOISE - 1000).astype("i2")), tmp_path / "air.nrrd")
    _, output, _ = cli("run", air, "-o", tmp_path / "out", "--model", "tv", "--no-value-check")
    assert "nothing but empty slices" in output


@pytest.mark.parametrize(("format", "step"), [("nrrd", 0), ("nifti", 0), ("dicom", 1)])
def test_values_past_16_bits_are_not_clipped(tmp_path, format, step):
    volume = small_ct(1, 32)
    volume.voxels[:, 12:20, 12:20] = 32767
    made = process(volume, replace(QUICK, views=72))
    assert made.fbp.voxels.max() > 32767  # FBP overshoots at an edge
    write_result(made, tmp_path / "out", format, picture=False)
    stored = read_result(tmp_path / "out")
    assert np.abs(stored.fbp.voxels - made.fbp.voxels).max() <= step
    assert np.array_equal(stored.reference.voxels, volume.voxels)


def test_a_measured_result_is_nowhere_called_simulated(result, tmp_path, monkeypatch):
    from matplotlib.figure import Figure

    drawn, save_figure = [], Figure.savefig
    monkeypatch.setattr(
        Figure, "savefig", lambda f, *a, **k: drawn.extend(f.texts) or save_figure(f, *a, **k)
    )
    report = {k: v for k, v in result.report.items() if k not in ("metrics", "per_slice")}
    faint = replace(result.fbp, voxels=(result.fbp.voxels / 2000 - 999.5).astype("f4"))
    write_result(
        Result(None, {"fbp": faint, "gloredi": faint}, as_measured(report)), tmp_path, "dicom"
    )
    footer = " ".join(text.get_text() for text in drawn)
    assert "measured" in footer
    assert "imulated" not in footer
    assert not any(b"imulated" in path.read_bytes() for path in tmp_path.rglob("*.*"))
    assert np.abs(read_result(tmp_path).fbp.voxels - faint.voxels).max() < 1e-3


@pytest.mark.parametrize("format", [None, "dicom"])
def test_only_dicom_that_was_asked_for_names_the_patient(cli, tmp_path, format):
    files = write_series(tmp_path / "cases" / "ct", small_ct(5, 32))
    source = pydicom.dcmread(files[2])
    files[2].unlink()
    options = ["--model", "tv", "--views", 18, *(["--format", format] if format else [])]
    said = [cli("run", files[0].parent, "-o", tmp_path / "out" / "run", *options)[1]]
    said += [cli("batch", tmp_path / "cases", "-o", tmp_path / "out" / "batch", *options)[1]]
    said += [(tmp_path / "out" / "batch" / "summary.csv").read_text("utf-8")]
    assert ["name no patient" in text for text in said] == [format is None] * 3
    assert "unevenly spaced" in said[2]
    written = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    for mark in (PATIENT_ID, source.StudyInstanceUID, source.FrameOfReferenceUID):
        marked = [path for path in written if mark.encode() in path.read_bytes()]
        assert marked == [path for path in written if format and path.suffix == ".dcm"]
    stored = read_result(tmp_path / "out" / "run").gloredi
    assert np.allclose(stored.origins, read_volume(files[0].parent).origins)


def places(content, trail=()):
    for key, inner in content.items():
        yield *trail, key
        if isinstance(inner, dict):
            yield from places(inner, (*trail, key))


def test_a_report_with_any_entry_lost_or_garbled_is_refused_or_still_serves(result, tmp_path):
    write_result(result, tmp_path, picture=False)
    text, refusals = (tmp_path / "report.json").read_text(), 0
    for *trail, key in places(json.loads(text)):
        for garbled in ("lost", None, "text", []):
            content = inner = json.loads(text)
            for step in trail:
                inner = inner[step]
            inner[key] = garbled
            if garbled == "lost":
                del inner[key]
            (tmp_path / "report.json").write_text(json.dumps(content))
            try:
                report = read_result(tmp_path).report
            except GloReDiError as error:
                refusals += 1
                assert str(tmp_path) in str(error)
            else:
                assert len(metrics_table([report])) == len(titles(report)) == 3
                assert slices_note(report)
                assert len(report["input"]["spacing_mm"]) == 2
                assert report.get("slice_count", 4) == 4
                assert "dose" not in report or dose_text(report["dose"])
    assert refusals > 200
    for damaged in ("", text[:200], "[]", "null", "{}"):
        (tmp_path / "report.json").write_text(damaged)
        with pytest.raises(GloReDiError, match="report.json"):
            read_result(tmp_path)


@pytest.mark.parametrize("lost", ["fbp-dicom/00002.dcm", "gloredi-dicom/00004.dcm", "*/00001.dcm"])
def test_a_result_that_lacks_a_slice_is_refused(result, tmp_path, lost):
    write_result(result, tmp_path, "dicom", picture=False)
    for file in tmp_path.glob(lost):
        file.unlink()
    with pytest.raises(GloReDiError, match="has 3 slices, and its report says 4"):
        read_result(tmp_path)


def test_a_result_with_a_foreign_or_an_empty_volume_is_refused(result, tmp_path):
    write_result(result, tmp_path / "out", picture=False)
    shutil.copy(save(small_ct(4, 64), tmp_path / "other.nrrd"), tmp_path / "out" / "gloredi.nrrd")
    with pytest.raises(GloReDiError, match="not on the grid"):
        read_result(tmp_path / "out")
    (tmp_path / "out" / "gloredi.nrrd").write_bytes(b"")
    with pytest.raises(GloReDiError, match="gloredi.nrrd"):
        read_result(tmp_path / "out")
