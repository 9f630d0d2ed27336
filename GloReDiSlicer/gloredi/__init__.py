"""Sparse-view CT simulation and reconstruction. For research, not for diagnosis.

The public names are imported on use, so that Slicer can load the light modules without torch.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if sys.version_info < (3, 12):  # noqa: UP036  (Slicer and its worker get no such check from pip)
    raise ImportError(f"GloReDi needs Python 3.12 or later, and {sys.executable} is older.")

if TYPE_CHECKING:
    from gloredi.errors import GloReDiError
    from gloredi.io.results import read_result, write_result
    from gloredi.io.volumes import read_volume
    from gloredi.pipeline import process
    from gloredi.pipeline.scoring import score
    from gloredi.pipeline.sinograms import reconstruct
    from gloredi.pipeline.sinograms.export import sinogram_files
    from gloredi.settings import Settings
    from gloredi.studies.running import run_study
    from gloredi.volume import Volume

__version__ = "0.4.0"
__all__ = [
    "GloReDiError",
    "Settings",
    "Volume",
    "process",
    "read_result",
    "read_volume",
    "reconstruct",
    "run_study",
    "score",
    "sinogram_files",
    "write_result",
]

_HOMES = {
    "GloReDiError": "errors",
    "Settings": "settings",
    "Volume": "volume",
    "process": "pipeline",
    "read_result": "io.results",
    "read_volume": "io.volumes",
    "reconstruct": "pipeline.sinograms",
    "score": "pipeline.scoring",
    "sinogram_files": "pipeline.sinograms.export",
    "run_study": "studies.running",
    "write_result": "io.results",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gloredi' has no attribute {name!r}")
    return getattr(import_module(f"gloredi.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
