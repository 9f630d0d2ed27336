"""`gloredi`: its commands, and how it ends."""

import argparse
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

from gloredi import __version__
from gloredi.cli import reading, regions, scans, shift, studies, training
from gloredi.errors import GloReDiError, using
from gloredi.runtime.allocator import prepare_process


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise GloReDiError(f"{message}. See {self.prog} --help.")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="gloredi",
        description="Simulate a sparse-view CT scan, and reconstruct it with FBP and a student "
        "network. For research, not for diagnosis.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (scans, studies, reading, regions, shift, training):
        group.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Exits with 0, with 1 if a batch had failures, or with 2 for a refusal."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may have letters that a pipe lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with using("command"):
            options = build_parser().parse_args(arguments)
            prepare_process()
            return options.command(options) or 0
    except (GloReDiError, OSError, MemoryError) as error:
        cause = (
            "out of memory. Try fewer --slices or a lower --size."
            if isinstance(error, MemoryError)
            else error
        )
        print(f"gloredi: {cause}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("gloredi: stopped.", file=sys.stderr)
        return 130
