import json
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from gloredi import run_study
from gloredi.errors import GloReDiError
from gloredi.report import Result
from gloredi.studies.regions import region_figures
from gloredi.volume import Volume
from support.phantoms import disc, restored, save, small_ct

LIVER = (-200 + 35 * 440 / 128, -180 + 64 * 440 / 128, 35)


def record(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


def test_a_sweep_gives_each_view_counts_own_figures(cli, tmp_path):
    ct = save(small_ct(3, 128), tmp_path / "ct.nrrd")
    assert cli("sweep", ct, "-o", tmp_path / "s", "--views", 72, 18, "--window", "lung")[0] == 0
    cli("run", ct, "-o", tmp_path / "r", "--views", 72, "--slices", 1, 1)
    few, many = (run["metrics"] for run in record(tmp_path / "s", "sweep")["runs"])
    assert many == record(tmp_path / "r", "report")["metrics"]
    assert few["gloredi"]["wide"]["psnr_db"] < many["gloredi"]["wide"]["psnr_db"]
    cli("sweep", ct, "-o", tmp_path / "t", "--views", 72, 18, "--window", "bone")
    lung, bone = (np.array(Image.open(tmp_path / name / "sweep.png"))[..., 0] for name in "st")
    assert lung.mean() > bone.mean() + 20


def test_a_sweep_shows_any_window_and_any_part_of_the_slice(cli, refused, tmp_path):
    voxels = small_ct(1, 128).voxels
    voxels[0, 40:60, 70:90] = 410
    start = "sweep", save(replace(small_ct(1, 128), voxels=voxels), tmp_path / "ct.nrrd")
    start += "--views", 18, "--model", "fbp", "--overwrite", "-o", tmp_path / "s"
    for size in (128, 256):
        cli(*start, "--window-hu", 400, 440, "--crop", 42, 58, 72, 88, "--size", size)
        reference = np.array(Image.open(tmp_path / "s" / "sweep.png"))[60:420, 20:380, 0]
        assert np.unique(reference).tolist() == [64]
    assert "A crop must" in refused(*start, "--crop", 0, 129, 0, 9)
    assert "lower HU to a higher" in refused(*start, "--window-hu", 9, 9)


def test_a_sweep_passes_over_empty_slices():
    volume = small_ct(5)
    volume.voxels[1:] = -1000

    def sweep(**options):
        return run_study("sweep", volume, views=18, model="fbp", **options)

    body, whole = sweep(slices=(0, 0)), sweep(slices=(0, 4))
    assert sweep().record["table"] == whole.record["table"] == body.record["table"]
    first, second = (np.array(Image.open(BytesIO(one.picture)))[:430] for one in (body, whole))
    assert np.array_equal(first[:, :390], second[:, :390])
    with pytest.raises(GloReDiError, match="slices are empty"):
        sweep(slices=(2, 3))


def test_dense_noise_free_fbp_keeps_all_of_a_lesion(cli, tmp_path):
    ct = save(small_ct(3, 128), tmp_path / "ct.nrrd")
    how = [
        "--lps",
        *LIVER,
        "--diameter",
        30,
        "--contrast",
        -40,
        "--photons",
        "none",
        "--views",
        720,
        9,
    ]
    assert cli("lesion", ct, "-o", tmp_path / "l", *how)[0] == 0
    rows = {(row["method"], row["views"]): row for row in record(tmp_path / "l", "lesion")["rows"]}
    assert rows["reference", None]["contrast_hu"] == pytest.approx(-40, abs=0.01)
    assert rows["fbp", 720]["contrast_kept"] == pytest.approx(1, abs=0.02)
    assert rows["gloredi", 9]["contrast_kept"] < rows["gloredi", 720]["contrast_kept"] - 0.05


def test_cnr_is_contrast_over_the_noise_around(cli, tmp_path):
    hu = (
        1000 * disc(128, 60)
        - 1000
        + np.random.default_rng(0).normal(0, 10, (128, 128)) * disc(128, 50)
    )
    ct = save(Volume(hu[None], np.eye(4)), tmp_path / "ct.nrrd")
    cli(
        "lesion",
        ct,
        "-o",
        tmp_path / "l",
        "--lps",
        60,
        70,
        0,
        "--diameter",
        20,
        "--contrast",
        50,
        "--views",
        36,
    )
    assert record(tmp_path / "l", "lesion")["rows"][0]["cnr"] == pytest.approx(5, rel=0.07)


def test_a_lesion_is_in_the_same_place_however_the_volume_is_stored(cli, refused, tmp_path):
    plain = save(small_ct(3, 128), tmp_path / "plain.nrrd")
    other = save(restored(small_ct(3, 128), (2, 0, 1), (-1, -1, 1)), tmp_path / "other.nrrd")
    cli("lesion", plain, "-o", tmp_path / "a", "--lps", *LIVER, "--views", 18, "--diameter", 21)
    cli(
        "lesion",
        other,
        "-o",
        tmp_path / "b",
        "--ras",
        -LIVER[0],
        -LIVER[1],
        LIVER[2],
        "--views",
        18,
        "--diameter",
        21,
    )
    assert record(tmp_path / "a", "lesion")["table"] == record(tmp_path / "b", "lesion")["table"]
    assert "outside the volume" in refused(
        "lesion", plain, "-o", tmp_path / "c", "--lps", 0, 0, 900
    )
    assert "in air" in refused("lesion", plain, "-o", tmp_path / "c", "--lps", 0, -170, 35)
    assert "two pixels" in refused(
        "lesion", plain, "-o", tmp_path / "c", "--lps", *LIVER, "--diameter", 1
    )
    assert not (tmp_path / "c").exists()


def test_region_figures_follow_the_labels_in_the_patient():
    reference, rng = small_ct(), np.random.default_rng(0)
    fbp = replace(reference, voxels=reference.voxels + rng.normal(7, 20, reference.voxels.shape))
    labels = np.zeros(reference.voxels.shape, np.uint8)
    labels[1:, 28:40, 14:22], labels[0, 30:34, 40:44] = 1, 9
    elsewhere = restored(replace(reference, voxels=labels), (2, 0, 1), (-1, 1, -1))
    rows = region_figures(
        Result(reference, {"fbp": fbp, "gloredi": reference}, {}), [(elsewhere, {1: "liver"})]
    )
    assert [row["region"] for row in rows] == ["liver"] * 3 + ["9"] * 3
    inside, truth = fbp.voxels[labels == 1], reference.voxels[labels == 1]
    expected = [
        inside.size,
        inside.mean(),
        (inside - truth).mean(),
        inside.std(),
        np.sqrt(np.mean((inside - truth) ** 2)),
    ]
    assert [
        rows[1][name] for name in ("voxels", "mean_hu", "bias_hu", "noise_hu", "rmse_hu")
    ] == pytest.approx(expected)
    with pytest.raises(GloReDiError, match="No segment overlaps"):
        region_figures(Result(reference, {"fbp": fbp}, {}), [(Volume(labels, np.eye(4)), {})])


def test_regions_from_the_command_line(cli, refused, tmp_path):
    ct = save(small_ct(), tmp_path / "ct.nrrd")
    labels = save(
        replace(small_ct(), voxels=(small_ct().voxels > 0).astype(np.uint8)), tmp_path / "l.nii.gz"
    )
    cli("run", ct, "-o", tmp_path / "out", "--format", "dicom")
    said = cli("regions", tmp_path / "out", labels, "--csv", tmp_path / "r.csv")[1]
    assert f"{small_ct().voxels[small_ct().voxels > 0].mean():.1f}" in said.splitlines()[1]
    assert len((tmp_path / "r.csv").read_text().splitlines()) == 4
    assert "label map" in refused("regions", tmp_path / "out", ct)
