import json
import os
import re
import shutil
import sys
import tomllib

import pytest

from gloredi.worker.status import REQUIREMENTS
from support.processes import run


def test_the_three_descriptions_of_the_extension_agree(root):
    cmake = dict(
        re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', (root / "CMakeLists.txt").read_text())
    )
    s4ext = dict(line.split(" ", 1) for line in (root / "GloReDi.s4ext").read_text().splitlines())
    catalog = json.loads((root / "GloReDi.json").read_text())
    assert {name.lower(): value for name, value in cmake.items()}.items() <= s4ext.items()
    assert [catalog[name] for name in ("category", "scm_type", "scm_url", "scm_revision")] == [
        s4ext[name] for name in ("category", "scm", "scmurl", "scmrevision")
    ]
    assert catalog["build_dependencies"] == s4ext["depends"].split()
    assert all((root / cmake[name]).is_file() for name in ("ICONURL", "SCREENSHOTURLS"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_package(root, tmp_path, source):
    if not (root / ".git").exists():
        pytest.skip("this is not a git checkout")
    requirement = f"git+{root.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, root)
        (requirement,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site,
        requirement,
    )
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in run(
        sys.executable, "-c", "import gloredi; print(gloredi.__file__)", **elsewhere
    )
    assert "gloredi-dc" in run(shutil.which("gloredi", path=site / "bin"), "demo", **elsewhere)
    assert (site / "gloredi" / "weights" / "gloredi.safetensors").is_file()


def test_slicer_installs_what_pip_would(root):
    declared = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
    assert [one for one in declared if not one.startswith("tqdm")] == list(REQUIREMENTS.values())
