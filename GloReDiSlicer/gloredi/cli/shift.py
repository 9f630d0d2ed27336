"""The command that brings values which were stored with an offset back to HU."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from gloredi.cli import options as shared
from gloredi.errors import GloReDiError
from gloredi.hounsfield import stored_offset
from gloredi.io.copies import save_copy
from gloredi.io.volumes import read_volume
from gloredi.options import Whole
from gloredi.settings import SERIES
from gloredi.volume import Volume


def add_commands(commands: Any) -> None:
    parser = shared.add_command(commands, shift)
    parser.add_argument(
        "input", type=shared.path, metavar="INPUT", help="a scan, or a tree of scans"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=shared.path,
        required=True,
        metavar="OUTPUT",
        help="a new .nrrd file for one scan, or a new folder for a tree",
    )
    parser.add_argument(
        "--subtract",
        type=int,
        default=None,
        metavar="N",
        help="what water is stored as (default: 1024 or 32768, whichever each scan seems to need)",
    )
    shared.add_option(parser, SERIES)


def shift(options: Namespace) -> int:
    """Copy a scan whose values were stored 1024 too high, in true HU."""
    if options.subtract is not None:
        Whole(-(2**16), 2**16).check("--subtract", options.subtract)
    if options.output.suffix.lower() == ".nrrd":
        volume = read_volume(options.input, options.series)
        if options.subtract is None and not stored_offset(volume):
            raise GloReDiError(
                f"{options.input} does not seem to be shifted. If it is, use --subtract to say by "
                "how much."
            )
        _copy(volume, options.output, options.subtract)
        return 0
    if not options.input.is_dir() and options.input.suffix.lower() != ".zip":
        raise GloReDiError(f"The copy of one scan is a .nrrd file, and {options.output} is not.")
    from gloredi.io.cases import find_cases

    failures = 0
    for case in find_cases(options.input, skip=options.output):
        try:
            _copy(case.read(), options.output / f"{case.name}.nrrd", options.subtract)
        except GloReDiError as error:
            print(f"Left out {case.name}: {error}", file=sys.stderr)
            failures += 1
    return int(failures > 0)


def _copy(volume: Volume, path: Path, subtract: int | None) -> None:
    offset = stored_offset(volume) if subtract is None else subtract
    written = save_copy(volume.shifted(-offset), path)
    print(f"Wrote {written}, " + (f"with {offset} subtracted." if offset else "unchanged."))
