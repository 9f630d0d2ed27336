"""A sweep or a lesion test as every interface gives it: a picture, a table and a record."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gloredi.figures.lesion import save_lesion_test
from gloredi.figures.sweep import save_sweep
from gloredi.progress import Progress, silent
from gloredi.report import NOTICE, REPORT_VERSION, recorded_settings
from gloredi.settings import Settings
from gloredi.studies.lesion import Lesion, lesion_test
from gloredi.studies.sweep import sweep
from gloredi.studies.tables import lesion_table, metrics_table
from gloredi.volume import Stack
from gloredi.windows import window_of


def sweep_study(
    stack: Stack,
    settings: Settings,
    views: Sequence[int],
    window: str,
    picture: Path,
    progress: Progress = silent,
) -> dict[str, Any]:
    limits = window_of(window)
    result = sweep(stack, settings, views, progress)
    save_sweep(result, limits, picture)
    return _record(metrics_table(result.reports), runs=result.reports)


def lesion_study(
    stack: Stack,
    lesion: Lesion,
    settings: Settings,
    views: Sequence[int],
    window: str,
    picture: Path,
    progress: Progress = silent,
) -> dict[str, Any]:
    limits = window_of(window)
    result = lesion_test(stack, lesion, settings, views, progress)
    save_lesion_test(result, settings.model, limits, picture)
    recorded = {
        name: value for name, value in recorded_settings(settings).items() if name != "views"
    }
    table = lesion_table(result.rows, settings.model)
    return _record(table, settings=recorded, lesion=asdict(lesion), rows=result.rows)


def _record(table: list[list[Any]], **parts: Any) -> dict[str, Any]:
    return {"format_version": REPORT_VERSION, "notice": NOTICE, **parts, "table": table}
