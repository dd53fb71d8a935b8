"""Kohonen's self-organizing map (1982, 2001): the batch and the online rule, and its errors."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kohort._algorithms.lattice import Lattice, Neighbourhood
from kohort._algorithms.lloyd import hard_sums
from kohort._algorithms.presentation import Presentation, in_chunks
from kohort._algorithms.sampling import total_weight
from kohort._cpu.pairwise import CallableTargets, inverse_lengths
from kohort._cpu.som import OnlineMap, Steps
from kohort._metrics import Metric, as_distances
from kohort._passes import Shard
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

Schedule: TypeAlias = Callable[[Floats], Floats]
"""The value at each step: an epoch of batch training, or a row of online training."""

_NO_WEIGHT = 1e-100  # of the heaviest unit's: products with less could underflow
_FETCHED_VALUES = 1 << 22


class MapState(NamedTuple):
    """The codebook after an epoch, the winners' cost during it, and the largest move."""

    codebook: Floats
    cost: float
    change: float


def _state(before: Floats, after: Floats, cost: float, metric: Metric) -> MapState:
    if metric == "cosine":  # a unit at the origin would have no direction
        after = np.where(after.any(axis=1, keepdims=True), after, before)
    return MapState(after, cost, float(paired_distances(before, after, "euclidean").max()))


def batch(
    neighbourhood: Neighbourhood, radius: Schedule, rows: Rows, codebook: Floats, metric: Metric
) -> Iterator[MapState]:
    """Each epoch moves every unit to the mean of the rows, weighted by its share in their wins."""
    for epoch in count():
        sums = hard_sums(rows, codebook, metric)
        weights, origin = sums.weights / sums.weights.max(), sums.means[sums.weights.argmax()]
        moments = np.c_[weights, (sums.means - origin) * weights[:, None]]
        moments = neighbourhood.spread(moments, float(radius(np.array(epoch))))
        reached = moments[:, :1] > _NO_WEIGHT
        means = origin + moments[:, 1:] / np.where(reached, moments[:, :1], 1)
        state = _state(codebook, np.where(reached, means, codebook), sums.costs.sum(), metric)
        yield state
        codebook = state.codebook


class _InterpretedMap:
    """`OnlineMap` for a metric written in Python."""

    dtype = np.dtype(np.float64)

    def __init__(self, codebook: Floats, metric: Metric, table: Floats, starts: Integers) -> None:
        self.codebook, self.metric, self.table, self.starts = codebook, metric, table, starts

    def train(self, X: Floats, order: Integers, steps: Steps) -> float:
        cost = 0.0
        for row, rate, slope, reach in zip(order, *steps, strict=True):
            costs = CallableTargets(self.codebook, self.metric).costs(X[row, None])[0]
            squares = self.table[self.starts[costs.argmin()] :][: len(costs), None]
            pulls = rate * np.exp(slope * squares) * (squares <= reach)
            self.codebook = self.codebook + pulls * (X[row] - self.codebook)
            cost += costs.min()
        return cost


def _chunks(
    rows: Rows, order: Integers, codebook: Floats, dtype: np.dtype[Any]
) -> Iterator[tuple[Floats, Integers]]:
    """An epoch in pieces: a dense block, and the rows of it to present."""
    X = rows.X if isinstance(rows, MemoryRows) else None
    if isinstance(X, np.ndarray) and X.dtype == dtype:
        yield from ((X, chunk) for chunk in in_chunks(order, codebook))
        return
    fetched = _FETCHED_VALUES // rows.shape[1] + 1
    for part in np.split(order, range(fetched, len(order), fetched)):
        block = rows.take(part).astype(dtype, copy=False)
        yield from ((block, chunk) for chunk in in_chunks(np.arange(len(part)), codebook))


def online(
    neighbourhood: Neighbourhood,
    radius: Schedule,
    rate: Schedule,
    presentation: Presentation,
    rows: Rows,
    codebook: Floats,
    metric: Metric,
) -> Iterator[MapState]:
    """Each row pulls its winner, and the winner's neighbours by their shares."""
    som: OnlineMap | _InterpretedMap
    if isinstance(metric, str):
        som = OnlineMap(codebook, metric, rows.dtype, *neighbourhood.table)
    else:
        som = _InterpretedMap(codebook, metric, *neighbourhood.table)
    step = 0
    while True:
        cost = 0.0
        for X, order in _chunks(rows, presentation.epoch(), codebook, som.dtype):
            steps = np.arange(step, step + len(order), dtype=np.float64)
            cost += som.train(X, order, Steps(rate(steps), *neighbourhood.profile(radius(steps))))
            step += len(order)
        state = _state(codebook, som.codebook, cost, metric)
        yield state
        codebook = state.codebook


def paired_distances(A: Floats, B: Floats, metric: Metric) -> Floats:
    """From each row of `A` to the same row of `B`."""
    if callable(metric):
        return np.array([metric(a, b) for a, b in zip(A, B, strict=True)], np.float64)
    if metric == "cosine":
        gaps = A * inverse_lengths(A)[:, None] - B * inverse_lengths(B)[:, None]
        return np.einsum("ij,ij->i", gaps, gaps) / 2
    if metric == "hamming":
        return (A != B).mean(axis=1)
    return np.linalg.norm(A - B, {"manhattan": 1, "chebyshev": np.inf}.get(str(metric)), axis=1)


def u_matrix(codebook: Floats, metric: Metric, lattice: Lattice) -> Floats:
    """Each unit's mean distance to its neighbours (Ultsch & Siemon 1990), in the map's shape."""
    edges, k = lattice.edges(), len(lattice)
    lengths = paired_distances(codebook[edges[0]], codebook[edges[1]], metric)
    sums = np.bincount(edges.ravel(), np.tile(lengths, 2), k)
    return (sums / np.maximum(np.bincount(edges.ravel(), minlength=k), 1)).reshape(lattice.shape)


def _mean(rows: Rows, measure: Callable[[Shard], Floats]) -> float:
    def weighted_sum(shard: Shard) -> float:
        values = measure(shard)
        return float(values.sum() if shard.weights is None else (values * shard.weights).sum())

    return rows.reduce(weighted_sum) / total_weight(rows)


def quantization_error(rows: Rows, codebook: Floats, metric: Metric) -> float:
    """The mean distance from a row to its winner."""
    return _mean(rows, lambda shard: as_distances(shard.nearest_costs(codebook, metric)[1], metric))


def topographic_error(rows: Rows, codebook: Floats, metric: Metric, lattice: Lattice) -> float:
    """The share of rows whose two best units are not neighbours."""
    if len(lattice) == 1:
        return 0.0
    return _mean(rows, lambda shard: ~lattice.touch(*shard.two_nearest(codebook, metric).labels.T))
