"""The ways to choose starting centres. A row of weight 0 is never chosen."""

import math

import numpy as np

from kohort._algorithms.sampling import sample
from kohort._metrics import Metric, as_distances
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

INITS = ("k-means++", "first", "random", "uniform", "spread")
_SHUFFLES = 100
_SCAN = 1024


def _seeding_size(k: int) -> int:
    return max(2048, 8 * k)


def _canonical_order(rows: MemoryRows) -> Integers:
    """Sort along a fixed direction, so that the order of the input does not decide the draws."""
    direction = np.sqrt(np.arange(2.0, rows.shape[1] + 2)) % 1 + 1
    dense = isinstance(rows.X, np.ndarray)
    return np.argsort(np.einsum("ij,j->i", rows.X, direction) if dense else rows.X @ direction)


def greedy_plus_plus(rows: MemoryRows, k: int, metric: Metric, rng: np.random.Generator) -> Floats:
    """k-means++ (Arthur & Vassilvitskii 2007), keeping the best of several draws at each step."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    order, trials = _canonical_order(rows), 2 + int(math.log(k))
    costs, centres = np.full(len(rows), np.inf), np.empty((k, rows.shape[1]))
    running = by_weight = weights[order].cumsum()
    for step in range(k):
        draws = rng.random(trials if step else 1) * running[-1]
        candidates = rows.take(order[running.searchsorted(draws, side="right")])
        outcomes = np.minimum(rows.shard.costs_from(candidates, metric), costs)
        totals = np.einsum("ij,j->i", outcomes, weights)
        best = np.argmax(totals <= totals.min() * (1 + 1e-12))  # rounding must not break ties
        costs, centres[step] = outcomes[best], candidates[best]
        running = (costs * weights)[order].cumsum() if totals[best] > 0 else by_weight
    rows.shard.forget()
    return centres


def plus_plus(
    rows: Rows, k: int, metric: Metric, rng: np.random.Generator, pool_size: int = 0
) -> tuple[Floats, MemoryRows]:
    """Greedy k-means++ centres, and a sample of at least `pool_size` rows that suits them.

    Many rows are seeded twice, as in k-means‖: a uniform sample gives rough centres, and one pass
    over all rows then draws a sample that holds whatever those missed.
    """
    size = _seeding_size(k)
    pool = sample(rows, size, rng)
    centres = greedy_plus_plus(pool, k, metric, rng)
    if len(pool) == len(rows):
        return centres, pool
    del pool
    pool = sample(rows, max(size, pool_size), rng, centres, metric)
    return greedy_plus_plus(sample(pool, size, rng, centres, metric), k, metric, rng), pool


def _weights(rows: Rows) -> Floats | None:
    parts = [part for part in rows.map(lambda shard: shard.weights) if part is not None]
    return np.concatenate(parts) if parts else None


def _first(rows: Rows, k: int) -> Floats:
    weights = _weights(rows)
    return rows.take(np.resize(np.arange(k) if weights is None else np.flatnonzero(weights), k))


def _random(rows: Rows, k: int, rng: np.random.Generator) -> Floats:
    weights = _weights(rows)
    if weights is None:
        return rows.take(rng.choice(len(rows), k, replace=False))
    count = min(k, int(np.count_nonzero(weights)))
    return rows.take(np.resize(rng.choice(len(rows), count, False, weights / weights.sum()), k))


def _uniform(rows: Rows, k: int, rng: np.random.Generator) -> Floats:
    boxes = np.array(rows.map(lambda shard: shard.bounding_box()))
    return rng.uniform(boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0), (k, rows.shape[1]))


def _spread(rows: Rows, k: int, metric: Metric, gap: float, rng: np.random.Generator) -> Floats:
    weights = _weights(rows)
    eligible = np.arange(len(rows)) if weights is None else np.flatnonzero(weights)
    for _ in range(_SHUFFLES):
        accepted = np.empty((0, rows.shape[1]))
        for indices in np.array_split(rng.permutation(eligible), -(-len(eligible) // _SCAN)):
            batch = rows.like(rows.take(indices), None)
            free = np.ones(len(batch), bool)
            fresh: Floats = accepted
            while True:
                if len(fresh):
                    distances = as_distances(batch.shard.costs_from(fresh, metric), metric)
                    free &= (distances >= gap).all(axis=0)
                if not free.any():
                    break
                fresh = batch.take(np.flatnonzero(free)[:1])
                accepted, free[free.argmax()] = np.r_[accepted, fresh], False
                if len(accepted) == k:
                    return accepted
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
