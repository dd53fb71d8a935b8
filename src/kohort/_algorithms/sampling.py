"""A small weighted sample that stands in for all the rows while centres are being chosen."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from kohort._algorithms.lloyd import hard_sums
from kohort._metrics import Metric
from kohort._passes import Shard
from kohort._rows.base import Rows, stack
from kohort._rows.memory import MemoryRows
from kohort._types import Array, Floats, Integers, Matrix

_BLOCK = 1 << 15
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


def sample(
    rows: Rows,
    size: int,
    rng: np.random.Generator,
    guide: Floats | None = None,
    metric: Metric = "euclidean",
    *,
    slack: float = _WORTHWHILE,
) -> MemoryRows:
    """About `size` rows, weighted to estimate sums over all; all the rows if they are few.

    With `guide` centres, half the draws go by a row's cost and half evenly to the clusters, so that
    small, far groups are not missed (a sensitivity coreset: Bachem, Lucic & Krause 2017).
    """
    if len(rows) <= slack * size:
        return rows.in_memory()
    seed = int(rng.integers(2**63))
    if guide is None:
        by_cluster, by_cost = np.array([size / total_weight(rows)]), 0.0
    else:
        sums = hard_sums(rows, guide, metric)
        by_cluster = size / 2 / np.count_nonzero(sums.weights) / np.maximum(sums.weights, 1e-300)
        by_cost = size / 2 / (sums.costs.sum() or 1)

    def draw(shard: Shard) -> tuple[Matrix, Floats]:
        if guide is not None:
            labels, costs = shard.nearest_costs(guide, metric)
            shard.forget()
        luck = _luck(seed, shard)
        chosen, weights = [np.empty(0, np.intp)], [np.empty(0)]
        for first in range(0, len(shard), _BLOCK):
            span, count = slice(first, first + _BLOCK), min(_BLOCK, len(shard) - first)
            own = np.ones(count) if shard.weights is None else shard.weights[span]
            rate = by_cluster if guide is None else by_cluster[labels[span]] + by_cost * costs[span]
            chances = own * rate
            drawn = np.flatnonzero(luck.random(count) < chances)
            chosen.append(first + drawn)
            weights.append(own[drawn] / np.minimum(chances[drawn], 1))
        return shard.take(np.concatenate(chosen)), np.concatenate(weights)

    blocks, weights = zip(*rows.map(draw), strict=True)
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
