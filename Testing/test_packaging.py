import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from gloredi.worker.status import REQUIREMENTS

# Stands in for the Slicer build tree, and installs what the module hands to Slicer's macro.
SLICER_CONFIG = """
file(WRITE ${CMAKE_BINARY_DIR}/nothing.cmake "")
foreach(name Slicer_USE_FILE Slicer_EXTENSION_GENERATE_CONFIG Slicer_EXTENSION_CPACK)
  set(${name} ${CMAKE_BINARY_DIR}/nothing.cmake)
endforeach()
macro(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MY "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  foreach(file ${MY_SCRIPTS} ${MY_RESOURCES})
    configure_file(${file} ${CMAKE_BINARY_DIR}/installed/${file} COPYONLY)
  endforeach()
endmacro()
"""
USE_INSTALLED_MODULE = """
import sys, host
app = host.start()
import GloReDiSlicer, gloredi
assert GloReDiSlicer.__file__.startswith(sys.argv[1]) and gloredi.__file__.startswith(sys.argv[1])
from types import SimpleNamespace
GloReDiSlicer.GloReDiSlicer(SimpleNamespace(path=GloReDiSlicer.__file__))
import slicer
slicer.app.startupCompleted.emit()
slicer.util.getModuleLogic = lambda name: module.logic
module = app.openModule()
for model in ("gloredi-dc", "gloredi"):
    module.logic.show(module.logic.process(module.logic.loadSample(), model=model, size=64))
app.closeModule(module)
assert "torch" not in sys.modules
print("works")
"""


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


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


def test_what_cmake_installs_is_enough_to_run(root, tmp_path):
    if not shutil.which("cmake"):
        pytest.skip("cmake is not installed")
    (tmp_path / "SlicerConfig.cmake").write_text(SLICER_CONFIG)
    run("cmake", "-S", root, "-B", tmp_path / "build", f"-DSlicer_DIR={tmp_path}")
    installed = tmp_path / "build" / "installed"
    assert [path.name for path in installed.glob("*.py")] == ["GloReDiSlicer.py"]
    assert (installed / "Resources" / "Icons" / "GloReDiSlicer.png").is_file()
    paths = {"PYTHONPATH": os.pathsep.join([str(installed), str(root / "Testing")])}
    assert "works" in run(
        sys.executable, "-c", USE_INSTALLED_MODULE, installed, cwd=tmp_path, env=os.environ | paths
    )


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
    declared = re.findall(
        r'"(.*)"', (root / "pyproject.toml").read_text().split("dependencies = [")[1].split("]")[0]
    )
    assert [one for one in declared if not one.startswith("tqdm")] == list(REQUIREMENTS.values())
