"""Every method by name. Reading it needs no torch: an entry only says where its code is."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from gloredi.errors import GloReDiError

WEIGHTS = Path(__file__).parents[1] / "weights"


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

    def make(self, *arguments: Any, **options: Any) -> Any:
        module, _, name = self.factory.partition(":")
        return getattr(import_module(module), name)(*arguments, **options)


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
)
ARCHITECTURES = {entry.name: entry for entry in _ENTRIES if entry.trainable}


def methods() -> dict[str, Entry]:
    """Those that run by their name alone."""
    return {e.name: e for e in _ENTRIES if e.trainable is None or e.trainable.is_shipped}


def model_path(name: str) -> Path:
    """The file of a shipped model, or `name` as a path."""
    if name in methods() and name not in ARCHITECTURES:
        raise GloReDiError(f"{name} has no weights to start from. Choose another model.")
    path = WEIGHTS / f"{name}.safetensors" if name in methods() else Path(name).expanduser()
    if not path.is_file():
        raise GloReDiError(
            f"There is no model {name!r}. Choose {', '.join(methods())}, or the path of a model "
            "file."
        )
    return path
