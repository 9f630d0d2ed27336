"""The commands that train."""

import tempfile
from argparse import Namespace
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from typing import Any

from gloredi.cli import options as shared
from gloredi.cli.terminal import is_first_rank, print_skipped, print_table, progress_bar
from gloredi.errors import GloReDiError
from gloredi.runtime.files import refuse_existing
from gloredi.settings import GEOMETRIES
from gloredi.training.recipe import (
    ARCHITECTURES,
    DEFAULT_MINUTES,
    DISTILLATION_LOSSES,
    VARIANTS,
    Recipe,
)


def add_commands(commands: Any) -> None:
    parser = shared.add_command(commands, train)
    _add_recipe(parser)
    parser.add_argument(
        "-o", "--output", type=shared.path, required=True, metavar="MODEL.safetensors"
    )
    parser.add_argument(
        "--minutes",
        type=float,
        metavar="M",
        help=f"the budget in time (default: {DEFAULT_MINUTES})",
    )
    parser.add_argument(
        "--variant", choices=VARIANTS, help=f"N trains with no teacher (default: {Recipe.variant})"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    parser.add_argument(
        "--resume", action="store_true", default=False, help="go on from the checkpoint"
    )
    shared.add_overwrite(parser)

    parser = shared.add_command(commands, variants)
    _add_recipe(parser)
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=(0, 1), metavar="N", help="default: 0 1"
    )

    parser = shared.add_command(commands, prepare)
    parser.add_argument("input", type=shared.path, metavar="FOLDER", help="a tree of CT scans")
    parser.add_argument("-o", "--output", type=shared.path, required=True, metavar="SLICES.npz")
    shared.add_overwrite(parser)


def _add_recipe(parser: shared.Parser) -> None:
    add = parser.add_argument
    add(
        "input",
        type=shared.path,
        metavar="FOLDER",
        help="a tree of CT scans, or a file from gloredi prepare",
    )
    add("--model", choices=ARCHITECTURES, help="the architecture (default: gloredi-dc)")
    add("--init", metavar="MODEL", help="fine-tune this shipped model or model file")
    add("--steps", type=int, metavar="N", help="the budget in steps")
    add("--size", type=int, nargs="+", metavar="N", help="slice sizes (default: the model's)")
    add("--patch", type=int, metavar="N", help="train on patches of N pixels, which is faster")
    add("--views", type=int, nargs="+", metavar="N", help="default: the model's whole range")
    add("--geometry", choices=GEOMETRIES, nargs="+", help="default: the model's")
    add(
        "--photons",
        type=shared.photons,
        nargs="+",
        metavar="N|none",
        help="default: from 1e4 to noise-free",
    )
    add("--rate", type=float, help="the peak learning rate")
    add(
        "--blocks",
        type=int,
        nargs=2,
        metavar=("ENCODER", "DECODER"),
        help="of a new gloredi (default: 7 2)",
    )
    add(
        "--distillation",
        choices=DISTILLATION_LOSSES,
        help="default: gloredi, the paper's two losses",
    )
    add(
        "--band",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="of the contrastive loss (default: 0.2 0.5)",
    )
    for name, about in {
        "batch": "slices per step and process",
        "decay": "the last share of the run, in which the rate falls to zero",
        "teacher_factor": "the teacher's views over the student's",
        "momentum": "of the teacher's decoder",
        "alpha": "the weight of the directional, L1 or L2 loss",
        "beta": "the weight of the contrastive loss",
        "bank": "vectors in the memory bank",
        "validation_share": "of the patients",
    }.items():
        default = getattr(Recipe, name)
        add(
            f"--{name.replace('_', '-')}",
            type=type(default),
            metavar="X",
            help=f"{about} (default: {default})",
        )
    shared.add_device(parser)


def _recipe_of(options: Namespace) -> Recipe:
    return Recipe(**{f.name: getattr(options, f.name) for f in fields(Recipe) if f.name in options})


def train(options: Namespace) -> None:
    """Train or fine-tune a student on a folder of scans."""
    recipe = _recipe_of(options)
    from gloredi.training.job import train_model

    with progress_bar() as progress:
        summary = train_model(
            options.input, options.output, recipe, options.resume, options.overwrite, progress
        )
    if is_first_rank():
        print_skipped(summary["skipped"])
        print(summary["message"])


def variants(options: Namespace) -> None:
    """Train the paper's variants N, P, S and E alike, and print their PSNR."""
    recipe = _recipe_of(options)
    from gloredi.training.ablation import variant_table
    from gloredi.training.slice_cache import SliceCache

    with tempfile.TemporaryDirectory() as scratch, progress_bar() as progress:
        prepared = options.input
        if prepared.suffix != ".npz":
            from gloredi.training import preparation

            prepared = Path(scratch, "slices.npz")
            print_skipped(preparation.prepare(options.input, prepared, progress=progress))
        with closing(SliceCache(prepared)) as cache:
            table = variant_table(cache, recipe, options.seeds, progress)
    print_table(table)


def prepare(options: Namespace) -> None:
    """Pack a folder of scans into one file, to train from where no imaging library is installed."""
    if options.output.suffix != ".npz":
        raise GloReDiError(f"The file's name must end in .npz, and {options.output.name} does not.")
    refuse_existing(options.output, options.overwrite)
    from gloredi.training import preparation

    with progress_bar() as progress:
        print_skipped(preparation.prepare(options.input, options.output, progress=progress))
    print(f"Wrote {options.output}")
