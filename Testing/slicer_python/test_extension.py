"""The extension as Slicer's Python meets it."""

import os
import pkgutil
import shutil
import sys
from importlib import import_module

import pytest

import gloredi
from support.processes import run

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


def test_all_of_the_engine_loads():
    """Its other tests run on a later Python, which does not evaluate annotations."""
    for module in pkgutil.walk_packages(gloredi.__path__, "gloredi."):
        import_module(module.name)
