"""Every study by name. Each becomes a command, and a job of the worker."""

from typing import Any

from gloredi.studies import equal_dose, evaluation, finding, lesion, sweep
from gloredi.studies.base import Study

_ALL: list[Study[Any]] = [
    evaluation.STUDY,
    sweep.STUDY,
    equal_dose.STUDY,
    lesion.STUDY,
    finding.STUDY,
]
STUDIES = {study.name: study for study in _ALL}
