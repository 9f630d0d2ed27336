"""One training iteration of GloReDi: the teacher's step, then the student's."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss, mse_loss

from gloredi.ct.scan import Scan
from gloredi.methods.networks.base import Network
from gloredi.runtime.ranks import gathered, own_rank, replicated
from gloredi.runtime.replays import Lane
from gloredi.training.batches import Batch
from gloredi.training.losses import (
    band_vectors,
    contrastive_loss,
    directional_loss,
    draft_loss,
    pixel_loss,
    restoration_loss,
)
from gloredi.training.recipe import Recipe
from gloredi.training.soap import Soap

type _Gradients = list[Tensor | None]
"""For each parameter of an optimiser, if the loss reached it."""


class _Pair(nn.Module):
    def __init__(self, encoder: nn.Module, decoder: nn.Module) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def forward(self, scan: Scan, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The pixel loss, the same with those of earlier stages added, and the representation."""
        encoding = self.encoder(scan)
        loss = pixel_loss(self.decoder(scan, encoding), target)
        stages = draft_loss(encoding.drafts, target) + restoration_loss(
            encoding.restoration, target
        )
        return loss, loss + stages, _distilled_half(encoding.latent)


def _distilled_half(latent: Tensor) -> Tensor:
    return latent[:, : latent.shape[1] // 2].float()


class _Learner:
    """An encoder and a decoder, with their optimiser."""

    def __init__(self, encoder: nn.Module, decoder: nn.Module) -> None:
        self.pair = _Pair(encoder, decoder)
        self.run = replicated(self.pair)
        self.optimiser = Soap(self.pair.parameters())

    def gradients(self, loss: Tensor) -> _Gradients:
        loss.backward()
        found = [parameter.grad for parameter in self.optimiser.parameters]
        for parameter in self.optimiser.parameters:
            parameter.grad = None
        return found

    def learn(self, parts: Sequence[_Gradients], rate: float) -> None:
        """From their sum. If it is not finite, raises FloatingPointError and changes nothing."""
        for part in parts:
            sums, terms = [], []
            for parameter, gradient in zip(self.optimiser.parameters, part, strict=True):
                if parameter.grad is None:
                    parameter.grad = gradient
                elif gradient is not None:
                    sums.append(parameter.grad)
                    terms.append(gradient)
            if sums:
                torch._foreach_add_(sums, terms)
        if not nn.utils.clip_grad_norm_(self.optimiser.parameters, 1.0).isfinite():
            self.pair.zero_grad()
            raise FloatingPointError
        self.optimiser.step(rate)


class Distiller:
    """Trains `network` as the student of the recipe's variant.

    The teacher's decoder is a moving average of the student's (E), the student's own (S), or a
    separate one that learns (P). Variant N has no teacher.
    """

    def __init__(self, network: Network, recipe: Recipe) -> None:
        self._recipe = recipe
        self.student = _Learner(network.encoder, network.decoder)
        # Ranks exchange their gradients, and a teacher's bank grows, so neither can be recorded.
        self._is_recorded = network.is_steady and recipe.variant == "N" and own_rank()[1] == 1
        self._lanes: list[Lane] = []
        self.teacher: _Learner | None = None
        self.banks: dict[str, Tensor] = {}
        """The latest student vectors, apart for each length, since it depends on the slice size."""
        if recipe.variant != "N":
            decoder = network.decoder if recipe.variant == "S" else copy.deepcopy(network.decoder)
            decoder.requires_grad_(recipe.variant != "E")
            self.teacher = _Learner(copy.deepcopy(network.encoder), decoder)

    def _learners(self) -> dict[str, _Learner]:
        return {"student": self.student} | ({"teacher": self.teacher} if self.teacher else {})

    def set_mode(self, settled: bool) -> None:
        """Enter training mode. Once `settled`, batch normalisation keeps its running statistics.

        A batch here is a few slices at one view count, so its own statistics say too much about
        it. Ending on the fixed ones makes the network learn the form in which it will be used.
        """
        for learner in self._learners().values():
            learner.pair.train(not settled)

    def step(self, parts: Sequence[Batch], rate: float) -> float:
        """Returns the student's pixel loss. A teacher takes a step for each of a batch's parts."""
        device, share = parts[0].target.device, 1 / len(parts)
        with self._seeded(device):
            if self._is_recorded:
                self._lanes += [Lane(device) for _ in parts[len(self._lanes) :]]
                lanes = list(zip(self._lanes, parts, strict=False))
                studied = [self._started(lane, part, share, rate) for lane, part in lanes]
                for lane in self._lanes:
                    lane.join()
            else:
                studied = [self._studied(part, share, rate) for part in parts]
        losses, gradients = zip(*studied, strict=True)
        loss = torch.stack(losses).mean().item()
        self.student.learn(gradients, rate)
        return loss

    def _studied(self, part: Batch, share: float, rate: float) -> tuple[Tensor, _Gradients]:
        guide = None
        if self.teacher is not None and part.teacher_scan is not None:
            guide = self.teach(self.teacher, part.teacher_scan, part.target, rate)
        loss, total, latent = self.student.run(part.scan, part.target)
        total = total if guide is None else total + self._pull(latent, guide)
        return loss.detach(), self.student.gradients(share * total)

    def _started(
        self, lane: Lane, part: Batch, share: float, rate: float
    ) -> tuple[Tensor, _Gradients]:
        """The same, on a lane."""
        scan = part.scan

        def work(
            target: Tensor, sinograms: Tensor, variance: Tensor, gaps_mm: Tensor | None = None
        ) -> tuple[Tensor, _Gradients]:
            own = replace(scan, sinograms=sinograms, variance=variance, gaps_mm=gaps_mm)
            return self._studied(Batch(target, own, None), share, rate)

        inputs = [part.target, scan.sinograms, scan.variance, scan.gaps_mm]
        given, case = [one for one in inputs if one is not None], self.student.pair.training
        return lane.start(work, given, scan.projector, case, lambda: scan.projector.is_whole)

    @contextmanager
    def _seeded(self, device: torch.device) -> Iterator[None]:
        """Dropout depends only on the seed, the step and the rank, so a run resumes exactly."""
        key = self._recipe.seed, int(self.student.optimiser.state["steps"]), own_rank()[0]
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            torch.manual_seed(int(np.random.default_rng(key).integers(2**31)))
            yield

    def teach(self, teacher: _Learner, scan: Scan, target: Tensor, rate: float) -> Tensor:
        """The teacher's step. Returns its representation from before the step, saving a pass."""
        if self._recipe.variant == "E":
            followed = self.student.pair.decoder.parameters()
            for own, other in zip(teacher.pair.decoder.parameters(), followed, strict=True):
                own.lerp_(other.detach(), 1 - self._recipe.momentum)
        _, total, latent = teacher.run(scan, target)
        teacher.learn([teacher.gradients(total)], rate)
        return latent.detach()

    def _pull(self, latent: Tensor, guide: Tensor) -> Tensor:
        recipe = self._recipe
        if recipe.distillation != "gloredi":
            return recipe.alpha * (l1_loss if recipe.distillation == "l1" else mse_loss)(
                latent, guide
            )
        loss = recipe.alpha * directional_loss(latent, guide)
        vectors = band_vectors(latent, recipe.band)
        key = str(vectors.shape[1])
        bank = self.banks.get(key, vectors.detach()[:0])
        if len(bank) == recipe.bank:
            teacher_vectors = band_vectors(guide, recipe.band)
            loss = loss + recipe.beta * contrastive_loss(vectors, teacher_vectors, bank)
        fresh = gathered(vectors.detach()).nan_to_num()
        self.banks[key] = torch.cat([fresh, bank])[: recipe.bank]
        return loss

    def state(self) -> dict[str, Tensor]:
        """Every tensor that the next step depends on. Writing into them changes the trainer."""
        tensors = {f"bank.{key}": bank for key, bank in self.banks.items()}
        for role, learner in self._learners().items():
            tensors |= learner.pair.state_dict(prefix=f"{role}.")
            tensors |= {
                f"{role}.soap.{key}": value for key, value in learner.optimiser.state.items()
            }
        return tensors

    def restore(self, tensors: dict[str, Tensor], device: torch.device) -> None:
        banks = {name[5:]: bank for name, bank in tensors.items() if name.startswith("bank.")}
        self.banks = {key: bank.to(device) for key, bank in banks.items()}
        for name, tensor in self.state().items():
            tensor.copy_(tensors[name])
