"""One command for each study in the catalogue."""

from argparse import Namespace
from functools import partial
from typing import Any

from gloredi.cli import options as shared
from gloredi.cli.terminal import print_skipped, print_table, progress_bar
from gloredi.io.folders import check_destination, staged, write_json
from gloredi.io.volumes import read_volume
from gloredi.runtime.files import atomic_file
from gloredi.settings import Settings
from gloredi.studies.base import Study
from gloredi.studies.catalogue import STUDIES
from gloredi.studies.running import run_study


def add_commands(commands: Any) -> None:
    for study in STUDIES.values():
        parser = shared.add_command(commands, partial(_run, study), study.name, study.help)
        (shared.add_input if study.subject == "volume" else shared.add_folder)(parser)
        shared.add_output(parser, required=study.subject == "volume")
        parser.add_argument(
            "--json", type=shared.path, metavar="FILE", help="also write the figures here"
        )
        shared.add_options(parser, study.parameters)
        for name in study.settings:
            shared.add_option(parser, Settings.declared()[name])


def _run(study: Study[Any], given: Namespace) -> None:
    options = shared.values_of(given, [*study.parameters.declared(), *study.settings])
    study.split(**options)
    names = [f"{study.name}.png", f"{study.name}.json"]
    shared.check_file(given.json, ".json", given.overwrite)
    if given.output is not None:
        check_destination(given.output, names, given.overwrite, [given.input])
    subject = read_volume(given.input, given.series) if study.subject == "volume" else given.input
    with progress_bar() as progress:
        record, picture, left_out = run_study(study.name, subject, progress, **options)
    print_skipped(left_out)
    print_table(record["table"])
    if record["summary"]:
        print(record["summary"])
    if given.json is not None:
        with atomic_file(given.json) as file:
            write_json(file, record)
    if given.output is not None:
        written = names if picture else names[1:]
        with staged(given.output, written) as stage:
            if picture:
                (stage / names[0]).write_bytes(picture)
            write_json(stage / names[1], record)
        print(f"Wrote to {given.output}: {', '.join(written)}")
