"""A sparse matrix that multiplies dense columns on any device, in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

KEPT_BYTES = 512 * 2**20
"""Rows past this much are computed again at every product: slower, but memory stays bounded."""


@dataclass
class Allowance:
    """The memory left for a group of matrices, which take it in the order of their first use."""

    bytes: int = 5 * KEPT_BYTES
    spent: int = 0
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
    """The rows that `build` returns for 0, 1, ..., `blocks` - 1, one below the other."""

    def __init__(self, build: Callable[[int], Rows], blocks: int, allowance: Allowance) -> None:
        self._build = build
        self._kept: list[Rows] = []
        pending: list[Rows] = []
        entries = done = 0
        while done < blocks and 8 * entries < min(KEPT_BYTES, allowance.bytes):
            pending.append(build(done))
            entries += len(pending[-1].columns)
            done += 1
            # Blocks are built small to stay in cache, and used large to keep every core busy.
            if len(pending) == 32:
                self._kept.append(Rows.joined(pending))
                pending = []
        if pending:
            self._kept.append(Rows.joined(pending))
        allowance.bytes -= 8 * entries
        allowance.spent += 8 * entries
        self._rest = range(done, blocks)

    def times(self, dense: Tensor) -> Tensor:
        parts = [rows.times(dense) for rows in self._kept]
        parts += [self._build(block).times(dense) for block in self._rest]
        return parts[0] if len(parts) == 1 else torch.cat(parts)
