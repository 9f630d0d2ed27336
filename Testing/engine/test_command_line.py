import json

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from support.dicom import NAME, PATIENT_ID, write_series
from support.phantoms import save, small_ct, to_itk
from support.processes import patched, python

FILES = ["comparison.png", "fbp.nrrd", "gloredi.nrrd", "reference.nrrd", "report.json"]


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(str(path)))


@pytest.fixture
def ct(tmp_path):
    return save(small_ct(), tmp_path / "Dr Müller" / "扫描 1.nrrd")


def test_demo_needs_nothing_and_keeps_an_earlier_one(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gloredi-demo").mkdir()
    status, output, _ = cli("demo")
    assert status == 0
    assert "Device: " in output
    assert listing(tmp_path / "gloredi-demo-2") == FILES
    assert Image.open("gloredi-demo-2/comparison.png").width > 1500


def test_run_writes_on_the_inputs_grid_with_figures_of_those_voxels(cli, ct, tmp_path):
    out = tmp_path / "a b" / "résultat"
    assert cli("run", ct, "-o", out, "--views", 18)[0] == 0
    assert listing(out) == FILES
    source, student = sitk.ReadImage(str(ct)), sitk.ReadImage(str(out / "gloredi.nrrd"))
    assert student.IsSameImageGeometryAs(source)
    assert np.array_equal(voxels(out / "reference.nrrd"), voxels(ct))
    error = voxels(out / "gloredi.nrrd").clip(-1000, 2000) - voxels(ct).astype(float)
    psnr = 10 * np.log10(3000**2 / (error**2).mean((1, 2)))
    report = json.loads((out / "report.json").read_text())
    assert report["per_slice"]["gloredi"]["wide"]["psnr_db"] == pytest.approx(psnr, abs=1e-3)
    assert report["metrics"]["gloredi"]["wide"]["psnr_db"] == pytest.approx(psnr.mean(), abs=1e-3)


def test_the_report_repeats_the_run_and_names_nobody(cli, tmp_path):
    from gloredi.io.volumes import read_volume
    from gloredi.pipeline import process
    from gloredi.settings import Settings

    write_series(tmp_path / "Smith", small_ct(), SeriesInstanceUID="1.2.3.98765")
    cli(
        "run",
        tmp_path / "Smith",
        "-o",
        tmp_path / "out",
        "--geometry",
        "fan",
        "--photons",
        "3e4",
        "--seed",
        5,
        "--source-mm",
        700,
    )
    text = (tmp_path / "out" / "report.json").read_text()
    assert not any(
        word in text for word in (NAME[:2] + "\\u", "Smith", PATIENT_ID, "98765", tmp_path.name)
    )
    assert PATIENT_ID.encode() not in (tmp_path / "out" / "reference.nrrd").read_bytes()
    again = process(read_volume(tmp_path / "Smith"), Settings.of(**json.loads(text)["settings"]))
    assert np.array_equal(again.gloredi.voxels, voxels(tmp_path / "out" / "gloredi.nrrd"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--views 0", "views must be"),
        ("--views 1", "views must be"),
        ("--views 18.5", "--views"),
        ("--views 100000", "2880"),
        ("--views 8", "9 to 720"),
        ("--views 721", "9 to 720"),
        ("--views 200 --model gloredi", "18 to 144"),
        ("--photons 0", "photons"),
        ("--photons nan", "photons"),
        ("--photons many", "--photons"),
        ("--size 100000", "size"),
        ("--seed -1", "seed"),
        ("--slices 1 7", "0 to 2"),
        ("--slices 2 1", "last slice"),
        ("--model best", "no model 'best'"),
        ("--geometry fan --simulator tomopy", "only a parallel beam"),
        ("--geometry fan --source-mm 100", "too close"),
        ("--series 1.2", "applies to DICOM"),
    ],
)
def test_impossible_settings_are_refused_and_leave_nothing(refused, ct, tmp_path, options, cause):
    assert cause in refused("run", ct, "-o", tmp_path / "out", *options.split())
    assert not (tmp_path / "out").exists()


def test_bad_input_is_refused_before_torch_is_loaded(tmp_path):
    sitk.WriteImage(to_itk(small_ct()) + 1024, str(tmp_path / "shifted.nrrd"))
    done = patched(
        "sys.modules['torch'] = None", "run", tmp_path / "shifted.nrrd", "-o", tmp_path / "out"
    )
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert "shifted by 1024" in done.stderr


def test_the_value_check_has_an_override(cli, tmp_path):
    sitk.WriteImage(to_itk(small_ct(1)) + 1024, str(tmp_path / "shifted.nrrd"))
    assert cli("run", tmp_path / "shifted.nrrd", "-o", tmp_path / "out", "--no-value-check")[0] == 0


def test_nothing_is_overwritten_unasked_and_an_input_never(cli, refused, ct, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    cli("run", ct, "-o", out)
    first = (out / "fbp.nrrd").read_bytes()
    assert "--overwrite" in refused("run", ct, "-o", out, "--views", 18)
    assert "is an input" in refused("run", out / "reference.nrrd", "-o", out, "--overwrite")
    assert "not a folder" in refused("run", ct, "-o", out / "notes.txt" / "deeper")
    assert (out / "fbp.nrrd").read_bytes() == first
    assert cli("run", ct, "-o", out, "--views", 18, "--overwrite")[0] == 0
    assert (out / "fbp.nrrd").read_bytes() != first
    assert listing(out) == sorted([*FILES, "notes.txt"])


KILL_IN_MID_WRITE = """
import os, gloredi.io.results as picture
picture.comparison_png = lambda *_: os._exit(9)
"""
FULL_DISK = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
sys.dont_write_bytecode = True
"""


def test_a_kill_in_mid_write_shows_no_result_and_the_next_run_works(cli, ct, tmp_path):
    out = tmp_path / "results" / "out"
    assert patched(KILL_IN_MID_WRITE, "run", ct, "-o", out).returncode == 9
    assert not out.exists()
    assert cli("run", ct, "-o", out)[0] == 0
    assert listing(out.parent) == ["out"]


def test_a_full_disk_keeps_the_earlier_result(cli, ct, tmp_path):
    pytest.importorskip("resource")
    out = tmp_path / "out"
    cli("run", ct, "-o", out)
    before = {name: (out / name).read_bytes() for name in FILES}
    done = patched(FULL_DISK, "run", ct, "-o", out, "--views", 18, "--overwrite")
    assert done.returncode == 2
    assert "free space" in done.stderr
    assert {name: (out / name).read_bytes() for name in listing(out)} == before


def test_python_m_is_the_same_program():
    assert "COMMAND" in python("-m", "gloredi", "--help").stdout


def test_overwriting_in_another_format_leaves_nothing_of_the_earlier_result(cli, ct, tmp_path):
    cli("run", ct, "-o", tmp_path / "out", "--format", "dicom", "--sinogram")
    assert "sinogram.npy" in listing(tmp_path / "out")
    cli("run", ct, "-o", tmp_path / "out", "--overwrite")
    assert listing(tmp_path / "out") == FILES


def test_evaluate_lists_what_it_leaves_out_and_spares_its_input(cli, refused, ct):
    sitk.WriteImage(to_itk(small_ct()) > 0, str(ct.with_name("labels.nii")))
    _, output, errors = cli("evaluate", ct.parent, "--views", 18)
    assert "Scans: 1. Slices: 3." in output
    assert errors.startswith("Left out labels: ")
    assert "must end in .json" in refused("evaluate", ct.parent, "--json", ct, "--overwrite")
