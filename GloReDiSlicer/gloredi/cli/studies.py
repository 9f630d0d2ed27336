"""One command for each study in the catalogue."""

from argparse import Namespace
from contextlib import ExitStack
from functools import partial
from typing import Any

from gloredi.cli import options as shared
from gloredi.cli.terminal import print_skipped, print_table, progress_bar
from gloredi.io.folders import claimed, staged, write_json
from gloredi.io.tables import write_csv
from gloredi.io.volumes import read_volume
from gloredi.runtime.files import atomic_file
from gloredi.settings import Settings
from gloredi.studies.base import Study
from gloredi.studies.catalogue import STUDIES
from gloredi.studies.running import StudyResult, run_study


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
    shared.check_file(given.json, ".json", given.overwrite)
    tables = {f"{study.name}-{name}.csv": name for name in study.tables}
    picture, record = f"{study.name}.png", f"{study.name}.json"
    names = [*[picture] * (study.subject == "volume"), *tables, record]
    with ExitStack() as held:
        if given.json is not None:
            held.enter_context(claimed(given.json.parent, [given.json.name], given.overwrite))
        if given.output is not None:
            held.enter_context(claimed(given.output, names, given.overwrite, [given.input]))
        is_volume = study.subject == "volume"
        subject = read_volume(given.input, given.series) if is_volume else given.input
        with progress_bar() as progress:
            result = run_study(study.name, subject, progress, **options)
        _print(result)
        if given.json is not None:
            with atomic_file(given.json) as file:
                write_json(file, result.record)
        if given.output is not None:
            with staged(given.output, names) as stage:
                if picture in names:
                    (stage / picture).write_bytes(result.picture)
                for file_name, name in tables.items():
                    write_csv(stage / file_name, result.tables[name])
                write_json(stage / record, result.record)
            print(f"Wrote to {given.output}: {', '.join(names)}")


def _print(result: StudyResult) -> None:
    print_skipped(result.left_out)
    print(result.record["summary"])
    print_table(result.record["table"])
    if "comparison" in result.record:
        print()
        print_table(result.record["comparison"])
