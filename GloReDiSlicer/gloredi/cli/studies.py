"""The commands that measure what a reconstruction keeps and loses."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from gloredi.cli import options as shared
from gloredi.cli.terminal import print_skipped, print_table, progress_bar
from gloredi.hounsfield import check_values
from gloredi.io.folders import check_destination, staged, write_json
from gloredi.io.volumes import read_volume
from gloredi.runtime.files import atomic_file
from gloredi.settings import USUAL_VIEWS, Settings
from gloredi.volume import Volume
from gloredi.windows import PRESETS


def add_commands(commands: Any) -> None:
    parser = shared.add_command(commands, evaluate)
    parser.add_argument("input", type=shared.path, metavar="FOLDER", help="a tree of CT scans")
    parser.add_argument(
        "--json", type=shared.path, default=None, metavar="FILE", help="also write the figures here"
    )
    shared.add_overwrite(parser)
    shared.add_simulation(parser, views=USUAL_VIEWS)
    shared.add_reconstruction(parser, several_models=True)

    for command, window in ((sweep, "soft-tissue"), (lesion, "abdomen")):
        parser = shared.add_command(commands, command)
        shared.add_input(parser)
        shared.add_output(parser, volumes=False)
        parser.add_argument("--window", choices=PRESETS, default=window, help=f"default: {window}")
        shared.add_simulation(parser, views=USUAL_VIEWS, slices=command is sweep)
        shared.add_reconstruction(parser)
    place = parser.add_mutually_exclusive_group(required=True)
    place.add_argument(
        "--ras",
        type=float,
        nargs=3,
        metavar=("R", "A", "S"),
        help="the centre in mm, as Slicer shows it",
    )
    place.add_argument(
        "--lps",
        type=float,
        nargs=3,
        metavar=("L", "P", "S"),
        help="the centre in mm, as DICOM gives it",
    )
    parser.add_argument("--diameter", type=float, default=12, metavar="MM", help="default: 12")
    parser.add_argument(
        "--contrast", type=float, default=-50, metavar="HU", help="default: -50, which is darker"
    )


def evaluate(options: Namespace) -> None:
    """Compare models and FBP on a folder of scans."""
    settings = shared.settings_of(options)
    shared.check_file(options.json, ".json", options.overwrite)
    from gloredi.studies import evaluation

    models = getattr(options, "models", [settings.model])
    with progress_bar() as progress:
        figures = evaluation.evaluate(
            options.input, settings, options.view_counts, models, progress
        )
    print_skipped(figures.pop("skipped"))  # their names stay out of the file
    print(f"Scans: {figures['cases']}. Slices: {figures['slices']}.")
    print_table(figures["table"])
    if options.json is not None:
        with atomic_file(options.json) as file:
            write_json(file, figures)


def _start_study(name: str, options: Namespace) -> tuple[Volume, Settings]:
    settings = shared.settings_of(options)
    check_destination(
        options.output, [f"{name}.png", f"{name}.json"], options.overwrite, [options.input]
    )
    volume = read_volume(options.input, options.series)
    check_values(volume, settings.check_values)
    return volume, settings


def _finish_study(name: str, options: Namespace, study: Callable[..., dict[str, Any]]) -> None:
    names = [f"{name}.png", f"{name}.json"]
    with staged(options.output, names) as stage, progress_bar() as progress:
        record = study(options.view_counts, options.window, stage / names[0], progress)
        write_json(stage / names[1], record)
    print_table(record["table"])
    print(f"Wrote to {options.output}: {', '.join(names)}")


def sweep(options: Namespace) -> None:
    """Reconstruct the middle slice, or --slices, at several view counts."""
    volume, settings = _start_study("sweep", options)
    settings = settings.but(slices=settings.slices or (volume.slice_count // 2,) * 2)
    stack = volume.stack(settings.slices)
    from gloredi.studies.studies import sweep_study

    _finish_study("sweep", options, partial(sweep_study, stack, settings))


def lesion(options: Namespace) -> None:
    """Insert a lesion, and measure how much of it each method keeps."""
    volume, settings = _start_study("lesion", options)
    point = options.lps if "lps" in options else (-options.ras[0], -options.ras[1], options.ras[2])
    index, row, column = volume.locate(point)
    settings = settings.but(slices=(index, index))
    from gloredi.studies.lesion import Lesion
    from gloredi.studies.studies import lesion_study

    disc = Lesion(row, column, options.diameter, options.contrast)
    _finish_study(
        "lesion", options, partial(lesion_study, volume.stack(settings.slices), disc, settings)
    )
