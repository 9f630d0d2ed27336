"""Training as the interfaces offer it: from a folder of scans to a model file and its curves."""

from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gloredi.errors import GloReDiError
from gloredi.io.folders import check_destination
from gloredi.methods.catalogue import model_path
from gloredi.progress import Progress, silent
from gloredi.runtime.device import choose_device
from gloredi.runtime.files import refuse_existing
from gloredi.runtime.ranks import exchanged, own_rank, process_group
from gloredi.settings import OVERWRITE
from gloredi.training.loop import checkpoint_path, starting_model, train
from gloredi.training.recipe import RESUME, Recipe
from gloredi.training.slice_cache import SliceCache


def train_model(
    data: Path,
    output: Path,
    recipe: Recipe,
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """`data` is a folder of scans, or a file of prepared slices. Returns a summary of the run."""
    if output.suffix != ".safetensors":
        raise GloReDiError(f"A model file's name ends in .safetensors, and {output.name} does not.")
    checkpoint, curves = checkpoint_path(output), output.with_suffix(".curves.png")
    if resume and not checkpoint.exists():
        if output.exists():
            raise GloReDiError(
                f"There is no {checkpoint} to resume from. Use {Recipe.mention('init')} to go on "
                "from the model."
            )
        resume = False  # the run was stopped before its first step
    if not resume:
        starting_model(recipe)
        check_destination(
            output.parent, [output.name], True, [model_path(recipe.init)] if recipe.init else []
        )
        if checkpoint.exists() and not overwrite:
            raise GloReDiError(
                f"{checkpoint} is of an earlier run. Use {RESUME.mention()}, or "
                f"{OVERWRITE.mention()}."
            )
        for path in (output, curves):
            refuse_existing(path, overwrite)
    rank, ranks = own_rank()
    with process_group(choose_device(recipe.device).torch):
        exchanged(None)  # no rank writes until all have looked
        skipped: list[str] = []
        prepared = data if data.suffix == ".npz" else output.with_suffix(".slices.npz")
        if prepared != data and rank == 0:
            from gloredi.training.preparation import prepare

            draws = recipe.steps and recipe.steps * recipe.batch * ranks
            skipped = prepare(data, prepared, draws, progress, overwrite, resume)
        exchanged(None)
        with closing(SliceCache(prepared)) as cache:
            patients = [
                len(set(cache.patients[part])) for part in cache.split(recipe.validation_share)
            ]
            history = train(cache, output, recipe, resume, progress)
    if rank == 0 and find_spec("matplotlib"):  # a bare server may lack it
        from gloredi.training.curves import save_curves

        save_curves(history, curves)
    scores = history.validations
    summary = {
        "model": str(output),
        "steps": history.steps,
        "minutes": history.seconds / 60,
        "start_psnr_db": scores[0][1] if scores and scores[0][0] == 0 else None,
        "best_psnr_db": history.best_psnr_db,
        "training_patients": patients[0],
        "held_out_patients": patients[1],
        "skipped": skipped,
    }
    return summary | {"message": _describe(summary)}


def _describe(summary: dict[str, Any]) -> str:
    text = f"Trained {summary['steps']} steps in {summary['minutes']:.1f} minutes."
    text += f" Patients: {summary['training_patients']} to train, "
    text += f"{summary['held_out_patients']} held out."
    start, best = summary["start_psnr_db"], summary["best_psnr_db"]
    if best is not None:
        text += f" PSNR on those: {best:.2f} dB"
        if start is not None:
            text += (
                f", from {start:.2f}"
                if best > start
                else ", no better, so the starting weights were kept"
            )
        text += "."
    return f"{text} The model is {summary['model']}"
