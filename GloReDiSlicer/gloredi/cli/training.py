"""The commands that train."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gloredi.cli import options as shared
from gloredi.cli.terminal import is_first_rank, print_skipped, print_table, progress_bar
from gloredi.errors import GloReDiError
from gloredi.io.folders import claimed
from gloredi.options import Option, Several
from gloredi.progress import Progress
from gloredi.runtime.files import refuse_existing
from gloredi.settings import SEED
from gloredi.training.contest import Contest
from gloredi.training.recipe import RESUME, Recipe

if TYPE_CHECKING:
    from gloredi.training.slice_cache import SliceCache

_DATA = "a tree of CT scans, or a file from gloredi prepare"
_SEEDS = Option("seeds", (0, 1), Several(SEED, least=1), "a run of each variant for each")


def add_commands(commands: Any) -> None:
    parser = shared.add_command(commands, train)
    shared.add_folder(parser, _DATA)
    shared.add_output(parser, metavar="MODEL.safetensors")
    shared.add_option(parser, RESUME)
    shared.add_options(parser, Recipe)

    parser = shared.add_command(commands, variants)
    shared.add_folder(parser, _DATA)
    shared.add_option(parser, _SEEDS)
    shared.add_options(parser, Recipe, without=["minutes", "variant", "seed"])

    parser = shared.add_command(commands, rivals)
    shared.add_folder(parser, _DATA)
    shared.add_output(parser)
    shared.add_option(parser, RESUME)
    shared.add_options(parser, Contest)

    parser = shared.add_command(commands, prepare)
    shared.add_folder(parser)
    shared.add_output(parser, metavar="SLICES.npz")


def train(options: Namespace) -> None:
    """Train or fine-tune a student on a folder of scans."""
    recipe = shared.chosen(Recipe, options)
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
    recipe = shared.chosen(Recipe, options)
    from gloredi.training.ablation import variant_table

    with progress_bar() as progress, _slices(options.input, progress) as cache:
        table = variant_table(cache, recipe, _SEEDS.check(options.seeds), progress)
    print_table(table)


def rivals(options: Namespace) -> None:
    """Train every architecture on the same samples, and compare quality, time and memory."""
    contest = shared.chosen(Contest, options)
    from gloredi.training.rivals import FILES, check_start, compare

    with claimed(options.output, FILES, options.overwrite, [options.input]):
        check_start(options.output, contest, options.resume, options.overwrite)
        with progress_bar() as progress, _slices(options.input, progress) as cache:
            record = compare(cache, options.output, contest, options.resume, progress)
    for table in (record["table"], record["cost_table"]):
        print_table(table)
        print()
    print(record["summary"])
    print(f"Wrote to {options.output}: {', '.join(FILES)} and the models")


@contextmanager
def _slices(data: Path, progress: Progress) -> "Iterator[SliceCache]":
    """A folder's are prepared into a temporary file."""
    from gloredi.training.slice_cache import SliceCache

    with tempfile.TemporaryDirectory() as scratch:
        prepared = data
        if data.suffix != ".npz":
            from gloredi.training import preparation

            prepared = Path(scratch, "slices.npz")
            print_skipped(preparation.prepare(data, prepared, progress=progress))
        with closing(SliceCache(prepared)) as cache:
            yield cache


def prepare(options: Namespace) -> None:
    """Pack a folder of scans into one file, to train from where no imaging library is installed."""
    if options.output.suffix != ".npz":
        raise GloReDiError(f"The file's name must end in .npz, and {options.output.name} does not.")
    refuse_existing(options.output, options.overwrite)
    from gloredi.training import preparation

    with progress_bar() as progress:
        print_skipped(preparation.prepare(options.input, options.output, progress=progress))
    print(f"Wrote {options.output}")
