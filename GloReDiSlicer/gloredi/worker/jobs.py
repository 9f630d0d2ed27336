"""The worker's jobs. Each imports what it alone needs, so that the first preview comes soon."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from gloredi.pipeline import process_stack
from gloredi.pipeline.engine import Engine
from gloredi.progress import Progress
from gloredi.settings import Settings
from gloredi.worker.exchange import PICTURE, put, take_stack

Json = dict[str, Any]


def process(stack: Json, settings: Json, progress: Progress) -> Json:
    images, report = process_stack(take_stack(**stack), Engine(Settings.of(**settings)), progress)
    for name, image in images.items():
        put(stack["folder"], name, image)
    return {"images": list(images), "report": report}


def sweep(stack: Json, settings: Json, views: list[int], window: str, progress: Progress) -> Json:
    from gloredi.studies.studies import sweep_study

    picture = Path(stack["folder"], PICTURE)
    return sweep_study(
        take_stack(**stack), Settings.of(**settings), views, window, picture, progress
    )


def lesion(
    stack: Json,
    disc: list[float],
    settings: Json,
    views: list[int],
    window: str,
    progress: Progress,
) -> Json:
    from gloredi.studies.lesion import Lesion
    from gloredi.studies.studies import lesion_study

    picture, checked = Path(stack["folder"], PICTURE), Settings.of(**settings)
    return lesion_study(
        take_stack(**stack), Lesion(*disc), checked, views, window, picture, progress
    )


def batch(
    folder: str, output: str, settings: Json, progress: Progress, **options: Any
) -> list[Any]:
    from gloredi.pipeline.batch import process_folder

    outcomes = process_folder(
        Path(folder), Path(output), Settings.of(**settings), progress=progress, **options
    )
    return [outcome._asdict() for outcome in outcomes]


def evaluate(
    folder: str, settings: Json, views: list[int], models: list[str], progress: Progress
) -> Json:
    from gloredi.studies import evaluation

    return evaluation.evaluate(Path(folder), Settings.of(**settings), views, models, progress)


def train(folder: str, output: str, recipe: Json, progress: Progress, **options: Any) -> Json:
    from gloredi.training.job import train_model
    from gloredi.training.recipe import Recipe

    return train_model(
        Path(folder), Path(output), Recipe.of(**recipe), progress=progress, **options
    )


_JOBS: list[Callable[..., Any]] = [process, sweep, lesion, batch, evaluate, train]
JOBS = {job.__name__: job for job in _JOBS}
