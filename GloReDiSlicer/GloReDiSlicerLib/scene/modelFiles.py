"""Model files in a scene that may be shared. A folder can name a person, so none is stored.

The scene gets a token in the folder's place, and the application's settings know which folder that
is. On another computer the file is looked for beside the scene.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import slicer

from gloredi.methods.catalogue import names_file
from GloReDiSlicerLib import desktop

_LONGEST_HEADER = 2**24


def _withoutFolder(model: str) -> str:
    path = Path(model)
    if not path.is_absolute():
        return model
    token = hashlib.sha256(bytes(path.parent)).hexdigest()[:16]
    desktop.setUserSetting(f"ModelFolders/{token}", str(path.parent))
    return f"{token}/{path.name}"


def _withFolder(stored: str) -> str:
    path = Path(stored)
    if path.is_absolute() or not names_file(stored):
        return stored
    known = desktop.userSetting(f"ModelFolders/{path.parent.name}") if path.parent.name else ""
    sceneFolder = Path(slicer.mrmlScene.GetURL() or ".").parent
    places = [Path(folder, path.name) for folder in (known, sceneFolder) if Path(folder).name]
    return str(next((place for place in places if place.is_file()), stored))


def _eachModel(name: str, value: Any, change: Any) -> Any:
    if name == "also":
        return [change(model) for model in value]
    return change(value) if name == "model" else value


def forScene(name: str, value: Any) -> Any:
    """The value of the option `name`, as a scene stores it."""
    return _eachModel(name, value, _withoutFolder)


def fromScene(name: str, value: Any) -> Any:
    """The reverse. A model file that cannot be found stays a relative path."""
    return _eachModel(name, value, _withFolder)


def isMissing(model: str) -> bool:
    return names_file(model) and not (Path(model).is_absolute() and Path(model).is_file())


def checksumOf(model: str) -> int | None:
    """What a model file now says of its weights, as a report does. None for anything else."""
    if not Path(model).is_absolute():
        return None
    try:
        with Path(model).open("rb") as file:
            length = min(int.from_bytes(file.read(8), "little"), _LONGEST_HEADER)
            return json.loads(json.loads(file.read(length))["__metadata__"]["gloredi"])["checksum"]
    except (OSError, ValueError, KeyError, TypeError):
        return None  # the worker says what is wrong with it
