"""Every method by name. Reading it needs no torch: an entry only says where its code is."""

import os
import re
from dataclasses import dataclass
from functools import reduce
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.runtime.files import user_path

WEIGHTS = Path(__file__).parents[1] / "weights"
ENTRY_POINTS = "gloredi.methods"
"""The group under which an installed package offers its own methods."""
OWN_NETWORK = (
    "To run a network or code of your own, wrap it in a function on a scan: see own-methods.md in "
    "GloReDi's docs."
)
_PLAIN_NAME = re.compile(r"\w[\w+-]*")


@dataclass(frozen=True)
class Trainable:
    """What a new model of an architecture is trained for, unless its recipe says otherwise."""

    views: tuple[int, int] = (18, 144)
    sizes: tuple[int, ...] = (256,)
    is_shipped: bool = False


@dataclass(frozen=True)
class Entry:
    name: str
    summary: str
    factory: str
    """`module:name` of what makes the method. A network gets the options in its model file."""
    settings: tuple[str, ...] = ()
    """The fields of `Settings` that the factory gets as keywords."""
    trainable: Trainable | None = None
    packages: tuple[str, ...] = ()
    """For a user's own method, each installed package that offers one of this name."""

    def load(self) -> Any:
        module, _, name = self.factory.partition(":")
        return reduce(getattr, filter(None, name.split(".")), import_module(module))

    def make(self, *arguments: Any, **options: Any) -> Any:
        return self.load()(*arguments, **options)


_ENTRIES = (
    Entry(
        "fbp",
        "filtered back-projection",
        "gloredi.methods.filtered_back_projection:FilteredBackProjection",
        settings=("filter",),
    ),
    Entry(
        "gloredi-dc",
        "the best student, which uses the sinogram",
        "gloredi.methods.networks.data_consistent:DataConsistentStudent",
        trainable=Trainable((9, 720), (256, 512), is_shipped=True),
    ),
    Entry(
        "gloredi",
        "the paper's student",
        "gloredi.methods.networks.paper:PaperStudent",
        trainable=Trainable(is_shipped=True),
    ),
    Entry(
        "tv", "total variation, with no network", "gloredi.methods.total_variation:TotalVariation"
    ),
    Entry(
        "fbpconvnet",
        "FBPConvNet",
        "gloredi.methods.networks.baselines:FBPConvNet",
        trainable=Trainable(),
    ),
    Entry("ddnet", "DDNet", "gloredi.methods.networks.baselines:DDNet", trainable=Trainable()),
    Entry("dudonet", "DuDoNet", "gloredi.methods.networks.dudonet:DuDoNet", trainable=Trainable()),
    Entry(
        "ddptrans", "DDPTrans", "gloredi.methods.networks.ddptrans:DDPTrans", trainable=Trainable()
    ),
    Entry(
        "dudotrans",
        "DuDoTrans",
        "gloredi.methods.networks.dudotrans:DuDoTrans",
        trainable=Trainable(),
    ),
)
ARCHITECTURES = {entry.name: entry for entry in _ENTRIES if entry.trainable}


def methods() -> dict[str, Entry]:
    """Those that run by their name alone: GloReDi's, and then those of installed packages."""
    return _built_in() | _installed()


def _built_in() -> dict[str, Entry]:
    return {e.name: e for e in _ENTRIES if e.trainable is None or e.trainable.is_shipped}


def _installed() -> dict[str, Entry]:
    """Read from the packages' metadata. None can take over a name of GloReDi's, or a path."""
    found: dict[str, Entry] = {}
    taken = {entry.name for entry in _ENTRIES}
    for point in sorted(metadata.entry_points(group=ENTRY_POINTS), key=lambda one: one.name):
        if point.name in taken or not _PLAIN_NAME.fullmatch(point.name) or point.dist is None:
            continue
        others = found[point.name].packages if point.name in found else ()
        packages = (*others, f"{point.dist.name} {point.dist.version}")
        factory = "".join(point.value.partition("[")[0].split())
        found[point.name] = Entry(point.name, f"from {packages[0]}", factory, packages=packages)
    return found


def find(name: str) -> Entry | None:
    """Only a name that is not GloReDi's own costs a look at the installed packages."""
    return _built_in().get(name) or (_installed().get(name) if _is_plain(name) else None)


def _is_plain(name: str | os.PathLike[str]) -> bool:
    return isinstance(name, str) and _PLAIN_NAME.fullmatch(name) is not None


def names_file(name: str | os.PathLike[str]) -> bool:
    """Whether `name` is a path. If not, it names a method, perhaps one of another interpreter."""
    return not _is_plain(name) or (Path(name).is_file() and find(str(name)) is None)


def model_path(name: str) -> Path:
    """The file of a shipped model, or `name` as a path."""
    entry = find(name)
    if entry and entry.trainable is None:
        raise GloReDiError(f"{name} has no weights to start from. Choose another model.")
    path = WEIGHTS / f"{name}.safetensors" if entry else user_path(name)
    if path.is_file():
        return path
    if name in ARCHITECTURES:
        raise GloReDiError(f"{name} comes without weights. Train it, and choose its model file.")
    raise GloReDiError(
        f"There is no model {name!r}. Choose {', '.join(methods())}, or the path of a model file. "
        "A method of your own goes by its name once its package is installed in the Python that "
        "runs GloReDi's engine."
    )
