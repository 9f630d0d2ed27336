"""The paper's table of variants, from equal runs that differ in nothing else."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.progress import Progress, part_of, silent
from gloredi.training.loop import train
from gloredi.training.recipe import Recipe
from gloredi.training.slice_cache import SliceCache

PAPER_PSNR_DB = {"N": 37.91, "P": 37.85, "S": 38.04, "E": 38.38}
"""Table S1 of the paper's supplement: 18 views, 60 epochs, other patients and another reference."""


def variant_table(
    cache: SliceCache, recipe: Recipe, seeds: Sequence[int], progress: Progress = silent
) -> list[list[Any]]:
    """PSNR on the held-out patients at the end of each run."""
    if recipe.steps is None or recipe.validation_share == 0:
        raise GloReDiError(
            f"Comparing variants needs {Recipe.mention('steps')}, and some held-out patients."
        )
    runs = [
        replace(recipe, variant=variant, seed=seed)
        for variant, seed in product(PAPER_PSNR_DB, seeds)
    ]
    scores: dict[str, list[float]] = {variant: [] for variant in PAPER_PSNR_DB}
    with tempfile.TemporaryDirectory() as scratch:
        for done, run in enumerate(runs):
            part = part_of(progress, done, len(runs), f"variant {run.variant}, seed {run.seed}")
            history = train(cache, Path(scratch, "run.safetensors"), run, progress=part)
            scores[str(run.variant)].append(history.validations[-1][1])
    table: list[list[Any]] = [["Variant", *(f"Seed {seed}" for seed in seeds), "Mean", "Paper"]]
    for variant, own in scores.items():
        table.append([variant, *(round(x, 2) for x in (*own, fmean(own))), PAPER_PSNR_DB[variant]])
    return table
