import json
import re
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch

from gloredi import GloReDiError, Settings, process
from gloredi.ct.fbp import fbp
from gloredi.ct.projector import Projector
from gloredi.methods import catalogue
from support.phantoms import save, small_ct


def run(method, slices=1, **settings):
    return process(small_ct(slices, 32), Settings(views=12, model=method, **settings))


@pytest.fixture
def offer(tmp_path, monkeypatch):
    """Puts a package's module and metadata on the path, as pip would."""

    def make(package, points, code=""):
        about = tmp_path / f"{package}-2.1.dist-info"
        about.mkdir()
        (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 2.1\n")
        (about / "entry_points.txt").write_text(f"[gloredi.methods]\n{points}\n")
        (tmp_path / f"{package}.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)

    return make


def test_the_example_of_the_docs_installs_and_beats_fbp(root, cli, tmp_path, monkeypatch):
    page = (root / "docs" / "own-methods.md").read_text(encoding="utf-8")
    example, usage, project, _ = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    assert len(example.splitlines()) <= 10
    (source := tmp_path / "source").mkdir()
    (source / "descent.py").write_text(example)
    (source / "pyproject.toml").write_text(project)
    offline = ["--no-index", "--no-build-isolation", "--no-deps", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "site"]
    subprocess.run([*install, source], check=True, capture_output=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.chdir(tmp_path)
    save(small_ct(1), tmp_path / "ct.nrrd")

    assert cli("run", "ct.nrrd", "-o", "out", "--views", 18, "--model", "descent")[0] == 0
    text = (tmp_path / "out" / "report.json").read_text()
    report = json.loads(text)
    psnr = {key: figures["wide"]["psnr_db"] for key, figures in report["metrics"].items()}
    assert psnr["gloredi"] > psnr["fbp"] + 3
    assert report["model"]["architecture"] == "descent (my-methods 1.0)"
    assert "descent:descent" not in text
    assert str(tmp_path) not in text
    exec(usage, names := {})
    assert "descent" in names["result"].images


def test_listing_imports_nothing_and_no_package_takes_over_our_names(offer):
    points = "mine = listed:f\ntv = listed:f\nddnet = listed:f\na/b.safetensors = listed:f"
    offer("listed", points, "raise RuntimeError")
    assert [name for name, one in catalogue.methods().items() if one.packages] == ["mine"]
    assert "listed" not in sys.modules
    assert not catalogue.names_file("known-only-to-the-worker")
    assert catalogue.names_file("mine.safetensors")


def test_an_installed_method_serves_a_batch_and_the_studies(offer, cli, tmp_path):
    offer("everywhere", "mine = everywhere:f", "def f(scan): return scan.fbp.clamp(min=0)")
    ct = save(small_ct(1, 32), tmp_path / "scans" / "ct.nrrd")
    for command, given in (("batch", ct.parent), ("sweep", ct), ("evaluate", ct.parent)):
        output = ["-o", tmp_path / command] * (command != "evaluate")
        status, printed, _ = cli(command, given, *output, "--views", 12, "--model", "mine")
        assert status == 0
        assert "mine" in printed or "mine" in (tmp_path / command / "summary.csv").read_text()


def test_an_installed_class_is_made_once(offer):
    code = (
        "made = []\nclass M:\n def __init__(s): made.append(1)\n def __call__(s, x): return x.fbp"
    )
    offer("classy", "mine = classy:M", code)
    for _ in range(2):
        result = run("mine")
    assert np.array_equal(result.gloredi.voxels, result.fbp.voxels)
    assert sys.modules["classy"].made == [1]


@pytest.mark.parametrize(
    ("package", "target", "code", "cause"),
    [
        ("broken", "broken:f", "\nimport absent_library", "line 2 of broken.py: ModuleNotFound"),
        ("empty", "empty:f", "", "does not load: AttributeError"),
        ("whole", "whole", "", "is a module"),
    ],
)
def test_a_package_that_cannot_serve_is_named(offer, package, target, code, cause):
    offer(package, f"mine = {target}", code)
    with pytest.raises(GloReDiError, match=f"mine of {package} 2.1.*{cause}"):
        run("mine")


def test_a_name_that_two_packages_offer_is_refused(offer):
    for package in ("first", "second"):
        offer(package, f"mine = {package}:f")
    with pytest.raises(GloReDiError, match="each offer"):
        run("mine")


@pytest.mark.parametrize("name", ["trap", "trap:f", "trap.f", "trap.py", "trap.py:f"])
def test_code_is_never_imported_by_its_path(offer, tmp_path, monkeypatch, name):
    offer("trap", "", "def f(scan): return scan.fbp")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GloReDiError, match="model"):
        run(name)
    assert "trap" not in sys.modules


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (lambda scan: scan.fbp @ scan.sinograms, r"line \d+ of test_own_methods.py: RuntimeError"),
        (lambda scan: sys.exit(0), "SystemExit"),
        (lambda: 0, "TypeError"),
        (lambda scan: None, "nothing"),
        (lambda scan: (scan.fbp, 1), "tuple"),
        (lambda scan: scan.fbp.long(), "int64"),
        (lambda scan: scan.fbp.numpy() + 0j, "complex"),
        (lambda scan: scan.fbp[0], r"shape \(32, 32\).*\(1, 32, 32\)"),
        (lambda scan: scan.fbp[:, 1:, 1:], r"shape \(1, 31, 31\)"),
        (lambda scan: scan.fbp.log(), "NaN"),
        (lambda scan: 1000 * scan.fbp - 1000, "HU"),
        (torch.nn.Identity, "class"),
    ],
)
def test_a_faulty_method_is_told_its_fault(method, cause):
    with pytest.raises(GloReDiError, match=cause):
        run(method)


def test_a_method_that_writes_into_its_scan_harms_no_other():
    def vandal(scan):
        for tensor in (scan.fbp, scan.sinograms, scan.variance, scan.projector.ray_weights):
            tensor.zero_()
        return scan.fbp

    clean, beside = run("fbp", also=["tv"]), run(vandal, also=["tv"])
    for key in ("fbp", "tv"):
        assert np.array_equal(clean.images[key].voxels, beside.images[key].voxels)


def test_a_staggered_scan_tells_each_slice_its_true_angles():
    def from_the_geometry(scan):
        image = fbp(Projector(scan.geometry), scan.sinograms)
        return image.double().flip(1).numpy()[:, ::-1]

    result = run(from_the_geometry, slices=4, stagger=True)
    assert np.abs(result.gloredi.voxels - result.fbp.voxels).max() <= 1


def test_calls_come_on_the_callers_thread_unless_the_method_allows_more(monkeypatch):
    threads = set()

    def method(scan):
        threads.add(threading.current_thread())
        return scan.fbp

    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    run(method, slices=4, device="cpu")
    assert threads == {threading.current_thread()}
    method.thread_safe = True
    run(method, slices=4, device="cpu")
    assert len(threads) > 1


def test_a_foreign_networks_file_is_pointed_to_the_docs(tmp_path):
    torch.save(torch.nn.Linear(1, 1).state_dict(), tmp_path / "theirs.pt")
    with pytest.raises(GloReDiError, match="function on a scan"):
        run(str(tmp_path / "theirs.pt"))


def test_the_checksum_follows_a_modules_weights():
    class Scaled(torch.nn.Linear):
        def forward(self, scan):
            return scan.fbp * self.weight

    network = Scaled(1, 1)
    before = run(network).report["model"]
    assert run(network).report["model"] == before
    torch.nn.init.constant_(network.weight, 2)
    assert run(network).report["model"]["checksum"] != before["checksum"]
