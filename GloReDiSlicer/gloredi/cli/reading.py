"""The commands that prepare a blinded reading and unblind it."""

from argparse import Namespace
from typing import Any

from gloredi.cli import options as shared
from gloredi.cli.terminal import print_skipped, print_table, progress_bar
from gloredi.reading.conditions import EXAMPLE
from gloredi.reading.design import SHARED_SETTINGS, TITLE, Design
from gloredi.settings import Settings


def add_commands(commands: Any) -> None:
    parser = shared.add_command(commands, blind)
    shared.add_folder(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=shared.path,
        metavar="DIR",
        required=True,
        help="a new folder, which readers get",
    )
    _add_key(parser, "the .json file to write the key to, out of the readers' reach")
    parser.add_argument(
        "--conditions",
        nargs="+",
        action="extend",
        required=True,
        metavar="CONDITION",
        help=f"reference, or METHOD[:VIEWS][,SETTING=VALUE]..., as in: {EXAMPLE}",
    )
    shared.add_options(parser, Design)
    for name in SHARED_SETTINGS:
        shared.add_option(parser, Settings.declared()[name])

    parser = shared.add_command(commands, unblind)
    shared.add_folder(parser, "the readers' folder, or any folder with their answers")
    _add_key(parser, "the study's key")
    shared.add_output(parser)
    shared.add_option(parser, TITLE)


def _add_key(parser: shared.Parser, about: str) -> None:
    parser.add_argument("--key", type=shared.path, metavar="FILE", required=True, help=about)


def blind(given: Namespace) -> int:
    """Prepare a blinded reading: coded volumes for the readers, and a key kept apart."""
    from gloredi.reading.preparation import prepare_reading

    options = shared.values_of(given, [*Design.declared(), *SHARED_SETTINGS])
    with progress_bar() as progress:
        summary, left_out = prepare_reading(
            given.input, given.output, given.key, given.conditions, progress, **options
        )
    print_skipped(left_out)
    print(f"{summary}\nGive {given.output} to the readers, and keep {given.key} from them.")
    return int(bool(left_out))


def unblind(given: Namespace) -> None:
    """Join a reading's answers with its key: tables, and a figure by condition."""
    from gloredi.reading.unblinding import unblind_reading

    record = unblind_reading(given.input, given.output, given.key, given.overwrite, given.title)
    print_skipped(record["left_out"])
    if record["measures"]:
        print_table(record["table"])
        print(f"Differences are from: {record['measures'][0]['baseline']}. Intervals are 95%.")
    print(f"{record['summary']}\nWrote to {given.output}.")
