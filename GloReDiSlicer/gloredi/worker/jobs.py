"""The worker's jobs. Each imports what it alone needs, so that the first preview comes soon."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gloredi.pipeline.engine import Engine
from gloredi.progress import Progress
from gloredi.settings import Settings
from gloredi.worker.exchange import PICTURE, put, take_stack, take_volume
from gloredi.worker.messages import Json
from gloredi.worker.scoring import score

if TYPE_CHECKING:
    from gloredi.reading.analysis import Unblinded
    from gloredi.training.job import Summary


def process(stack: Json, settings: Json, progress: Progress) -> Json:
    images, report = Engine(Settings.of(**settings)).process(take_stack(**stack), progress)
    for name, image in images.items():
        put(stack["folder"], name, image)
    return {"images": list(images), "report": report}


def study(name: str, subject: Json | str, options: Json, folder: str, progress: Progress) -> Json:
    """`subject` is from `put_volume`, or a folder's path. A picture is left in `folder`."""
    from gloredi.studies.running import run_study

    taken = subject if isinstance(subject, str) else take_volume(**subject)
    options = {k: take_volume(**v) if isinstance(v, dict) else v for k, v in options.items()}
    result = run_study(name, taken, progress, **options)
    Path(folder, PICTURE).write_bytes(result.picture)
    return {"record": result.record, "left_out": result.left_out, "tables": result.tables}


def batch(
    folder: str, output: str, settings: Json, progress: Progress, **options: Any
) -> list[Any]:
    from gloredi.pipeline.batch import process_folder

    outcomes = process_folder(
        Path(folder), Path(output), Settings.of(**settings), progress=progress, **options
    )
    return [outcome._asdict() for outcome in outcomes]


def train(folder: str, output: str, recipe: Json, progress: Progress, **options: Any) -> "Summary":
    from gloredi.training.job import train_model
    from gloredi.training.recipe import Recipe

    return train_model(
        Path(folder), Path(output), Recipe.of(**recipe), progress=progress, **options
    )


def blind(progress: Progress, **arguments: Any) -> Json:
    from gloredi.reading.preparation import prepare_reading

    return prepare_reading(progress=progress, **arguments)._asdict()


def unblind(progress: Progress, **arguments: Any) -> "Unblinded":
    from gloredi.reading.unblinding import unblind_reading

    return unblind_reading(**arguments)


_JOBS: list[Callable[..., Any]] = [process, study, batch, train, blind, unblind, score]
JOBS = {job.__name__: job for job in _JOBS}
