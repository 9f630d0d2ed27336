"""Sets up virtual environments beside this file, and runs one thing in them.

python3 dev.py demo     the demo
python3 dev.py test     the tests; further arguments go to pytest
python3 dev.py check    ruff and mypy
python3 dev.py install  only sets up `.venv`, or with --slicer `.venv-slicer`

These use the Python that runs this file, in `.venv`, but the tests that need Slicer use Slicer's
version of Python, in `.venv-slicer`. `--torch VERSION`, right after any of these, runs all of
it on Slicer's version of Python with that torch, in an environment of its own.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

if sys.version_info < (3, 12):  # noqa: UP036  (before an environment is replaced for nothing)
    sys.exit(f"GloReDi needs Python 3.12 or later, and {sys.executable} is older.")

ROOT = Path(__file__).resolve().parent
TESTING = ROOT / "Testing"
SLICER_TESTS = [TESTING / "module", TESTING / "slicer_python"]
SLICER_PYTHON = "3.12"
OWN_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
NO_TESTS = 5  # pytest's exit status
COMMANDS = {
    "demo": [["gloredi", "demo"]],
    "check": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]],
    "install": [],
}


def interpreter(version: str, *command: str) -> str | None:
    """The program behind a command, if that works and is this version of Python."""
    question = "import sys; print('%d.%d' % sys.version_info[:2], sys.executable)"
    variables = os.environ | {"PYENV_VERSION": version}  # pyenv hides all but the chosen version
    try:
        answer = subprocess.run([*command, "-c", question], capture_output=True, env=variables)
    except OSError:
        return None
    found, _, program = os.fsdecode(answer.stdout).strip().partition(" ")
    return program if found == version else None


def find_python(version: str) -> str:
    if version == OWN_PYTHON:
        return sys.executable
    found = interpreter(version, f"python{version}") or interpreter(version, "py", f"-{version}")
    return found or sys.exit(
        f"The tests that need Slicer, and --torch, run on Python {version}, which was not found. "
        f"Install it so that `python{version}`, `py -{version}` or pyenv has it. "
        "`python3 dev.py test Testing/engine` runs without it."
    )


class Environment(NamedTuple):
    folder: Path
    version: str
    torch: str = "torch"

    @property
    def python(self) -> str:
        return str(self.folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))

    def run(self, *arguments: str) -> int:
        return subprocess.call([self.python, "-m", *arguments], cwd=ROOT)

    def set_up(self, extras: str) -> None:
        """Starts afresh for another Python, and installs again when pyproject.toml has changed."""
        if not interpreter(self.version, self.python):
            require(
                subprocess.call([find_python(self.version), "-m", "venv", "--clear", self.folder])
            )
        marker, wanted = self.folder / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
        if marker.exists() and marker.read_bytes() == wanted:
            return
        print(f"Installing into {self.folder.name}, with Python {self.version}", flush=True)
        options = ["--quiet", "--no-compile", "--upgrade", "--upgrade-strategy=eager"]
        require(self.run("pip", "install", *options, self.torch, "--editable", f".{extras}"))
        marker.write_bytes(wanted)


def require(status: int) -> None:
    if status:
        sys.exit(status)


def divide(arguments: tuple[str, ...]) -> tuple[list[str], list[str], list[str]]:
    """Pytest's arguments as its options, the tests that need no Slicer, and those that do."""
    options: list[str] = []
    plain: list[str] = []
    hosted: list[str] = []
    for argument in arguments:
        path = Path(os.path.abspath(ROOT / argument.partition("::")[0]))
        if options[-1:] in (["--ignore"], ["--ignore-glob"], ["--deselect"]):
            options.append(argument)
        elif path == TESTING:
            plain.append(argument)
            hosted += map(str, SLICER_TESTS)
        elif path.is_relative_to(TESTING):
            (hosted if any(map(path.is_relative_to, SLICER_TESTS)) else plain).append(argument)
        else:
            options.append(argument)
    return (options, plain, hosted) if plain or hosted else divide((str(TESTING), *arguments))


def test(usual: Environment, slicer: Environment, arguments: tuple[str, ...]) -> int:
    """Runs both parts even if one fails. A choice of tests may leave one empty, but not both."""
    options, plain, hosted = divide(arguments)
    os.environ["OMP_NUM_THREADS"] = "1"  # two test processes already use two cores
    os.environ["OMP_WAIT_POLICY"] = "passive"  # for the tests that ask for more threads
    others = [f"--ignore={folder}" for folder in SLICER_TESTS]
    statuses = []
    for environment, tests, ignored in ((slicer, hosted, []), (usual, plain, others)):
        if tests:
            environment.set_up("[dev]")
            command = ["pytest", "-n", "2", "--dist", "loadfile", *ignored, *tests, *options]
            statuses.append(environment.run(*command))
    if arguments:
        statuses = [status for status in statuses if status != NO_TESTS] or statuses
    return next(filter(None, statuses), 0)


def main(name: str = "", *more: str) -> None:
    if name not in ("test", *COMMANDS) or more == ("--torch",):
        sys.exit(__doc__)
    # Pip is spared compiling all of torch, so Python must keep the part that it compiles on use.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    usual = slicer = Environment(ROOT / ".venv", OWN_PYTHON)
    if more[:1] == ("--torch",):
        torch, more = more[1], more[2:]
        usual = slicer = Environment(
            ROOT / f".venv-torch-{torch}", SLICER_PYTHON, f"torch=={torch}"
        )
    elif OWN_PYTHON != SLICER_PYTHON:
        slicer = Environment(ROOT / ".venv-slicer", SLICER_PYTHON)
    if name == "test":
        sys.exit(test(usual, slicer, more))
    if (name, more) == ("install", ("--slicer",)):
        usual = slicer
    usual.set_up("" if name == "demo" else "[dev]")
    for command in COMMANDS[name]:
        require(usual.run(*command, *more))


if __name__ == "__main__":
    main(*sys.argv[1:])
