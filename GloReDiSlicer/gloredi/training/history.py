"""The course of a training run, and which of its weights are kept."""

from dataclasses import dataclass, field
from statistics import fmean

TOLERATED_LOSS_DB = 0.1
"""Fine-tuned weights are not kept if any group of the validation loses more than this."""


@dataclass
class History:
    """How far a run has come. With the weights, it is all that a checkpoint needs.

    There is no generator state to keep: each step seeds its own from the step's number.
    """

    steps: int = 0
    seconds: float = 0
    losses: list[float] = field(default_factory=list)
    validations: list[list[float]] = field(default_factory=list)
    """Pairs of a step and the mean PSNR there."""
    slices: int = 0
    start_psnr_db: dict[str, float] = field(default_factory=dict)
    """Of the starting weights in each group of the validation, when fine-tuning."""
    floors_db: dict[str, float] = field(default_factory=dict)
    """What stands in for those, if the run's start was scored on other scans."""
    kept_step: int | None = None
    """Whose weights the model file holds."""
    worse_at: str | None = None
    """The group for which the last weights were not kept, though they were better on average."""
    validated_share: float = 0
    validation_seconds: float = 0
    device: str = ""

    @property
    def best_psnr_db(self) -> float | None:
        """Of the weights that were kept."""
        kept = (score for step, score in self.validations if self.kept_step in (None, step))
        return max(kept, default=None)

    def judge(self, scores: dict[str, float]) -> bool:
        """Records the validation of the present step. Returns whether its weights are the best."""
        score, best = fmean(scores.values()), self.best_psnr_db
        self.validations.append([self.steps, score])
        if self.steps == 0:
            self.start_psnr_db = scores
        is_better = best is None or score > best
        floors = self.start_psnr_db or self.floors_db
        losses = {group: floor - scores[group] for group, floor in floors.items()}
        worst = max(losses, key=losses.__getitem__, default="")
        self.worse_at = worst if is_better and losses.get(worst, 0) > TOLERATED_LOSS_DB else None
        return is_better and self.worse_at is None
