"""The training run: budget, schedule, validation, checkpoints and the best model."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from gloredi.errors import Cancelled, GloReDiError
from gloredi.methods.model import Model, load_model
from gloredi.methods.tensor_file import read_tensors, write_tensors
from gloredi.progress import Progress, silent
from gloredi.runtime.device import Device
from gloredi.runtime.ranks import exchanged, own_rank, process_group
from gloredi.training.batches import Batch, Batches
from gloredi.training.distillation import Distiller
from gloredi.training.feed import steps_from
from gloredi.training.history import History
from gloredi.training.recipe import Recipe
from gloredi.training.recovery import recovering
from gloredi.training.slice_cache import SliceCache
from gloredi.training.starting import freeze_all_but_links, starting_model
from gloredi.training.validation import Validation

CHECKPOINT_SECONDS = 120
VALIDATIONS = 8
WARM_UP_STEPS = 40
FAILURES_IN_A_ROW = 5


def checkpoint_path(output: Path) -> Path:
    return output.with_suffix(".checkpoint")


def train(
    cache: SliceCache,
    output: Path,
    recipe: Recipe,
    resume: bool = False,
    progress: Progress = silent,
    validate: bool = True,
) -> History:
    """Train on prepared slices. `output` always holds the best model so far.

    Unless it may `validate`, the held-out patients stay unseen, and the last weights are kept.
    """

    def attempt(device: Device, resume: bool, progress: Progress) -> History:
        with process_group(device.torch):
            run = _Run(cache, output, recipe, device.torch, resume, validate)
            run.history.device = device.description
            try:
                run.finish(progress)
            except Cancelled:
                run.save_checkpoint()
                raise
        return run.history

    return recovering(attempt, recipe.device, resume, progress)


class _Run:
    def __init__(
        self,
        cache: SliceCache,
        output: Path,
        recipe: Recipe,
        device: torch.device,
        resume: bool,
        validate: bool,
    ) -> None:
        self._output, self._recipe, self._data = output, recipe, cache.fingerprint
        self._rank, self._ranks = own_rank()
        self.history = History()
        if resume:
            saved, tensors = read_tensors(checkpoint_path(output), "checkpoint")
            # What the run began from is in the checkpoint, so it need not be named again.
            began_from = {name: saved["recipe"][name] for name in ("init", "model", "blocks")}
            variant = recipe.variant or saved["recipe"]["variant"]
            recipe = self._recipe = replace(recipe, variant=variant, **began_from)
            self._check_same_run(saved)
            self._model, self.history = Model.described(saved["model"]), History(**saved["history"])
            self.history.slices = self.history.slices or self.history.steps * recipe.batch
        else:
            self._model = starting_model(recipe)
            recipe = self._recipe = replace(recipe, variant=recipe.implied_variant)
        self._model.network.place(device)
        if recipe.links_only:
            freeze_all_but_links(self._model)
        self._distiller = Distiller(self._model.network, recipe)
        if resume:
            self._distiller.restore(tensors, device)
        training, held_out = cache.split(recipe.validation_share)
        self._batches = Batches(cache, training, self._model, recipe, device, self._rank)
        self._validation = None
        if validate and len(held_out) and self._rank == 0:
            self._validation = Validation(cache, held_out, self._model, recipe, device)
        if self._validation and self.history.validations and self.history.kept_step is None:
            self._score_kept_model_anew(self._validation, device)

    def _score_kept_model_anew(self, validation: Validation, device: torch.device) -> None:
        """A checkpoint that does not name its kept step holds scores from other scans."""
        kept = max(self.history.validations, key=lambda pair: pair[1])
        self.history.kept_step = int(kept[0])
        network = load_model(str(self._output)).network if self._output.exists() else None
        scores = validation.psnr_db(network.to(device)) if network else {}
        kept[1] = fmean(scores.values()) if scores else 0
        if self._recipe.init is not None:  # its start is gone, so no group may fall below these
            self.history.floors_db = scores

    def _check_same_run(self, saved: dict[str, Any]) -> None:
        afresh = f"use {Recipe.mention('init')} to start a new run from its model"
        if difference := Recipe.stored(saved["recipe"]).difference(self._recipe):
            raise GloReDiError(
                f"The checkpoint was made with {difference}. Resume with the same settings, or "
                f"{afresh}."
            )
        if saved["data"] != self._data:
            raise GloReDiError(
                f"The training scans have changed since the checkpoint, so {afresh}."
            )

    def _share(self) -> float:
        """How much of the budget is spent."""
        if self._recipe.steps is not None:
            return self.history.steps / self._recipe.steps
        return self.history.seconds / (60 * (self._recipe.minutes or math.inf))

    def _rate(self) -> float:
        recipe = self._recipe
        peak = recipe.rate or (5e-4 if recipe.init else 2e-3)
        warm_up = min(WARM_UP_STEPS, (recipe.steps or math.inf) / 8)
        decay = (1 - self._share()) / recipe.decay if recipe.decay else 1
        return peak * min(1, (self.history.steps + 1) / warm_up) * min(1, decay)

    def finish(self, progress: Progress) -> None:
        with closing(steps_from(self._batches, self.history.steps)) as steps:
            self._spend_budget(steps, progress)

    def _spend_budget(self, steps: Iterator[Sequence[Batch]], progress: Progress) -> None:
        history = self.history
        began = time.monotonic() - history.seconds
        if history.steps == 0:
            if self._recipe.init is not None:  # a fine-tuned model must beat its start
                self._validate()
            self.save_checkpoint()
        saved_at, failures = history.seconds, 0
        while history.steps == 0 or self._share() < 1:
            best = history.best_psnr_db
            label = f"step {history.steps}" + ("" if best is None else f", best {best:.2f} dB")
            progress(self._share(), 1, label)
            self._distiller.set_mode(settled=self._recipe.init is not None or self._share() > 0.5)
            parts = next(steps)
            try:
                loss = self._distiller.step(parts, self._rate())
                history.slices += sum(len(part.target) for part in parts) * self._ranks
                history.losses.append(round(loss, 4))
                failures = 0
            except FloatingPointError:
                history.losses.append(math.nan)
                failures += 1
            history.steps += 1
            history.seconds = exchanged(time.monotonic() - began)[0]
            if failures == FAILURES_IN_A_ROW or (failures and self._share() >= 1):
                raise self._diverged()
            if failures:
                continue
            validate = self._share() >= 1 or self._validation_is_due()
            if validate:
                self._validate()
            if validate or history.seconds > saved_at + CHECKPOINT_SECONDS:
                self.save_checkpoint()
                saved_at = history.seconds
        progress(1, 1, f"step {history.steps}")

    def _diverged(self) -> GloReDiError:
        return GloReDiError(
            f"Training stopped at step {self.history.steps}: the loss is not finite. The best "
            f"model and the last checkpoint are kept. Use {Recipe.mention('rate')} to start "
            "again with a lower rate."
        )

    def _validation_is_due(self) -> bool:
        """At each eighth of the budget, as long as that takes under a tenth of the time."""
        history = self.history
        return (
            history.steps >= 20
            and self._share() >= history.validated_share + 1 / VALIDATIONS
            and history.validation_seconds < history.seconds / 10
        )

    def _validate(self) -> None:
        history = self.history
        history.validated_share = self._share()
        if self._rank:
            return
        if self._validation is not None and not self._is_best(self._validation):
            return
        history.kept_step = history.steps
        if history.steps == 0 and self._recipe.init is not None:
            load_model(self._recipe.init).save(self._output)  # which claims no more than before
            return
        settings = self._recipe.options()
        del settings["init"], settings["device"]  # a path can name a person
        leg = {
            "settings": settings,
            "steps": history.steps,
            "slices": history.slices,
            "minutes": round(history.seconds / 60, 2),
            "validation_psnr_db": history.best_psnr_db,
        }
        replace(self._model, training=[*self._model.training, leg]).save(self._output)

    def _is_best(self, validation: Validation) -> bool:
        began = time.monotonic()
        scores = validation.psnr_db(self._model.network)
        self.history.validation_seconds += time.monotonic() - began
        if not all(map(math.isfinite, scores.values())):
            raise self._diverged()
        return self.history.judge(scores)

    def save_checkpoint(self) -> None:
        if self._rank:
            return
        tensors = {name: tensor.clone() for name, tensor in self._distiller.state().items()}
        if all(tensor.isfinite().all() for tensor in tensors.values()):
            description = {
                "recipe": self._recipe.options(),
                "data": self._data,
                "model": self._model.description(),
                "history": asdict(self.history),
            }
            path = checkpoint_path(self._output)
            write_tensors(path, "checkpoint", description, tensors)
