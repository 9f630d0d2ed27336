"""The command that reconstructs measured sinograms."""

from argparse import Namespace
from typing import Any

from gloredi.cli import options as shared
from gloredi.cli.terminal import deliver, progress_bar
from gloredi.io.results import check_result_folder
from gloredi.io.sinograms import read_sinograms
from gloredi.report import method_names
from gloredi.settings import FORMAT, Settings

_ONLY_SIMULATED = ("views", "seed", "size", "slices", "simulator", "check_values")


def add_commands(commands: Any) -> None:
    parser = shared.add_command(commands, reconstruct)
    parser.add_argument(
        "input",
        type=shared.path,
        metavar="SINOGRAM.npy",
        help="line integrals, (angles, slices, detector)",
    )
    shared.add_output(parser)
    shared.add_option(parser, FORMAT)
    parser.add_argument(
        "--size", type=int, required=True, metavar="N", help="the image's width in pixels"
    )
    parser.add_argument(
        "--pixel-mm",
        type=float,
        required=True,
        metavar="X",
        help="the size of a pixel and of a detector bin",
    )
    shared.add_options(parser, Settings, without=_ONLY_SIMULATED)


def reconstruct(options: Namespace) -> None:
    """Reconstruct measured sinograms."""
    settings = shared.chosen(Settings, options)
    sinograms = read_sinograms(options.input)
    format = options.format or "nrrd"
    check_result_folder(
        options.output, format, options.overwrite, [options.input], method_names(settings)
    )
    from gloredi.pipeline import sinograms as measured

    with progress_bar() as progress:
        result = measured.reconstruct(sinograms, options.size, options.pixel_mm, settings, progress)
    deliver(result, options, format)
