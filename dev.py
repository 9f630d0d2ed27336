"""Sets up `.venv` beside this file, and runs one thing in it.

python3 dev.py demo     the demo
python3 dev.py test     the tests; further arguments go to pytest
python3 dev.py check    ruff and mypy

`--torch VERSION`, right after any of these, uses that torch in an environment of its own.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"
USUAL_TORCH = "2.13.0"
COMMANDS = {
    "demo": [["gloredi", "demo"]],
    "test": [["pytest", "-n", "2", "--dist", "loadfile"]],
    "check": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]],
}


def run(environment: Path, *arguments: str) -> None:
    if status := subprocess.call([str(environment / PYTHON), "-m", *arguments], cwd=ROOT):
        sys.exit(status)


def set_up(environment: Path, torch: str, extras: str) -> None:
    """Installs again only when pyproject.toml has changed."""
    marker, wanted = environment / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if marker.exists() and marker.read_bytes() == wanted:
        return
    if Path(sys.prefix) != environment:  # a running Python cannot be replaced
        venv.create(environment, with_pip=True)
    run(environment, "pip", "install", "--quiet", f"torch=={torch}", "--editable", f".{extras}")
    marker.write_bytes(wanted)


def main(name: str = "", *more: str) -> None:
    environment, torch = ROOT / ".venv", USUAL_TORCH
    if name not in COMMANDS or more == ("--torch",):
        sys.exit(__doc__)
    if more[:1] == ("--torch",):
        torch, more = more[1], more[2:]
        environment /= f"torch-{torch}"
    set_up(environment, torch, "" if name == "demo" else "[dev]")
    if name == "test":
        os.environ["OMP_NUM_THREADS"] = "1"  # two test processes already use two cores
        os.environ["OMP_WAIT_POLICY"] = "passive"  # for the tests that ask for more threads
    for command in COMMANDS[name]:
        run(environment, *command, *more)


if __name__ == "__main__":
    main(*sys.argv[1:])
