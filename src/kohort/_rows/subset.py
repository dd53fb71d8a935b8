"""Some of the rows, left where they live."""

from collections.abc import Callable

import numpy as np

from kohort._passes import Shard
from kohort._rows.base import Result, Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers, Matrix

_GATHERED_VALUES = 1 << 22


class _SubsetRows(Rows):
    """Unweighted rows. Every task is sent the whole choice, so it is kept as bits."""

    def __init__(self, rows: Rows, members: Integers) -> None:
        self.rows, self.shape, self.dtype = rows, (len(members), rows.shape[1]), rows.dtype
        self.weights = None
        chosen = np.zeros(len(rows), bool)
        chosen[members] = True
        self.bits = np.packbits(chosen)

    def map(self, compute: Callable[[Shard], Result]) -> list[Result]:
        bits, dtype = self.bits, self.dtype
        threads = self.like(np.ones((1, self.shape[1])), None).threads

        def on_chosen(shard: Shard) -> list[Result]:
            chosen = np.unpackbits(bits, count=shard.offset + len(shard)).view(bool)
            X = shard.take(np.flatnonzero(chosen[shard.offset :]))
            if not X.shape[0]:
                return []
            part = MemoryRows(X, None, dtype, float(max(X.max(), -X.min())), threads).shard
            part.offset = int(np.count_nonzero(chosen[: shard.offset]))
            return [compute(part)]

        return [result for results in self.rows.map(on_chosen) for result in results]

    def like(self, X: Matrix, weights: Floats | None) -> MemoryRows:
        return self.rows.like(X, weights)


def subset(rows: Rows, members: Integers) -> Rows:
    """The unweighted rows at ascending indices; in memory if they were, or if they are few."""
    if isinstance(rows, MemoryRows):
        return rows.like(rows.X if len(members) == len(rows) else rows.X.take(members, 0), None)
    chosen = rows if len(members) == len(rows) else _SubsetRows(rows, members)
    return chosen.in_memory() if len(members) * rows.shape[1] <= _GATHERED_VALUES else chosen
