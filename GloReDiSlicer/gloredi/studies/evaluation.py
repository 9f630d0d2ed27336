"""Models and FBP on a folder of scans."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.hounsfield import check_values
from gloredi.io.cases import find_cases
from gloredi.pipeline import process_stack
from gloredi.pipeline.engine import engines_for
from gloredi.progress import Progress, part_of, silent
from gloredi.report import (
    REPORT_VERSION,
    extend_figures,
    mean_figures,
    model_title,
    recorded_settings,
)
from gloredi.settings import Settings
from gloredi.studies.tables import evaluation_table


def evaluate(
    folder: Path,
    settings: Settings,
    views: Sequence[int],
    models: Sequence[str],
    progress: Progress = silent,
) -> dict[str, Any]:
    """Figures averaged over all slices. Every model gets the same scans, with the same noise."""
    models = list(dict.fromkeys(models))
    names = [model_title(model) for model in models]
    names = [
        f"{name} ({at})" if names.count(name) > 1 else name for at, name in enumerate(names, 1)
    ]
    engines = [engines_for(settings.but(model=model), views) for model in models]
    cases = find_cases(folder)
    per_slice: dict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
    slices, skipped = 0, []
    runs = [
        run
        for same_scan in zip(*engines, strict=True)
        for run in zip(names, same_scan, strict=True)
    ]
    for number, case in enumerate(cases):
        try:
            volume = case.read()
            check_values(volume, settings.check_values)
            stack = volume.stack(settings.slices)
            engines[0][0].geometry(engines[0][0].frame(stack))
        except GloReDiError as error:
            skipped.append(f"{case.name}: {error}")
            continue
        slices += len(stack.hu)
        for done, (name, engine) in enumerate(runs, number * len(runs)):
            part = part_of(progress, done, len(cases) * len(runs), "scans")
            figures = process_stack(stack, engine, part).report["per_slice"]
            view_count = engine.settings.acquisition.views
            if name == names[0]:
                extend_figures(per_slice["FBP", view_count], figures["fbp"])
            extend_figures(per_slice[name, view_count], figures["gloredi"])
    if not slices:
        raise GloReDiError(f"None of the scans can be used. The first, {skipped[0]}")
    evaluation = {
        "format_version": REPORT_VERSION,
        "settings": {
            k: v for k, v in recorded_settings(settings).items() if k not in ("views", "model")
        },
        "models": {name: own[0].describe() for name, own in zip(names, engines, strict=True)},
        "cases": len(cases) - len(skipped),
        "skipped": skipped,
        "slices": slices,
        "rows": [
            {"model": name, "views": view_count, "metrics": mean_figures(figures)}
            for (name, view_count), figures in per_slice.items()
        ],
    }
    return evaluation | {"table": evaluation_table(evaluation)}
