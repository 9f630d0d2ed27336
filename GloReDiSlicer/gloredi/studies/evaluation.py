"""Models and FBP on a folder of scans."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gloredi.errors import GloReDiError
from gloredi.hounsfield import check_values
from gloredi.options import MethodName, Options, Several, option, same_as
from gloredi.progress import Progress, part_of
from gloredi.report import COLUMNS, FBP, Table, extend_figures, figure_cells, mean_figures
from gloredi.settings import VIEW_COUNTS, Settings
from gloredi.studies.base import Findings, Study

if TYPE_CHECKING:
    from gloredi.pipeline.engine import Engine


@dataclass(frozen=True)
class Parameters(Options):
    views: tuple[int, ...] = same_as(VIEW_COUNTS)
    model: tuple[Any, ...] = option(
        (Settings.model,),
        Several(MethodName(), least=1, most=17),
        "the methods or model files to compare",
    )


def evaluate(
    folder: Path, engine: "Engine", parameters: Parameters, progress: Progress
) -> Findings:
    """Figures averaged over all slices. Every method gets the same scans, simulated once."""
    from gloredi.io.cases import find_cases

    engine = engine.varied(also=tuple(dict.fromkeys(parameters.model))[1:])
    engines = [engine.varied(views=count) for count in parameters.views]
    cases = find_cases(folder)
    per_slice: dict[int, dict[str, Any]] = {count: {} for count in parameters.views}
    slices, skipped, digest = 0, [], hashlib.sha256()
    for number, case in enumerate(cases):
        try:
            volume = case.read()
            check_values(volume, engine.settings.check_values)
            stack = engine.stack(volume)
            digest.update(engine.source(stack).describe()["sha256"].encode())
        except GloReDiError as error:
            skipped.append(f"{case.name}: {error}")
            continue
        slices += len(stack.wanted)
        for done, one in enumerate(engines, number * len(engines)):
            part = part_of(progress, done, len(cases) * len(engines), "scans")
            figures = one.process(stack, part).report["per_slice"]
            extend_figures(per_slice[one.settings.views], figures)
    if not slices:
        raise GloReDiError(f"None of the scans can be used. The first, {skipped[0]}")
    rows: list[dict[str, Any]] = [
        {"model": engine.titles[key], "views": count, "metrics": mean_figures(figures)}
        for count, by_method in per_slice.items()
        for key, figures in by_method.items()
    ]
    table: Table = [["Method", "Views", *(column.title for column in COLUMNS)]]
    table += [[row["model"], row["views"], *figure_cells(row["metrics"])] for row in rows]
    ran = engine.provenance({"sha256": digest.hexdigest()})
    where = {"device": ran["device"], "simulator": ran["simulator"]}
    details = {
        "input": ran["input"],
        "methods": ran["methods"],
        "models": {
            one["title"]: where | {"model": one}
            for key, one in ran["methods"].items()
            if key != FBP
        },
        "cases": len(cases) - len(skipped),
        "slices": slices,
        "rows": rows,
    }
    summary = f"Scans: {details['cases']}. Slices: {slices}."
    return Findings(table, details, summary=summary, left_out=skipped)


STUDY = Study(
    "evaluate",
    "evaluation",
    "Compare models and FBP on a folder of scans.",
    Parameters,
    evaluate,
    subject="folder",
    unused=("also",),
)
