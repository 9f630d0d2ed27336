"""One training iteration of GloReDi: the teacher's step, then the student's."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss, mse_loss

from gloredi.ct.scan import Scan
from gloredi.methods.networks.base import Network
from gloredi.runtime.ranks import gathered, own_rank, replicated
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

    def learn(self, loss: Tensor, rate: float) -> None:
        """Raises FloatingPointError, with no weight changed, if the gradient is not finite."""
        loss.backward()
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

    def step(self, batch: Batch, rate: float) -> float:
        """Returns the student's pixel loss."""
        guide = None
        with self._seeded(batch.target.device):
            if self.teacher is not None and batch.teacher_scan is not None:
                guide = self.teach(self.teacher, batch.teacher_scan, batch.target, rate)
            loss, total, latent = self.student.run(batch.scan, batch.target)
        self.student.learn(total if guide is None else total + self._pull(latent, guide), rate)
        return loss.item()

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
        teacher.learn(total, rate)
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
