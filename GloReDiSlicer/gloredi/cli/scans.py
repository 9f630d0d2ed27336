"""The commands that write volumes. Each imports the engine only once its input has been checked."""

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from gloredi.cli import options as shared
from gloredi.cli import sinograms
from gloredi.cli.terminal import deliver, is_first_rank, progress_bar
from gloredi.hounsfield import check_values
from gloredi.io.batch_folder import Condition
from gloredi.io.results import claimed_result, format_for, format_note
from gloredi.io.sinograms import ANGLES, DATA, RECORD, SINOGRAM
from gloredi.io.volumes import SAMPLE, data_files, read_volume
from gloredi.report import REFERENCE, method_names
from gloredi.settings import FORMAT, PHOTON_COUNTS, VIEW_COUNTS, Settings


def add_commands(commands: Any) -> None:
    parser = shared.add_command(commands, demo)
    shared.add_output(parser, required=False)
    shared.add_option(parser, FORMAT)
    shared.add_option(parser, SINOGRAM)
    shared.add_options(parser, Settings, without=["slices"])
    parser.set_defaults(input=SAMPLE, series=None, output=Path("gloredi-demo"))

    parser = shared.add_command(commands, run)
    shared.add_input(parser)
    shared.add_output(parser)
    shared.add_option(parser, FORMAT)
    shared.add_option(parser, SINOGRAM)
    shared.add_options(parser, Settings)

    sinograms.add_commands(commands)

    parser = shared.add_command(commands, batch)
    shared.add_folder(parser)
    shared.add_output(parser)
    shared.add_option(parser, FORMAT)
    shared.add_option(parser, replace(VIEW_COUNTS, default=(Settings.views,)))
    shared.add_option(parser, PHOTON_COUNTS)
    shared.add_options(parser, Settings, without=Condition._fields)


def demo(options: Namespace) -> None:
    """Run on the bundled CT slice."""
    if options.output == Path("gloredi-demo") and not options.overwrite:
        taken = 1
        while options.output.exists():
            taken += 1
            options.output = Path(f"gloredi-demo-{taken}")
    run(options)


def run(options: Namespace) -> None:
    """Simulate a sparse-view scan of a CT volume, and reconstruct it."""
    settings = shared.chosen(Settings, options)
    volume = read_volume(options.input, options.series)
    check_values(volume, settings.check_values)
    format = format_for(volume, options.format)
    inputs = [options.input, *data_files(options.input), volume.dicom_file]
    images = [REFERENCE, *method_names(settings)]
    attached = [DATA, ANGLES, RECORD] if options.sinogram else []
    with claimed_result(options.output, format, options.overwrite, inputs, images, attached):
        from gloredi.pipeline import process
        from gloredi.pipeline.sinograms.export import sinogram_files

        with progress_bar() as progress:
            result = process(volume, settings, progress)
        deliver(result, options, sinogram_files(volume, settings) if attached else None)


def batch(options: Namespace) -> int:
    """Run on every scan of a folder. Run it again to resume."""
    settings = shared.chosen(Settings, options, without=Condition._fields)
    from gloredi.pipeline.batch import process_folder
    from gloredi.pipeline.batch_tables import DIFFERENCES, SUMMARY

    with progress_bar() as progress:
        outcomes = process_folder(
            options.input,
            options.output,
            settings,
            options.views,
            options.format,
            options.overwrite,
            progress,
            options.photons,
        )
    statuses = [outcome.status for outcome in outcomes]
    if is_first_rank():
        for outcome in outcomes:
            if outcome.status == "failed":
                name = Condition(outcome.views, outcome.photons).folder_name(
                    len(options.photons) > 1
                )
                where = f"{outcome.case}, {name.replace('-', ' ')}"
                print(f"{where}: {outcome.message}", file=sys.stderr)
        note = format_note(True, None)
        for case in dict.fromkeys(one.case for one in outcomes if note in one.message):
            print(f"{case}: {note}")
        counts = ", ".join(
            f"{statuses.count(status)} {status}" for status in ("done", "kept", "failed")
        )
        print(f"{counts}. The figures are in {options.output / SUMMARY}")
        print(f"Paired differences over patients are in {options.output / DIFFERENCES}")
    return int("failed" in statuses and is_first_rank())
