"""A small weighted sample that stands in for all the rows while centres are being chosen."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import TypeAlias, cast

import numpy as np

from kohort._cpu.lottery import Entries, Odds, add_up, draw
from kohort._metrics import Metric
from kohort._passes import Shard
from kohort._rows.base import Rows, stack
from kohort._rows.memory import MemoryRows
from kohort._types import Array, Floats, Integers, Matrix

_Measure: TypeAlias = Callable[[Shard], Entries]
_UNGUIDED = np.empty(0, np.int32), np.empty(0)
_WORTHWHILE = 3  # sample only from this many times the sample's size
_VALUES_A_TRIP = 1 << 23


def total_weight(rows: Rows) -> float:
    """The sum of the weights, or the number of rows."""
    if not rows.is_weighted:
        return float(len(rows))
    return rows.reduce(lambda s: float(len(s) if s.weights is None else s.weights.sum()))


def _luck(seed: int, shard: Shard) -> np.random.Generator:
    """One draw a row, which depends on its overall index and not on how the rows are divided."""
    return np.random.Generator(np.random.PCG64(seed).advance(shard.offset))


def _least(keys: Floats, count: int) -> Integers:
    kept = np.argpartition(keys, count)[:count] if count < len(keys) else np.arange(len(keys))
    return kept[np.argsort(keys[kept])]


def shuffled(
    rows: Rows, count: int, seed: int, admits: Callable[[Shard], Array] | None = None
) -> Integers:
    """The first `count` indices of a shuffle by weight (Efraimidis & Spirakis 2006).

    Rows of weight 0 are left out, as are those that `admits` marks false.
    """

    def earliest(shard: Shard) -> tuple[Floats, Integers]:
        keys = -np.log1p(-_luck(seed, shard).random(len(shard)))
        if shard.weights is not None:
            with np.errstate(divide="ignore", invalid="ignore"):
                keys = np.log(keys) - np.log(shard.weights)
        eligible = np.flatnonzero((keys < np.inf) & (admits is None or admits(shard)))
        kept = eligible[_least(keys[eligible], count)]
        return keys[kept], kept + shard.offset

    keys, indices = map(np.concatenate, zip(*rows.map(earliest), strict=True))
    return indices[_least(keys, count)]


def _guided_odds(rows: Rows, entries: _Measure, k: int, evenly: float, by_cost: float) -> Odds:
    def totals(shard: Shard) -> Floats:
        sums = np.zeros(k + 1)
        sums[k] = add_up(entries(shard), sums[:k])
        return sums

    sums = rows.reduce(totals)
    by_cluster = evenly / np.count_nonzero(sums[:k]) / np.maximum(sums[:k], 1e-300)
    return Odds(by_cluster, by_cost / float(sums[k] or 1))


def sample(
    rows: Rows,
    size: int,
    rng: np.random.Generator,
    guide: Floats | None = None,
    metric: Metric = "euclidean",
    *,
    slack: float = _WORTHWHILE,
    by_cost: float = 0.5,
) -> MemoryRows:
    """About `size` rows, weighted to estimate sums over all; all the rows if they are few.

    With `guide` centres, a share of the draws goes `by_cost` and the rest evenly to clusters, so
    that small, far groups are not missed (a sensitivity coreset: Bachem, Lucic & Krause 2017).
    """
    if len(rows) <= slack * size:
        return rows.in_memory()
    seed = int(rng.integers(2**63))

    def measure(shard: Shard) -> Entries:
        weights = np.empty(0) if shard.weights is None else shard.weights
        found = _UNGUIDED if guide is None else shard.nearest_costs(guide, metric)
        return Entries(len(shard), shard.offset, weights, *map(np.ascontiguousarray, found))

    # Rows that are not in memory are measured twice, so that nothing is kept.
    entries = cast(
        "_Measure", functools.cache(measure) if isinstance(rows, MemoryRows) else measure
    )
    if guide is None:
        odds = Odds(np.array([size / total_weight(rows)]), 0.0)
    else:
        odds = _guided_odds(rows, entries, len(guide), size * (1 - by_cost), size * by_cost)

    def drawn(shard: Shard) -> tuple[Matrix, Floats]:
        chosen, weights = np.empty(2 * size + 64, np.intp), np.empty(2 * size + 64)
        count = draw(entries(shard), odds, seed, chosen, weights)
        return shard.take(chosen[:count]), weights[:count]

    blocks, weights = zip(*rows.map(drawn), strict=True)
    return rows.like(stack(list(blocks)), np.concatenate(weights))


def at_hand(rows: Rows, k: int, rng: np.random.Generator) -> MemoryRows:
    """The rows if they are in memory, and otherwise a sample that is ample for `k` clusters."""
    return rows if isinstance(rows, MemoryRows) else sample(rows, max(16_384, 64 * k), rng)


def _by_weight(rows: Rows, shares: Floats) -> Integers:
    """The row that lies at each share of the total weight."""

    def running(shard: Shard) -> Floats:
        assert shard.weights is not None
        return shard.weights.cumsum()

    offsets, totals = zip(*rows.map(lambda shard: (shard.offset, running(shard)[-1])), strict=True)
    edges = np.r_[0, np.cumsum(totals)]
    marks = np.minimum(shares * edges[-1], np.nextafter(edges[-1], 0))
    homes = edges.searchsorted(marks, side="right") - 1

    def find(shard: Shard) -> Integers:
        home = offsets.index(shard.offset)
        own = np.minimum(marks[homes == home] - edges[home], np.nextafter(totals[home], 0))
        return shard.offset + running(shard).searchsorted(own, side="right")

    indices = np.empty(len(shares), np.intp)
    indices[homes.argsort(kind="stable")] = np.concatenate(rows.map(find))
    return indices


def batches(rows: Rows, size: int, rng: np.random.Generator) -> Iterator[Rows]:
    """Endless batches, drawn by weight with replacement; all the rows if they are that few.

    A trip to the rows can cost a whole pass, so each fetches many batches.
    """
    if size >= len(rows):
        yield from itertools.repeat(rows.in_memory())
    most = max(1, _VALUES_A_TRIP // (size * (rows.shape[1] + 4)))
    count = 1 if isinstance(rows, MemoryRows) else most
    while True:
        shares = rng.random(count * size)
        if rows.is_weighted:
            fetched, count = rows.pick(_by_weight(rows, shares)), min(4 * count, most)
        else:
            fetched = rows.pick((shares * len(rows)).astype(np.intp))
        for first in range(0, len(shares), size):
            yield rows.like(fetched[first : first + size], None).fleeting()
