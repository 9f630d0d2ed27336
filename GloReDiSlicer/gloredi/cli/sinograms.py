"""The commands that meet other programs: their sinograms, and their reconstructions."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from gloredi.cli import options as shared
from gloredi.cli.terminal import deliver, print_table, progress_bar
from gloredi.io.results import REPORT, claimed_result, format_for, read_result
from gloredi.io.sinograms import DATA, Measurement, Scoring, read_sinograms, reconstruct_options
from gloredi.report import method_names, metrics_table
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

    parser = shared.add_command(commands, score)
    parser.add_argument("result", type=shared.path, metavar="DIR", help="a folder that run wrote")
    parser.add_argument(
        "volume", type=shared.path, metavar="VOLUME", help="a volume, or a .npy file of slices"
    )
    shared.add_options(parser, Scoring)
    shared.add_output(parser, required=False)
    shared.add_option(parser, FORMAT)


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


def score(options: Namespace) -> None:
    """Score a volume that was reconstructed elsewhere, and with -o show it beside a run's."""
    scoring = shared.chosen(Scoring, options)
    result = read_result(options.result)
    from gloredi.pipeline.scoring import score as score_volume

    with progress_bar() as progress:
        result = score_volume(result, options.volume, progress, **scoring.options())
    if options.output is None:
        print_table(metrics_table([result.report]))
        print(*result.report["notes"], sep="\n")
        return
    format, inputs = (
        format_for(result.fbp, options.format),
        [options.result / REPORT, options.volume],
    )
    with claimed_result(options.output, format, options.overwrite, inputs, result.volumes()):
        deliver(result, options)
