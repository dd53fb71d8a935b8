"""Rows streamed from disk: every pass reads them again, a block at a time."""

import functools
import itertools
import mmap
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from kohort._passes import Shard
from kohort._rows.base import Result, stack
from kohort._rows.blocks import Block, BlockRows, Check, checked_shard
from kohort._rows.scratch import Scratch, has_room
from kohort._types import Array, Floats, MatrixLike

SMALL_BYTES = 1 << 27
"""Arrays up to this size are held in memory, wherever they come from."""
BLOCK_BYTES = 1 << 24
_MOST_ROWS = 1 << 19  # passes make tables of rows by centres

Reader = Callable[[int], Iterable[MatrixLike]]
"""Reads all the rows in order, in blocks of about the given number."""


def block_rows(d: int, dtype: np.dtype[Any]) -> int:
    """The rows in a block. It depends on their shape alone, so the machine never shows in a sum."""
    return int(np.clip(BLOCK_BYTES // (max(d, 1) * max(dtype.itemsize, 4)), 1, _MOST_ROWS))


def release(X: Array) -> None:
    """Hand a memory map's pages back to the system. They return when they are next read."""
    owner: Any = X
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    # Dropping the pages of a copy-on-write map would undo its owner's changes.
    is_shared = isinstance(owner.base, mmap.mmap) and getattr(owner, "mode", "c") != "c"
    if is_shared and hasattr(mmap, "MADV_DONTNEED"):
        owner.base.madvise(mmap.MADV_DONTNEED)


def read_mapped(X: Array, size: int) -> Iterator[Array]:
    """The blocks of an array, only one of them resident if it is memory-mapped."""
    for first in range(0, len(X), size):
        yield np.asarray(X[first : first + size])
        release(X)


class DiskRows(BlockRows):
    """Holds one block at a time, so shards remember nothing between passes."""

    def __init__(
        self,
        read: Reader,
        shape: tuple[int, int],
        source_type: np.dtype[Any],
        weights: Floats | None,
        check: Check,
    ) -> None:
        super().__init__(shape[1], source_type, check)
        self.read, self.shape, self.weights = read, shape, weights
        self.size = block_rows(shape[1], source_type)

    def decode_once(self) -> None:
        """Spare later passes a slow reader: keep the rows as plain floats, if there is room."""
        if has_room(len(self) * self.stand_in.X.nbytes):
            self.read = Scratch(self.check(block).X for block in self._blocks()).blocks

    def _blocks(self) -> Iterator[Block]:
        offset = 0
        for X in self.read(self.size):
            if count := X.shape[0]:
                weights = None if self.weights is None else self.weights[offset : offset + count]
                yield Block(X, weights, offset)
                offset += count
        if offset != len(self):
            raise ValueError(f"X changed while it was read: {len(self)} rows became {offset}.")

    def _each(self, compute: Callable[[Shard], Result]) -> Iterator[Result]:
        return (compute(checked_shard(block, self.check)) for block in self._blocks())

    def map(self, compute: Callable[[Shard], Result]) -> list[Result]:
        return list(self._each(compute))

    def reduce(self, compute: Callable[[Shard], Result]) -> Result:
        return functools.reduce(operator.add, self._each(compute))

    def collect(self, compute: Callable[[Shard], Array]) -> Array:
        """A value for each row: a memory map of a temporary file, if the values are many."""
        results = self._each(compute)
        first = next(results)
        results = itertools.chain([first], results)
        if first[0].nbytes * len(self) <= SMALL_BYTES:
            return stack(list(results))
        return Scratch(results).mapped()
