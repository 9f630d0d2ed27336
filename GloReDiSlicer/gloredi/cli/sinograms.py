"""The commands that meet other programs: their sinograms, and their reconstructions."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from gloredi.cli import options as shared
from gloredi.cli.terminal import deliver, progress_bar
from gloredi.io.results import claimed_result
from gloredi.io.sinograms import DATA, Measurement, read_sinograms, reconstruct_options
from gloredi.report import method_names
from gloredi.settings import FORMAT, Settings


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
    for option in reconstruct_options().values():
        shared.add_option(parser, option)


def reconstruct(options: Namespace) -> None:
    """Reconstruct measured sinograms, or those that a run has exported."""
    declared = reconstruct_options()
    values = shared.values_of(options, declared)
    given = {name: value for name, value in values.items() if value != declared[name].default}
    Measurement.stored(given)
    images = method_names(Settings.stored(shared.values_of(options, ["model", "also"])))
    sinograms = read_sinograms(options.input)
    inputs = [options.input, options.input / DATA, options.angles and Path(options.angles)]
    with claimed_result(
        options.output, options.format or "nrrd", options.overwrite, inputs, images
    ):
        from gloredi.pipeline.sinograms import reconstruct as reconstruct_sinograms

        with progress_bar() as progress:
            result = reconstruct_sinograms(sinograms, progress, **given)
        deliver(result, options)
