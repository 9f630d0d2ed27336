"""Going on with a training whose GPU has run out of memory."""

from collections.abc import Callable

from gloredi.errors import GloReDiError
from gloredi.progress import Progress
from gloredi.runtime.device import Device, choose_device
from gloredi.runtime.gpu_memory import CPU_INSTEAD, Shortage, release
from gloredi.runtime.ranks import own_rank
from gloredi.training.recipe import RESUME, Recipe


def recovering[T](
    attempt: Callable[[Device, bool, Progress], T], request: str, resume: bool, progress: Progress
) -> T:
    """`attempt(device, resume, progress)`, and if need be again on the CPU, from its checkpoint.

    A smaller batch would be another training, so that is left to the user.
    """

    def on_gpu(done: float, total: float, label: str) -> None:
        nonlocal resume
        resume = True  # a run saves before its first step; an older checkpoint is another run's
        progress(done, total, label)

    def on_cpu(done: float, total: float, label: str) -> None:
        progress(done, total, f"{label}, on the {CPU_INSTEAD.description}")

    with Shortage():
        return attempt(choose_device(request), resume, on_gpu)
    release()
    if request == "auto" and own_rank()[1] == 1:
        return attempt(CPU_INSTEAD, resume, on_cpu)
    raise GloReDiError(
        f"The GPU has too little free memory to train. Free it and use {RESUME.mention()}, start "
        f"again with a smaller {Recipe.mention('batch')} or {Recipe.mention('patch')}, or use "
        f"{Recipe.mention('device', 'cpu')}."
    )
