"""Work that a GPU repeats from a recording, a CUDA graph.

A training step is some ten thousand small kernels, which Python launches far more slowly than a
card runs them. A recording is one launch, and several can run side by side.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, wraps
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

_BEING_READ: list[list[object]] = []
"""For each recording under way, the constants that it has read."""


def constant[**P, T](count: int) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """An `lru_cache` of tensors. A recording knows only their addresses, so it keeps them alive."""

    def decorate(make: Callable[P, T]) -> Callable[P, T]:
        cached: Callable[..., T] = lru_cache(maxsize=count)(make)

        @wraps(make)
        def get(*arguments: P.args, **options: P.kwargs) -> T:
            value = cached(*arguments, **options)
            for read in _BEING_READ:
                read.append(value)
            return value

        return get

    return decorate


def can_record(device: torch.device) -> bool:
    return device.type == "cuda"


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    result: Any
    constants: list[object]


class Lane:
    """Runs one piece of work at a time, beside those of other lanes. Its recordings share memory.

    On a CPU it only calls the work.
    """

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device) if can_record(device) else None
        self._recordings: WeakKeyDictionary[object, dict[Hashable, _Recording]]
        self._recordings = WeakKeyDictionary()

    def start[T](
        self,
        work: Callable[..., T],
        inputs: Sequence[Tensor],
        owner: object,
        case: Hashable,
        is_steady: Callable[[], bool] = lambda: True,
    ) -> T:
        """`work(*inputs)`, whose tensors may be read from `join` until the next start.

        It is recorded for each `case` of an `owner`, which holds all else that it reads, and for as
        long as that lives. `is_steady` says, after a first run, that a second would launch the same
        kernels and never wait for one.
        """
        if self._stream is None:
            return work(*inputs)
        self._stream.wait_stream(torch.cuda.current_stream(self._stream.device))
        with torch.cuda.stream(self._stream):
            own = self._recordings.setdefault(owner, {})
            if recording := own.get(case):
                torch._foreach_copy_(recording.inputs, list(inputs))
                recording.graph.replay()
                return recording.result
            result = work(*inputs)
            if is_steady():
                own[case] = self._record(work, [one.clone() for one in inputs])
            return result

    def join(self) -> None:
        if self._stream is not None:
            torch.cuda.current_stream(self._stream.device).wait_stream(self._stream)

    def _record(self, work: Callable[..., Any], inputs: list[Tensor]) -> _Recording:
        pools = (one.graph.pool() for own in self._recordings.values() for one in own.values())
        graph, constants = torch.cuda.CUDAGraph(), list[object]()
        # Another thread may meanwhile be fetching the next batch.
        graph.capture_begin(next(pools, None), capture_error_mode="thread_local")
        _BEING_READ.append(constants)
        try:
            result = work(*inputs)
        finally:
            _BEING_READ.pop()
            graph.capture_end()
        return _Recording(graph, inputs, result, constants)
