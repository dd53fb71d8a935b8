"""The ways to choose starting centres. A row of weight 0 is never chosen."""

import functools
import math

import numpy as np

from kohort._algorithms.sampling import sample, shuffled
from kohort._cpu.candidates import adopt_best
from kohort._metrics import Metric, as_distances
from kohort._passes import Shard
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Array, Floats, Integers

INITS = ("k-means++", "first", "random", "uniform", "spread")
_SHUFFLES = 100
_SCAN = 1024


def _seeding_size(k: int) -> int:
    return max(2048, 8 * k)


def canonical_order(rows: MemoryRows) -> Integers:
    """Sort along a fixed direction, so that the order of the input does not decide the draws."""
    direction = np.sqrt(np.arange(2.0, rows.shape[1] + 2)) % 1 + 1
    dense = isinstance(rows.X, np.ndarray)
    return np.argsort(np.einsum("ij,j->i", rows.X, direction) if dense else rows.X @ direction)


def greedy_plus_plus(rows: MemoryRows, k: int, metric: Metric, rng: np.random.Generator) -> Floats:
    """k-means++ (Arthur & Vassilvitskii 2007), keeping the best of several draws at each step."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    order, trials = canonical_order(rows), 2 + int(math.log(k))
    costs, centres = np.full(len(rows), np.inf), np.empty((k, rows.shape[1]))
    running = weights[order].cumsum()
    for step in range(k):
        draws = rng.random(trials if step else 1) * running[-1]
        candidates = rows.take(order[running.searchsorted(draws, side="right")])
        table = np.ascontiguousarray(rows.shard.costs_from(candidates, metric))
        centres[step] = candidates[adopt_best(table, weights, order, costs, running)]
    rows.shard.forget()
    return centres


def rough_seeds(
    rows: Rows, k: int, metric: Metric, rng: np.random.Generator
) -> tuple[Floats, MemoryRows]:
    """Greedy k-means++ centres of a uniform sample, and that sample: all the rows if few."""
    pool = sample(rows, _seeding_size(k), rng)
    return greedy_plus_plus(pool, k, metric, rng), pool


def seeds_again(
    rows: Rows, rough: Floats, metric: Metric, rng: np.random.Generator, pool_size: int = 0
) -> tuple[Floats, MemoryRows]:
    """Seed a sample of at least `pool_size` rows that holds whatever the `rough` centres missed.

    As in k-means‖, one pass over all the rows draws it.
    """
    k, size = len(rough), _seeding_size(len(rough))
    pool = sample(rows, max(size, pool_size), rng, rough, metric)
    return greedy_plus_plus(sample(pool, size, rng, rough, metric), k, metric, rng), pool


def plus_plus(
    rows: Rows, k: int, metric: Metric, rng: np.random.Generator, pool_size: int = 0
) -> tuple[Floats, MemoryRows]:
    """Greedy k-means++ centres for any number of rows, and a sample that suits them."""
    rough, pool = rough_seeds(rows, k, metric, rng)
    if len(pool) == len(rows):
        return rough, pool
    return seeds_again(rows, rough, metric, rng, pool_size)


def _first(rows: Rows, k: int) -> Floats:
    def own(shard: Shard) -> Integers:
        if shard.weights is None:
            return shard.offset + np.arange(min(k, len(shard)))
        return shard.offset + np.flatnonzero(shard.weights)[:k]

    return rows.take(np.resize(np.concatenate(rows.map(own)), k))


def _random(rows: Rows, k: int, rng: np.random.Generator) -> Floats:
    if not rows.is_weighted:
        return rows.take(rng.choice(len(rows), k, replace=False))
    return rows.take(np.resize(shuffled(rows, k, int(rng.integers(2**63))), k))


def _uniform(rows: Rows, k: int, rng: np.random.Generator) -> Floats:
    boxes = np.array(rows.map(lambda shard: shard.bounding_box()))
    return rng.uniform(boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0), (k, rows.shape[1]))


def _clear_of(shard: Shard, points: Floats, metric: Metric, gap: float) -> Array:
    return as_distances(shard.nearest_costs(points, metric)[1], metric) >= gap


def _spread(rows: Rows, k: int, metric: Metric, gap: float, rng: np.random.Generator) -> Floats:
    """Go through a shuffle, accepting each row that is `gap` from all those accepted before."""
    for _ in range(_SHUFFLES):
        shuffle, admits = int(rng.integers(2**63)), None
        accepted: Floats = np.empty((0, rows.shape[1]))
        while len(indices := shuffled(rows, max(_SCAN, k), shuffle, admits)):
            batch, free = rows.like(rows.take(indices), None), np.ones(len(indices), bool)
            while free.any():
                fresh = batch.take(np.flatnonzero(free)[:1])
                accepted, free[free.argmax()] = np.r_[accepted, fresh], False
                if len(accepted) == k:
                    return accepted
                free &= _clear_of(batch.shard, fresh, metric, gap)
            if len(indices) < max(_SCAN, k):
                break
            admits = functools.partial(_clear_of, points=accepted, metric=metric, gap=gap)
    raise ValueError(
        f"init='spread' found no {k} rows that are min_distance={gap} apart in {_SHUFFLES} "
        "shuffles. Lower min_distance or n_clusters."
    )


def seed(
    rows: Rows, k: int, init: str, metric: Metric, rng: np.random.Generator, min_distance: float = 0
) -> Floats:
    """Starting centres by one of the `INITS`."""
    match init:
        case "first":
            return _first(rows, k)
        case "random":
            return _random(rows, k, rng)
        case "uniform":
            return _uniform(rows, k, rng)
        case "spread":
            return _spread(rows, k, metric, min_distance, rng)
        case _:
            return plus_plus(rows, k, metric, rng)[0]
