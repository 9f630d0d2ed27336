"""A sparse matrix that multiplies dense columns on any device, in bounded memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import batched
from threading import Lock, RLock
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

KEPT_BYTES = 2560 * 2**20
"""For one scan. Rows past this are computed again at every product: slower, but bounded."""
_BLOCKS_PER_BAND = 32
"""Blocks are built small to stay in cache, and used large to keep every core busy."""


@dataclass
class Allowance:
    """The memory of a group of matrices, which take it in the order of their first use."""

    bytes: int = KEPT_BYTES
    spent: int = 0
    is_short: bool = False
    """Whether some rows have not been kept."""
    lock: RLock = field(default_factory=RLock)

    def spend(self, count: int) -> None:
        with self.lock:
            self.spent += count


class Rows(NamedTuple):
    """Consecutive rows in compressed form: row i is entries offsets[i] to offsets[i + 1]."""

    columns: Tensor
    weights: Tensor
    offsets: Tensor

    @classmethod
    def counted(cls, columns: Tensor, weights: Tensor, counts: Tensor) -> "Rows":
        offsets = torch.nn.functional.pad(counts.cumsum(0), (1, 0))
        return cls(columns, weights, offsets.int())

    @classmethod
    def joined(cls, parts: list["Rows"]) -> "Rows":
        return cls.counted(
            torch.cat([part.columns for part in parts]),
            torch.cat([part.weights for part in parts]),
            torch.cat([part.offsets.diff() for part in parts]),
        )

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)

    def to(self, device: torch.device) -> "Rows":
        return Rows(*(part.to(device) for part in self))

    def times(self, dense: Tensor) -> Tensor:
        return embedding_bag(
            self.columns,
            dense,
            self.offsets,
            mode="sum",
            per_sample_weights=self.weights,
            include_last_offset=True,
        )


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


class Kept[T: _Sized]:
    """Those of `count` parts that fit in memory. Lanes that need them at once share the work."""

    def __init__(
        self,
        build: Callable[[int], T],
        count: int,
        allowance: Allowance,
        most_bytes: float = math.inf,
    ) -> None:
        self._build, self._allowance, self._bytes_left = build, allowance, most_bytes
        self._locks = [Lock() for _ in range(count)]
        self._parts: list[T | None] = [None] * count

    def parts(self) -> list[T | None]:
        """They are built at the first call."""
        for blocking in (False, True):
            for number, lock in enumerate(self._locks):
                if self._parts[number] is None and lock.acquire(blocking):
                    try:
                        self._keep(number)
                    finally:
                        lock.release()
        if any(part is None for part in self._parts):
            self._allowance.is_short = True
        return self._parts

    def _keep(self, number: int) -> None:
        allowance = self._allowance
        has_room = self._bytes_left > 0 and allowance.spent < allowance.bytes
        if self._parts[number] is None and has_room:
            part = self._parts[number] = self._build(number)
            with allowance.lock:
                allowance.spend(part.nbytes)
                self._bytes_left -= part.nbytes


class SparseMatrix:
    """The rows that `build` returns for 0, 1, ..., `blocks` - 1, one below the other."""

    def __init__(
        self, build: Callable[[int], Rows], blocks: int, allowance: Allowance, most_bytes: float
    ) -> None:
        self._build = build
        self._bands = bands = list(batched(range(blocks), _BLOCKS_PER_BAND))
        self._kept = Kept(
            lambda band: Rows.joined([*map(build, bands[band])]), len(bands), allowance, most_bytes
        )

    def times(self, dense: Tensor) -> Tensor:
        parts = [
            rows.times(dense)
            for band, kept in zip(self._bands, self._kept.parts(), strict=True)
            for rows in ([kept] if kept else map(self._build, band))
        ]
        return parts[0] if len(parts) == 1 else torch.cat(parts)
