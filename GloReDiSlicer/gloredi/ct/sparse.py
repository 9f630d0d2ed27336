"""A sparse matrix that multiplies dense columns on any device, in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock
from typing import NamedTuple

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
    lock: Lock = field(default_factory=Lock)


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

    def times(self, dense: Tensor) -> Tensor:
        return embedding_bag(
            self.columns,
            dense,
            self.offsets,
            mode="sum",
            per_sample_weights=self.weights,
            include_last_offset=True,
        )


class SparseMatrix:
    """The rows that `build` returns for 0, 1, ..., `blocks` - 1, one below the other.

    It is built at its first use, a band at a time, and lanes that need it at once share the work.
    """

    def __init__(
        self, build: Callable[[int], Rows], blocks: int, allowance: Allowance, most_bytes: float
    ) -> None:
        self._build, self._allowance, self._bytes_left = build, allowance, most_bytes
        firsts = range(0, blocks, _BLOCKS_PER_BAND)
        self._bands = [range(first, min(first + _BLOCKS_PER_BAND, blocks)) for first in firsts]
        self._locks = [Lock() for _ in firsts]
        self._kept: dict[int, Rows] = {}

    def times(self, dense: Tensor) -> Tensor:
        for blocking in (False, True):
            for number, lock in enumerate(self._locks):
                if number not in self._kept and lock.acquire(blocking):
                    try:
                        self._keep(number)
                    finally:
                        lock.release()
        parts = []
        if len(self._kept) < len(self._bands):
            self._allowance.is_short = True
        for number, band in enumerate(self._bands):
            blocks = [self._kept[number]] if number in self._kept else map(self._build, band)
            parts += [rows.times(dense) for rows in blocks]
        return parts[0] if len(parts) == 1 else torch.cat(parts)

    def _keep(self, number: int) -> None:
        allowance = self._allowance
        if number not in self._kept and self._bytes_left > 0 and allowance.spent < allowance.bytes:
            rows = self._kept[number] = Rows.joined([*map(self._build, self._bands[number])])
            with allowance.lock:
                allowance.spent += 8 * len(rows.columns)
                self._bytes_left -= 8 * len(rows.columns)
