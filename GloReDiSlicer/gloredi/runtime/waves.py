"""Working through a volume's chunks as a wave, on several lanes of a CPU at once.

Work that reads neighbouring slices pauses at each such link, until the chunks on either side have
come as far. No slice is computed twice, and only the chunks under the wave are in memory.

Lanes each get their own threads: threads that share a chunk wait for each other after every
operation, and very long if another program holds one of their cores.
"""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch


class Ends(NamedTuple):
    """What lies towards the volume's start, and towards its end. None stands for nothing."""

    first: Any
    last: Any


type Linked[T] = Generator[Ends | None, Any, T]
"""At each link it yields its own first and last slice, and is sent the `Ends` just outside them.

It yields None for a mere pause, at which a job can be cancelled.

It may go on in another thread, so it must not pause inside autocast or a like context.
"""


def alone[T](work: Linked[T]) -> T:
    """The result of a chunk that has no neighbours."""
    try:
        next(work)
        while True:
            work.send(Ends(None, None))
    except StopIteration as end:
        return end.value


def in_waves[T](
    start: Callable[[int], Linked[T]],
    count: int,
    lanes: int = 1,
    on_pause: Callable[[], None] = lambda: None,
) -> Generator[T, None, None]:
    """The results of `start(0)` to `start(count - 1)`, in order, computed without gradients.

    `on_pause` is called in the caller's thread. An early end waits only until the next pause.
    """
    wave, delivered = _Wave(start, count), 0
    running: dict[Future[Any], int] = {}
    with _lanes(lanes) as submit:
        while delivered < count:
            while len(running) < lanes and (task := wave.next_task(spare=2 * lanes)):
                running[submit(_advance, *task[1:])] = task[0]
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                wave.record(running.pop(future), future.result())
            if delivered not in wave.results:
                on_pause()
            while delivered in wave.results:
                yield wave.results.pop(delivered)
                delivered += 1


def _advance[T](work: Linked[T], outside: Any) -> Ends | StopIteration | None:
    try:
        with torch.no_grad():
            return work.send(outside)
    except StopIteration as end:
        return end.with_traceback(None)


class _Wave[T]:
    def __init__(self, start: Callable[[int], Linked[T]], count: int) -> None:
        self._start, self._count, self._started = start, count, 0
        self._works: dict[int, Linked[T]] = {}
        self._links: dict[int, int] = {}
        """How many links each unfinished chunk has reached."""
        self._paused: dict[int, bool] = {}
        """Whether each paused chunk is at a link."""
        self._mail: dict[tuple[int, int, int], Any] = {}
        """By the chunk that it is for, the link, and the chunk that it is from."""
        self._longest = 0
        self.results: dict[int, T] = {}

    def next_task(self, spare: int) -> tuple[int, Linked[T], Ends | None] | None:
        """The earliest chunk that can go on, or else a new one while the wave is short enough."""
        for chunk, at_link in sorted(self._paused.items()):
            keys = [(chunk, self._links[chunk], other) for other in (chunk - 1, chunk + 1)]
            if not at_link or all(k in self._mail or not 0 <= k[2] < self._count for k in keys):
                del self._paused[chunk]
                outside = Ends(*(self._mail.pop(key, None) for key in keys)) if at_link else None
                return chunk, self._works[chunk], outside
        if self._started == self._count or len(self._works) >= self._longest + spare:
            return None
        chunk, self._started = self._started, self._started + 1
        self._works[chunk], self._links[chunk] = self._start(chunk), 0
        return chunk, self._works[chunk], None

    def record(self, chunk: int, outcome: Ends | StopIteration | None) -> None:
        if isinstance(outcome, StopIteration):
            self.results[chunk] = outcome.value
            del self._works[chunk], self._links[chunk]
            return
        self._paused[chunk] = outcome is not None
        if outcome is None:
            return
        link = self._links[chunk] = self._links[chunk] + 1
        self._longest = max(self._longest, link)
        for other, end in zip((chunk - 1, chunk + 1), outcome, strict=True):
            if 0 <= other < self._count:
                self._mail[other, link, chunk] = end


@contextmanager
def _lanes(lanes: int) -> Iterator[Callable[..., Future[Any]]]:
    """Gives a pool's `submit`. A single lane is the caller's own thread."""
    if lanes == 1:
        yield _at_once
        return
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(
        lanes, initializer=torch.set_num_threads, initargs=(max(1, threads // lanes),)
    )
    try:
        yield pool.submit
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # a lane's count also becomes that of any later thread


def _at_once[T](work: Callable[..., T], *arguments: Any) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(work(*arguments))
    return future
