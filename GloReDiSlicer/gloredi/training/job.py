"""Training as the interfaces offer it: from a folder of scans to a model file and its curves."""

from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import TypedDict

from gloredi.methods.tensor_file import read_tensors
from gloredi.progress import Progress, silent
from gloredi.runtime.device import choose_device
from gloredi.runtime.ranks import own_rank, process_group
from gloredi.runtime.together import on_first_rank
from gloredi.training.history import History
from gloredi.training.loop import train
from gloredi.training.recipe import Recipe
from gloredi.training.run_files import Start, claimed_run
from gloredi.training.slice_cache import SliceCache


class Summary(TypedDict):
    model: str
    steps: int
    minutes: float
    device: str
    start_psnr_db: float | None
    """Of the starting weights, if they were scored on the same scans as the best ones."""
    best_psnr_db: float | None
    training_patients: int
    held_out_patients: int
    skipped: list[str]
    message: str


def train_model(
    data: Path,
    output: Path,
    recipe: Recipe,
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Summary:
    """`data` is a folder of scans, or a file of prepared slices."""
    with ExitStack() as held, process_group(choose_device(recipe.device).torch):
        claim = claimed_run(data, output, recipe, resume, overwrite)
        start = on_first_rank(lambda: held.enter_context(claim))
        prepared, skipped = data, []
        if data.suffix != ".npz":
            prepared = start.files.slices
            skipped = on_first_rank(_prepare, data, start, recipe, overwrite, progress)
        with closing(SliceCache(prepared)) as cache:
            patients = [
                len(set(cache.patients[part])) for part in cache.split(recipe.validation_share)
            ]
            history = train(cache, start.files.model, recipe, start.resume, progress)
        if own_rank()[0] == 0 and find_spec("matplotlib"):  # a bare server may lack it
            from gloredi.training.curves import save_curves

            save_curves(history, start.files.curves)
    start_scores = history.start_psnr_db.values()
    summary: Summary = {
        "model": str(output),
        "steps": history.steps,
        "minutes": history.seconds / 60,
        "device": history.device,
        "start_psnr_db": fmean(start_scores) if start_scores else None,
        "best_psnr_db": history.best_psnr_db,
        "training_patients": patients[0],
        "held_out_patients": patients[1],
        "skipped": skipped,
        "message": "",
    }
    return summary | {"message": _describe(summary, history)}


def _prepare(
    folder: Path, start: Start, recipe: Recipe, overwrite: bool, progress: Progress
) -> list[str]:
    from gloredi.training.preparation import prepare, prepare_to_resume

    draws = recipe.steps and recipe.steps * recipe.batch * own_rank()[1]
    if not start.resume:
        return prepare(folder, start.files.slices, draws, progress, overwrite)
    saved, _ = read_tensors(start.files.checkpoint, "checkpoint")
    share = Recipe.stored(saved["recipe"]).validation_share
    return prepare_to_resume(folder, start.files.slices, saved["data"], share, draws, progress)


def _describe(summary: Summary, history: History) -> str:
    text = f"Trained {summary['steps']} steps in {summary['minutes']:.1f} minutes"
    text += f" on {summary['device']}."
    text += f" Patients: {summary['training_patients']} to train, "
    text += f"{summary['held_out_patients']} held out."
    start, best = summary["start_psnr_db"], summary["best_psnr_db"]
    if best is not None:
        text += f" PSNR on those: {best:.2f} dB"
        if history.kept_step != 0:
            text += "." if start is None else f", from {start:.2f}."
        elif history.worse_at:
            text += (
                f". The new weights were better on average but worse at {history.worse_at}, so "
                "the starting weights were kept."
            )
        else:
            text += ", no better, so the starting weights were kept."
    return f"{text} The model is {summary['model']}"
