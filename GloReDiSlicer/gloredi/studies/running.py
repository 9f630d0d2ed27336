"""Running any study, and recording what it ran on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gloredi.hounsfield import check_values
from gloredi.options import Choice
from gloredi.progress import Progress, silent
from gloredi.report import Table
from gloredi.runtime.files import user_path
from gloredi.studies.catalogue import STUDIES
from gloredi.volume import Volume


@dataclass(frozen=True)
class StudyResult:
    record: dict[str, Any]
    """The provenance, the `parameters`, the `table`, the `summary` and the study's own keys."""
    picture: bytes
    """A PNG file's content, if the study draws one."""
    left_out: Sequence[str]
    tables: dict[str, Table]
    """Further tables by name. They may name scans, which the record never does."""


def run_study(
    name: str, subject: Volume | str | Path, progress: Progress = silent, **options: Any
) -> StudyResult:
    """`subject` is a volume or a folder of scans; `options` are settings and its parameters."""
    study = STUDIES[Choice(STUDIES).check("The study", name)]
    settings, parameters = study.split(**options)
    source = {}
    if study.subject == "folder" and not isinstance(subject, Volume):
        subject = user_path(subject)
    elif study.subject == "volume" and isinstance(subject, Volume):
        check_values(subject, settings.check_values)
        source = subject.stack().describe()
    else:
        raise TypeError(f"The {name} study takes a {study.subject}.")
    from gloredi.pipeline.engine import Engine

    engine = Engine(settings)
    findings = study.run(subject, engine, parameters, progress)
    record = {
        "study": name,
        **engine.provenance(source),
        "settings": {k: v for k, v in settings.recorded().items() if k in study.settings},
        "parameters": parameters.recorded(),
        **findings.details,
        "summary": findings.summary,
        "table": findings.table,
    }
    return StudyResult(record, findings.picture, findings.left_out, findings.tables)
