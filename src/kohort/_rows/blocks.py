"""What rows in many blocks have in common, on disk or on a cluster."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kohort._memory import require_memory
from kohort._passes import Shard
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Matrix, MatrixLike


class Block(NamedTuple):
    """Consecutive rows as they were read, and the index of the first among all the rows."""

    X: MatrixLike
    weights: Floats | None = None
    offset: int = 0


Check = Callable[[Block], MemoryRows]
"""Converts a block that is not empty, or refuses it with a ``ValueError``."""


def checked_shard(block: Block, check: Check) -> Shard:
    """The shard that computes one pass over a block."""
    shard = check(block).fleeting().shard
    shard.offset = block.offset
    return shard


class BlockRows(Rows):
    """Rows that are checked a block at a time. `stand_in` is one checked row of their kind."""

    def __init__(self, d: int, source_type: np.dtype[Any], check: Check) -> None:
        self.check = check
        self.stand_in = check(Block(np.ones((1, d), source_type)))
        self.dtype = self.stand_in.dtype

    def like(self, X: Matrix, weights: Floats | None) -> MemoryRows:
        magnitude = float(max(X.max(), -X.min())) if X.shape[0] else 0.0
        return MemoryRows(X, weights, self.dtype, magnitude, self.stand_in.threads)

    def in_memory(self) -> MemoryRows:
        return self._gathered

    @functools.cached_property
    def _gathered(self) -> MemoryRows:
        n, d = self.shape
        require_memory(
            2 * n * d * self.stand_in.X.dtype.itemsize,
            f"This method works on all the rows at once, and gathering {n:,} of them",
            "Fit a sample, or choose a method that streams, such as KMeans with center='mean'.",
        )
        return super().in_memory()
