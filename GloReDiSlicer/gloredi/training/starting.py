"""The model that a training run begins with."""

from dataclasses import replace

import torch

from gloredi.errors import GloReDiError
from gloredi.methods.catalogue import ARCHITECTURES, Trainable
from gloredi.methods.model import Model, load_model
from gloredi.methods.networks.links import Link, SpacingControls
from gloredi.settings import GEOMETRIES, Settings
from gloredi.training.recipe import Recipe


def starting_model(recipe: Recipe) -> Model:
    """The model that a run begins with, described by what the run will train it for."""
    if recipe.init is not None:
        model = load_model(recipe.init)
        if recipe.model not in (None, model.architecture):
            raise GloReDiError(
                f"{recipe.init} is a {model.architecture} model, not {recipe.model}. "
                f"Leave out {Recipe.mention('model')} when fine-tuning."
            )
    else:
        entry = ARCHITECTURES[recipe.model or Settings.model]
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(recipe.seed)
            network = entry.make(*recipe.blocks)
        usual = entry.trainable or Trainable()
        model = Model(entry.name, network, usual.views, GEOMETRIES, usual.sizes)
    wanted = {"linked": recipe.stagger, "finished": not recipe.links_only}
    options = model.network.options
    if lacking := [name for name in wanted if wanted[name] and options.get(name) is False]:
        model = _with_layers(model, lacking, recipe.seed)
    sizes = (*model.sizes, *recipe.size) if recipe.init else recipe.size or model.sizes
    return replace(
        model,
        views=(min(recipe.views), max(recipe.views)) if recipe.views else model.views,
        geometries=tuple(dict.fromkeys(recipe.geometry)) or model.geometries,
        sizes=tuple(dict.fromkeys(sizes)),
    )


def _with_layers(model: Model, options: list[str], seed: int) -> Model:
    """The same network, with the new layers that these `options` turn on."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = type(model.network)(**model.network.options | dict.fromkeys(options, True))
    network.load_state_dict(model.network.state_dict(), strict=False)
    return replace(model, network=network)


def freeze_all_but_links(model: Model) -> None:
    links = [one for one in model.network.modules() if isinstance(one, Link | SpacingControls)]
    if not links:
        raise GloReDiError(
            f"A {model.architecture} model does not read its neighbours. Leave out "
            f"{Recipe.mention('links_only')}."
        )
    model.network.requires_grad_(False)
    for link in links:
        link.requires_grad_(True)
