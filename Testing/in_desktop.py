"""Runs the module's tests inside a desktop Slicer.

    python Testing/in_desktop.py PATH/TO/Slicer [--module FOLDER] [pytest's arguments]

Start it with a Python that has the engine's requirements, since that becomes the worker's. FOLDER
holds the GloReDiSlicer.py of an installed extension; the default is this checkout's. Slicer runs
with temporary settings, and neither they nor its own packages are changed.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PLAN = "GLOREDI_DESKTOP_TESTS"


def outside():
    testing = Path(__file__).resolve().parent
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("slicer")
    parser.add_argument("--module", type=Path, default=testing.parent / "GloReDiSlicer")
    own, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        plan = {"python": sys.executable, "testing": str(testing), "scratch": scratch}
        plan |= {"folder": os.getcwd(), "arguments": others}
        command = [own.slicer, "--no-splash", "--disable-settings", "--ignore-slicerrc"]
        command += ["--additional-module-paths", str(own.module.resolve())]
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(
            [*command, "--python-script", str(testing / "in_desktop.py")],
            env=environment | {PLAN: json.dumps(plan)},
        )
    return done.returncode


def inside(plan):
    import slicer

    if missing := [name for name in ("pytest", "hypothesis") if not importlib.util.find_spec(name)]:
        slicer.util.pip_install(["--target", plan["scratch"], *missing])
        sys.path.append(plan["scratch"])
    import pytest

    slicer.app.userSettings().setValue("GloReDi/WorkerPython", plan["python"])
    slicer.util.mainWindow().resize(1366, 740)
    os.chdir(plan["folder"])
    sys.path.insert(0, plan["testing"])
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # Slicer's own go to its console
    named = any(Path(one.partition("::")[0]).exists() for one in plan["arguments"])
    tests = [] if named else [str(Path(plan["testing"], "module"))]
    # The checkout must not take the place of an installed module.
    options = ["-o", "pythonpath=", "-o", "faulthandler_timeout=0", "-p", "no:cacheprovider"]
    options += ["-W", "ignore::DeprecationWarning"]  # of the libraries that Slicer ships
    return int(pytest.main([*options, *plan["arguments"], *tests]))


if __name__ == "__main__":
    if PLAN not in os.environ:
        sys.exit(outside())
    import slicer

    status = 1
    try:
        status = inside(json.loads(os.environ[PLAN]))
    finally:
        slicer.util.exit(status)
