import os
from pathlib import Path

import hypothesis
import pytest

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def data():
    """Real CT and TomoPy's output, which are not part of the repository."""
    folder = Path(os.environ.get("GLOREDI_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no test data in {folder}; set GLOREDI_DATA")
    return folder


@pytest.fixture
def cli(capfd):
    """Runs a command in this process. Returns its status, output and errors."""
    from gloredi.cli.main import main

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    return run


@pytest.fixture
def refused(cli):
    """Runs a command that must be refused, and returns the message."""

    def run(*arguments):
        status, _, errors = cli(*arguments)
        assert status == 2
        assert errors.startswith("gloredi: ")
        assert "Traceback" not in errors
        return errors

    return run


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        from gloredi.runtime.device import cuda_problem

        if problem := cuda_problem():
            pytest.skip(problem)
