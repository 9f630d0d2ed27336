from contextlib import closing

import pytest

from gloredi.training.preparation import prepare
from gloredi.training.slice_cache import SliceCache
from support.phantoms import save_patients


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    return save_patients(tmp_path_factory.mktemp("scans"))


@pytest.fixture(scope="session")
def prepared(scans, tmp_path_factory):
    path = tmp_path_factory.mktemp("prepared") / "slices.npz"
    prepare(scans, path)
    return path


@pytest.fixture
def cache(prepared):
    with closing(SliceCache(prepared)) as opened:
        yield opened
