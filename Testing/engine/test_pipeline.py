import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gloredi.ct import simulator
from gloredi.errors import Cancelled, GloReDiError
from gloredi.pipeline import engine, process
from gloredi.runtime import chunks, device
from gloredi.settings import FILTERS, Settings
from gloredi.volume import Volume
from support.phantoms import ORIENTATIONS, disc, restored, small_ct


def run(volume, **options):
    return process(volume, Settings.of(**options))


def gap(a, b):
    return np.abs(a.voxels.astype(int) - b.voxels).max()


def gain_db(result):
    return result.metrics["gloredi"]["wide"]["psnr_db"] - result.metrics["fbp"]["wide"]["psnr_db"]


@pytest.mark.parametrize("pixel_mm", [0.5, 1])
@pytest.mark.parametrize("views", [18, 72, 720])
def test_water_is_zero_hu(views, pixel_mm):
    water = Volume(1000 * disc(96, 36)[None] - 1000, np.diag([pixel_mm, pixel_mm, 1, 1]))
    result = run(water, views=views)
    for image in (result.fbp, result.gloredi):
        assert abs(image.voxels[0][disc(96, 28) == 1].mean()) < 3


@settings(max_examples=12)
@given(st.sampled_from(ORIENTATIONS))
def test_any_storage_order_gives_the_same_result_in_the_patient(orientation):
    volume = small_ct()
    plain, other = run(volume, views=18), run(restored(volume, *orientation), views=18)
    for name in ("fbp", "gloredi"):
        expected = restored(getattr(plain, name), *orientation)
        assert gap(getattr(other, name), expected) == 0
        assert np.allclose(getattr(other, name).affine, expected.affine)


@settings(max_examples=15)
@given(
    st.tuples(st.integers(1, 2), st.integers(9, 70), st.integers(9, 70)),
    st.tuples(st.floats(0.6, 1.2), st.floats(0.6, 1.2)),
    st.sampled_from(["parallel", "fan", "paper"]),
    st.sampled_from([np.int16, np.int32, np.float32, np.float64, ">i2"]),
)
def test_any_shape_spacing_and_type_comes_back_on_its_grid(shape, spacing, geometry, dtype):
    crop = small_ct(2, 256).voxels[: shape[0], 110 : 110 + shape[1], 70 : 70 + shape[2]]
    volume = Volume(crop.astype(dtype), np.diag([*spacing, 2, 1]))
    result = run(volume, geometry=geometry, views=36)
    assert result.gloredi.voxels.shape == shape
    assert np.allclose(result.gloredi.affine, volume.affine)
    assert np.array_equal(result.reference.voxels, crop)
    assert gain_db(result) > 0


def test_rectangular_pixels_are_scanned_in_real_millimetres():
    rows, columns = np.indices((100, 150))
    radius_mm = np.hypot((rows - 49.5) * 3, (columns - 74.5) * 2)
    water = Volume(np.where(radius_mm < 130, 0, -1000)[None], np.diag([2.0, 3, 1, 1]))
    square = Volume(1000 * disc(150, 65)[None] - 1000, np.diag([2.0, 2, 1, 1]))
    noise = []
    for volume, inside in ((water, radius_mm < 60), (square, disc(150, 30) == 1)):
        noisy, clean = (
            run(volume, photons=photons, model="tv", views=36).fbp for photons in (1e4, None)
        )
        smooth = (noisy.voxels - clean.voxels)[0][inside]
        noise.append(smooth.std())
        assert abs(clean.voxels[0][inside].mean()) < 5
    assert 0.6 < noise[0] / noise[1] <= 1  # averaging into taller pixels takes some away


def test_scanner_padding_is_air():
    volume = small_ct(1)
    results = [
        run(replace(volume, voxels=np.where(volume.voxels <= -1000, fill, volume.voxels)))
        for fill in (-1000, -2048, -3024)
    ]
    assert (
        gap(results[0].gloredi, results[1].gloredi)
        == gap(results[0].gloredi, results[2].gloredi)
        == 0
    )
    assert results[0].metrics == results[2].metrics


def test_metal_is_not_clipped():
    volume = small_ct(1, 128)
    metal = disc(128, 3, -20, 10) == 1
    volume.voxels[0][metal] = 10_000
    result = run(volume)
    assert result.gloredi.voxels[0][metal].mean() > 8000
    assert gain_db(result) > 3


def test_neither_chunks_nor_a_slice_range_change_a_slice(monkeypatch):
    volume = small_ct(5)
    whole = run(volume, photons=1e4)
    part = run(volume, photons=1e4, slices=(3, 3))
    assert part.report["per_slice"]["slice"] == [3]
    assert np.abs(part.fbp.voxels - whole.fbp.voxels[3]).max() <= 1
    monkeypatch.setattr(chunks, "_LARGEST_CPU_CHUNK_PIXELS", 1)
    assert gap(run(volume, photons=1e4).gloredi, whole.gloredi) <= 4
    assert gap(run(volume, photons=1e4, seed=1).fbp, whole.fbp) > 20


def test_any_number_of_methods_share_one_scan():
    def halved(scan):
        return scan.fbp / 2

    volume = small_ct(2)
    result = run(volume, photons=1e4, also=["tv", "gloredi", halved])
    assert list(result.images) == ["fbp", "gloredi", "tv", "gloredi-2", "halved"]
    assert list(result.metrics) == list(result.report["methods"]) == list(result.images)
    assert gap(result.images["tv"], run(volume, photons=1e4, model="tv").gloredi) == 0
    assert np.abs(2 * result.images["halved"].voxels + 1000 - result.fbp.voxels).max() <= 2
    assert result.report["settings"]["also"] == ("tv", "gloredi", "halved")


def test_softer_kernels_lower_the_noise_and_leave_the_student_alone():
    water = Volume(1000 * disc(96, 40)[None] - 1000, np.diag([3.0, 3, 1, 1]))
    results = [run(water, views=180, photons=1e4, filter=name) for name in FILTERS]
    inside = [result.fbp.voxels[0][disc(96, 30) == 1] for result in results]
    assert inside[0].std() > 1.15 * inside[1].std() > 1.8 * inside[2].std()
    assert [one.mean() for one in inside] == pytest.approx([0, 0, 0], abs=4)
    assert gap(results[0].gloredi, results[2].gloredi) == 0


def test_progress_can_cancel(monkeypatch):
    monkeypatch.setattr(chunks, "_LARGEST_CPU_CHUNK_PIXELS", 1)
    seen = []

    def progress(done, total, label):
        seen.append((done, total))
        if done == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        process(small_ct(5), Settings(), progress)
    assert list(dict.fromkeys(seen)) == [(0, 5), (1, 5), (2, 5)]


def test_size_resamples_by_area():
    volume = small_ct(1, 128)
    result = run(volume, size=64)
    assert (
        np.abs(result.reference.voxels - volume.voxels.reshape(1, 64, 2, 64, 2).mean((2, 4))).max()
        <= 0.5
    )
    assert result.fbp.spacing_mm == pytest.approx([5, 440 / 64, 440 / 64])


def test_a_missing_tomopy_is_named_or_replaced(monkeypatch):
    monkeypatch.setattr(simulator, "tomopy_problem", simulator.tomopy_problem.__wrapped__)
    for name in [name for name in sys.modules if name.split(".")[0] == "tomopy"]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "tomopy", None)
    assert run(small_ct(1)).report["simulator"] == "builtin"
    with pytest.raises(GloReDiError, match="TomoPy is not installed"):
        run(small_ct(1), simulator="tomopy")


def test_tomopy_is_used_where_it_is_installed():
    pytest.importorskip("tomopy")
    result, builtin = run(small_ct(2, 128)), run(small_ct(2, 128), simulator="builtin")
    assert (result.report["simulator"], builtin.report["simulator"]) == ("tomopy", "builtin")
    assert gap(result.fbp, builtin.fbp) <= 1
    assert run(small_ct(1), geometry="fan").report["simulator"] == "builtin"


def test_a_gpu_whose_kernels_fail_is_passed_over(monkeypatch):
    def fail(*_):
        raise RuntimeError("no kernel image is available\nfor this card")

    with monkeypatch.context() as patch:
        patch.setattr(device, "cuda_problem", device.cuda_problem.__wrapped__)
        patch.setattr(torch.cuda, "is_available", lambda: True)
        patch.setattr(device, "_own_gpu", lambda: torch.device("cpu"))
        patch.setattr(torch.nn.functional, "conv2d", fail)
        assert (
            device.choose_device("auto").description
            == "CPU (a test on the GPU failed: no kernel image is available)"
        )
        with pytest.raises(GloReDiError, match="no kernel image"):
            device.choose_device("cuda")


@pytest.mark.parametrize("fitting", [2, 0])
def test_running_out_of_memory_shrinks_the_chunks_and_then_takes_the_cpu(monkeypatch, fitting):
    volume = small_ct(5)
    expected, images = run(volume), engine.Engine._reconstruct

    def scarce(self, source, part, gaps):
        if part.stop - part.start > fitting and "ran out" not in self.device.description:
            raise torch.cuda.OutOfMemoryError
        return images(self, source, part, gaps)

    monkeypatch.setattr(engine.Engine, "_reconstruct", scarce)
    result = run(volume)
    assert gap(result.gloredi, expected.gloredi) <= 4
    assert ("ran out of memory" in result.report["device"]) == (fitting == 0)


@pytest.mark.cuda
@pytest.mark.parametrize("geometry", ["parallel", "fan"])
@pytest.mark.parametrize(
    ("model", "views"), [("gloredi-dc", 72), ("gloredi-dc", 360), ("gloredi", 72), ("tv", 72)]
)
def test_cuda_gives_the_result_of_the_cpu(model, views, geometry):
    cpu, cuda = (
        run(small_ct(3, 256), device=name, model=model, views=views, geometry=geometry)
        for name in ("cpu", "cuda")
    )
    assert cuda.report["device"].startswith("CUDA")
    assert gap(cpu.fbp, cuda.fbp) <= 2
    assert gain_db(cuda) == pytest.approx(gain_db(cpu), abs=0.05)


@pytest.mark.cuda
def test_cuda_recovers_within_two_gigabytes():
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(min(1.0, 1.5 * 2**30 / torch.cuda.mem_get_info()[1]))
    try:
        result = run(small_ct(64, 512), device="cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert gain_db(result) > 10
