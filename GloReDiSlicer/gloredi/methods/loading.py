"""From a name, a model file or a callable to a method that is ready on a device."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from gloredi.methods.catalogue import find, model_path
from gloredi.methods.model import Model, load_model
from gloredi.methods.own import checksum_of, guarded, installed_method
from gloredi.methods.protocol import Method
from gloredi.options import short_name
from gloredi.settings import Settings


@dataclass(frozen=True)
class LoadedMethod:
    method: Method
    architecture: str
    checksum: int | None = None


def load_method(name: Any, settings: Settings, device: torch.device) -> LoadedMethod:
    """Refuses a model that was not trained for these settings."""
    if callable(name):
        title = short_name(name)
        return LoadedMethod(guarded(name, title), f"{title} (passed in Python)", checksum_of(name))
    entry = find(name)
    if entry is not None and entry.packages:
        own = installed_method(entry)
        return LoadedMethod(guarded(own, name), f"{name} ({entry.packages[0]})", checksum_of(own))
    if entry is not None and entry.trainable is None:
        return LoadedMethod(entry.make(**{k: getattr(settings, k) for k in entry.settings}), name)
    path = model_path(name)
    status = path.stat()
    model = _placed_model(path.absolute(), (status.st_mtime_ns, status.st_size), device)
    model.check(settings)
    return LoadedMethod(model.network, model.architecture, model.checksum)


@lru_cache(maxsize=8)
def _placed_model(path: Path, stamp: object, device: torch.device) -> Model:
    """Loaded once, and again when the file's `stamp` changes."""
    model = load_model(str(path))
    model.network.prepare_for_use(device)
    return model
