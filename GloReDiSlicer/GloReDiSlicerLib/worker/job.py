"""A piece of work that the worker will do, is doing or has done."""

import time
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, Protocol

from gloredi.errors import Cancelled, interface_in_use, using
from gloredi.progress import Progress


class Queue(Protocol):
    """What a job needs of whatever runs it."""

    def withdraw(self, job: "Job[Any]") -> None: ...

    def poll(self) -> None: ...


class Job[T]:
    """`prepare` makes the worker's arguments, and `finish` the result from its reply.

    Both get the job's own folder. `prepare` is called as the job is submitted, so that a job which
    has to wait still gets the voxels that it was asked for. A job that `givesWay` is cancelled when
    any other is submitted.
    """

    def __init__(
        self,
        queue: Queue,
        name: str,
        prepare: Callable[[Path], dict[str, Any]],
        finish: Callable[[Any, Path], T],
        progress: Progress | None,
        givesWay: bool = False,
    ) -> None:
        self._queue = queue
        self.name, self.prepare, self.finish = name, prepare, finish
        self.givesWay, self.interface = givesWay, interface_in_use()
        self._progress = progress
        self._listeners: list[Callable[[Job[T]], None]] = []
        self._result: T
        self._began: tuple[float, float] | None = None
        self.share, self.label = 0.0, ""
        self.isDone = False
        self.error: BaseException | None = None
        """Why it ended early, or is about to: `Cancelled`, or what it failed with."""

    @property
    def secondsLeft(self) -> float | None:
        if self._began is None or self.share <= self._began[1]:
            return None
        return (
            (time.monotonic() - self._began[0]) * (1 - self.share) / (self.share - self._began[1])
        )

    def onChange(self, listener: Callable[["Job[T]"], None]) -> None:
        """Call `listener` now, on progress, and at the end."""
        self._listeners.append(listener)
        listener(self)

    def cancel(self, reason: BaseException | None = None) -> None:
        """Nothing of a cancelled job reaches the scene, even if the worker has just finished it."""
        if not self.isDone and self.error is None:
            self.error = reason or Cancelled("The job was cancelled.")
            self._queue.withdraw(self)

    def wait(self) -> T:
        """Returns the result, or raises. Slicer stays responsive meanwhile."""
        try:
            while not self.isDone:
                self._queue.poll()
        except KeyboardInterrupt:
            self.cancel()
            raise
        if self.error is not None:
            raise self.error
        return self._result

    def report(self, done: float, total: float, label: str) -> None:
        if self._began is None or done / total < self.share:  # a new phase
            self._began = time.monotonic(), done / total
        self.share, self.label = done / total, label
        try:
            if self._progress is not None and self.error is None:
                self._progress(done, total, label)
        except Exception as error:
            self.cancel(error)
        self.notify()

    def end(self, reply: Any, folder: Path | None, error: BaseException | None) -> None:
        self.error = self.error or error
        try:
            if self.error is None and folder is not None:
                with using(self.interface):
                    self._result = self.finish(reply, folder)
        except Exception as failure:
            self.error = failure
        self.isDone = True

    def notify(self) -> None:
        for listener in list(self._listeners):
            listener(self)


def blocking[**P, T](start: Callable[P, Job[T]]) -> Callable[P, T]:
    """The form of a `start...` method that waits, and returns the result or raises."""

    @wraps(start)
    def run(*arguments: P.args, **options: P.kwargs) -> T:
        return start(*arguments, **options).wait()

    return run
