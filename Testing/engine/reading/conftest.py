import shutil
from types import SimpleNamespace

import pytest

from gloredi.reading import preparation, unfinished
from support.reading import CONDITIONS, save_cases


@pytest.fixture(scope="session")
def prepared_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading")
    cases = save_cases(folder / "cases", 4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(unfinished, "new_secret", lambda: "for the tests")
        preparation.prepare_reading(
            cases, folder / "study", folder / "key.json", CONDITIONS, lesions=0.5, diameter=16
        )
    return folder


@pytest.fixture
def reading(prepared_once, tmp_path):
    """Four patients in three conditions, two of them with a lesion, and no answers yet."""
    shutil.copytree(prepared_once, tmp_path, dirs_exist_ok=True)
    return SimpleNamespace(
        cases=tmp_path / "cases", study=tmp_path / "study", key=tmp_path / "key.json"
    )
