"""A network with the description of what it was trained for, and its file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from gloredi.errors import GloReDiError
from gloredi.methods.catalogue import ARCHITECTURES, model_path
from gloredi.methods.networks.base import Network
from gloredi.methods.tensor_file import read_tensors, write_tensors
from gloredi.settings import Acquisition


@dataclass
class Model:
    architecture: str
    network: Network
    views: tuple[int, int]
    """The fewest and the most views that it serves."""
    geometries: tuple[str, ...]
    sizes: tuple[int, ...]
    training: list[dict[str, Any]] = field(default_factory=list)
    """The settings and the budget spent, for each run that led to these weights."""
    checksum: int | None = None

    def check(self, acquisition: Acquisition) -> None:
        """Refuse a scan that the model was not trained for."""
        low, high = self.views
        if not low <= acquisition.views <= high:
            served = f"{low} to {high}" if low < high else f"only {low}"
            raise GloReDiError(
                f"This {self.architecture} model serves {served} views, not {acquisition.views}. "
                "Choose a count in that range, or another model."
            )
        if acquisition.geometry not in self.geometries:
            raise GloReDiError(
                f"This {self.architecture} model was trained for the geometry "
                f"{' and '.join(self.geometries)}, not {acquisition.geometry}. Choose that "
                "geometry, or another model."
            )

    def description(self) -> dict[str, Any]:
        return {
            "architecture": self.architecture,
            "options": self.network.options,
            "views": self.views,
            "geometries": self.geometries,
            "sizes": self.sizes,
            "training": self.training,
        }

    def save(self, path: Path) -> None:
        """Convolution kernels are stored in half precision, which halves the file."""
        state = self.network.state_dict()
        tensors = {
            name: value.half() if value.ndim == 4 else value for name, value in state.items()
        }
        write_tensors(path, "model", self.description(), tensors)

    @classmethod
    def described(cls, description: dict[str, Any]) -> "Model":
        """The model of a `description`, with new random weights."""
        return cls(
            description["architecture"],
            ARCHITECTURES[description["architecture"]].make(**description["options"]),
            tuple(description["views"]),
            tuple(description["geometries"]),
            tuple(description["sizes"]),
            list(description["training"]),
            description.get("checksum"),
        )


def load_model(name: str) -> Model:
    path = model_path(name)
    description, tensors = read_tensors(path, "model")
    try:
        with torch.random.fork_rng(devices=[]):
            model = Model.described(description)
        model.network.load_state_dict(tensors)
    except (KeyError, TypeError, RuntimeError) as error:
        raise GloReDiError(
            f"{path} holds a network that this GloReDi does not know. Update GloReDi."
        ) from error
    return model
