"""The files of a training run, and how they take the place of an earlier run's."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from gloredi.errors import GloReDiError
from gloredi.io.folders import check_destination, claimed, discard_stage, swap_in, undo_swap
from gloredi.methods.catalogue import model_path
from gloredi.methods.tensor_file import read_tensors
from gloredi.runtime.files import real_path, refuse_existing, writing
from gloredi.settings import OVERWRITE
from gloredi.training.loop import checkpoint_path
from gloredi.training.recipe import RESUME, Recipe
from gloredi.training.starting import starting_model


class RunFiles(NamedTuple):
    slices: Path
    curves: Path
    checkpoint: Path
    model: Path

    @classmethod
    def of(cls, model: Path) -> "RunFiles":
        slices, curves = model.with_suffix(".slices.npz"), model.with_suffix(".curves.png")
        return cls(slices, curves, checkpoint_path(model), model)


class Start(NamedTuple):
    files: RunFiles
    resume: bool


@contextmanager
def claimed_run(
    data: Path, output: Path, recipe: Recipe, resume: bool, overwrite: bool
) -> Iterator[Start]:
    """Holds `output` for one run, and says where that is to write.

    A run that replaces another works in a folder beside it, and moves in once it has finished.
    """
    if output.suffix != ".safetensors":
        raise GloReDiError(f"A model file's name ends in .safetensors, and {output.name} does not.")
    stage = output.with_suffix(".unfinished")
    final, aside = RunFiles.of(output), RunFiles.of(stage / output.name)
    with claimed(output.parent, [output.name], overwrite=True):
        with writing(output):
            undo_swap(stage)
        latest = aside if aside.checkpoint.exists() else final
        if resume and not latest.checkpoint.exists():
            if output.exists():
                raise GloReDiError(
                    f"There is no {final.checkpoint} to resume from. Use "
                    f"{Recipe.mention('init')} to go on from the model."
                )
            resume = False  # the run was stopped before its first step
        if not resume:
            _check_new_run(final, latest.checkpoint, recipe, overwrite)
            check_destination(output.parent, [stage.name], True, [data, *_starting_file(recipe)])
            latest = aside if output.exists() or final.checkpoint.exists() else final
        if latest is final or not resume:
            discard_stage(stage)
        if latest is final:
            yield Start(final, resume)
            return
        try:
            yield Start(aside, resume)
            outdated = [path.name for path in final if real_path(path) != real_path(data)]
            with writing(output):
                swap_in(stage, [path.name for path in aside if path.exists()], outdated)
        finally:
            _leave(stage, aside)


def _starting_file(recipe: Recipe) -> list[Path]:
    return [model_path(recipe.init)] if recipe.init else []


def _check_new_run(files: RunFiles, checkpoint: Path, recipe: Recipe, overwrite: bool) -> None:
    starting_model(recipe)
    check_destination(files.model.parent, [files.model.name], True, _starting_file(recipe))
    if checkpoint.exists() and not overwrite:
        raise GloReDiError(
            f"{checkpoint} is of an earlier run. Use {RESUME.mention()}, or {OVERWRITE.mention()}."
        )
    for path in (files.model, files.curves):
        refuse_existing(path, overwrite)


def _leave(stage: Path, files: RunFiles) -> None:
    """Keeps `stage` only if it holds training that could be resumed."""
    with writing(stage):
        undo_swap(stage)
    steps = 0
    with suppress(GloReDiError):
        steps = read_tensors(files.checkpoint, "checkpoint")[0]["history"]["steps"]
    if not steps:
        discard_stage(stage)
        return
    logging.getLogger("gloredi").warning(
        "The earlier model is unchanged. The new run is in %s; use %s to finish it.",
        stage,
        RESUME.mention(),
    )
