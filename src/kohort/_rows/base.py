"""What an algorithm may ask of the rows, wherever they live."""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from scipy import sparse

from kohort._passes import Shard
from kohort._types import Array, Floats, Integers, Matrix

if TYPE_CHECKING:
    from kohort._rows.memory import MemoryRows

Result = TypeVar("Result")


def stack(blocks: list[Matrix]) -> Matrix:
    """Join blocks of rows, dense or sparse."""
    if len(blocks) == 1:
        return blocks[0]
    return sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.concatenate(blocks)


def as_points(rows: Matrix) -> Floats:
    """A few rows as centres: dense and float64."""
    return np.asarray(rows if isinstance(rows, np.ndarray) else rows.toarray(), np.float64, "C")


def looked_up(table: Array, indices: Any) -> Array:
    """``table[indices]`` for what `Rows.collect` gave: lazy if that is."""
    if hasattr(indices, "map_blocks"):
        return indices.map_blocks(table.take, meta=table[:0])
    return table[indices]


class Rows(ABC):
    """A table of checked rows with optional weights, in one or more shards."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    """The type that fitted centres and other outputs should have."""
    weights: Any
    """As they were given, wherever that is: passes read them from the shards."""

    def __len__(self) -> int:
        return self.shape[0]

    @abstractmethod
    def map(self, compute: Callable[[Shard], Result]) -> list[Result]:
        """Something small from each shard, in row order."""

    @abstractmethod
    def like(self, X: Matrix, weights: Floats | None) -> "MemoryRows":
        """Rows in memory, such as a sample of these, that compute as these do."""

    @property
    def is_weighted(self) -> bool:
        """Whether weights were given."""
        return self.weights is not None

    def fleeting(self) -> Self:
        """These rows, told that they will see only a pass or two."""
        return self

    def reduce(self, compute: Callable[[Shard], Result]) -> Result:
        """The sum of each shard's summary."""
        return functools.reduce(operator.add, self.map(compute))

    def collect(self, compute: Callable[[Shard], Array]) -> Array:
        """A value for each row."""
        return stack(self.map(compute))

    def as_collected(self, values: Array) -> Array:
        """A value for each row, in the kind of array that `collect` gives."""
        return values

    def take(self, indices: Integers) -> Floats:
        """The given rows, as centres."""
        return as_points(self.pick(indices))

    def pick(self, indices: Integers) -> Matrix:
        """The given rows, as they are stored."""
        order = np.argsort(indices)
        ascending = indices[order]

        def own_rows(shard: Shard) -> Matrix:
            first, last = np.searchsorted(ascending, [shard.offset, shard.offset + len(shard)])
            return shard.take(ascending[first:last] - shard.offset)

        return stack(self.map(own_rows))[np.argsort(order)]

    def in_memory(self) -> "MemoryRows":
        """All the rows in one shard, here."""
        parts = self.map(lambda shard: (shard.take(np.arange(len(shard))), shard.weights))
        weights = [part for _, part in parts if part is not None]
        return self.like(stack([X for X, _ in parts]), np.concatenate(weights) if weights else None)
