"""The course of a training run."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from gloredi.runtime.files import atomic_file
from gloredi.training.history import History


def save_curves(history: History, path: Path) -> None:
    figure = Figure((10, 4), 100, layout="constrained")
    loss, score = figure.subplots(1, 2)
    # Each step has another view count, so single losses scatter far more than they fall.
    groups = np.array_split(np.arange(history.steps), min(history.steps, 60))
    losses = np.array(history.losses)
    loss.plot([group[-1] + 1 for group in groups], [losses[group].mean() for group in groups], ".-")
    loss.set(xlabel="Step", ylabel="Pixel loss", title="Training")
    score.plot(*np.reshape(history.validations, (-1, 2)).T, "o-")
    score.set(xlabel="Step", ylabel="PSNR (dB)", title="Held-out patients")
    with atomic_file(path) as partial:
        figure.savefig(partial, format="png")
