"""Sets up `.venv` beside this file, and runs one thing in it.

python3 dev.py demo     the demo
python3 dev.py test     the tests; further arguments go to pytest
python3 dev.py check    ruff and mypy
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TESTED_TORCH = "torch==2.13.0"
COMMANDS = {
    "demo": [["gloredi", "demo"]],
    "test": [["pytest", "-n", "2", "--dist", "loadfile"]],
    "check": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]],
}


def run(*arguments: str) -> None:
    if status := subprocess.call([str(PYTHON), "-m", *arguments], cwd=ROOT):
        sys.exit(status)


def set_up(extras: str) -> None:
    """Installs again only when pyproject.toml has changed."""
    marker, wanted = ENVIRONMENT / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if marker.exists() and marker.read_bytes() == wanted:
        return
    venv.create(ENVIRONMENT, with_pip=True)
    run("pip", "install", "--quiet", TESTED_TORCH, "--editable", f".{extras}")
    marker.write_bytes(wanted)


def main(name: str = "", *more: str) -> None:
    if name not in COMMANDS:
        sys.exit(__doc__)
    set_up("" if name == "demo" else "[dev]")
    if name == "test":
        os.environ["OMP_NUM_THREADS"] = "1"  # two test processes already use two cores
    for command in COMMANDS[name]:
        run(*command, *more)


if __name__ == "__main__":
    main(*sys.argv[1:])
