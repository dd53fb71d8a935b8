"""Rows in this process's memory: one shard."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from kohort._cpu.shard import DenseShard
from kohort._passes import Shard
from kohort._rows.base import Result, Rows
from kohort._types import Floats, Integers, Matrix


class MemoryRows(Rows):
    """`magnitude` bounds the absolute values in `X`."""

    weights: Floats | None

    def __init__(
        self,
        X: Matrix,
        weights: Floats | None,
        dtype: np.dtype[Any],
        magnitude: float,
        threads: int,
    ) -> None:
        self.X, self.weights, self.shape, self.dtype = X, weights, X.shape, dtype
        self.magnitude, self.threads = magnitude, threads
        self.shard: Shard
        if isinstance(X, np.ndarray):
            self.shard = DenseShard(X, weights, magnitude, threads)
        else:
            from kohort._cpu.sparse import SparseShard

            self.shard = SparseShard(X, weights, magnitude, threads)

    def map(self, compute: Callable[[Shard], Result]) -> list[Result]:
        return [compute(self.shard)]

    def like(self, X: Matrix, weights: Floats | None) -> "MemoryRows":
        return MemoryRows(X, weights, self.dtype, self.magnitude, self.threads)

    def fleeting(self) -> Self:
        if isinstance(self.shard, DenseShard):
            self.shard.is_fleeting = True
        return self

    def pick(self, indices: Integers) -> Matrix:
        return self.shard.take(indices)

    def in_memory(self) -> "MemoryRows":
        return self

    def streamed_if_large(self) -> Rows:
        """These rows, in blocks if what computes on them has less room than the host."""
        return self
