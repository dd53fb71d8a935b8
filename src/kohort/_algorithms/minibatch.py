"""Mini-batch k-means (Sculley 2010): each centre is the running mean of the rows it has won."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kohort._algorithms.breathing import breathe
from kohort._algorithms.kmeans import Search, starts
from kohort._algorithms.lloyd import Objective, hard_sums, lloyd
from kohort._algorithms.sampling import batches, sample, total_weight
from kohort._cpu.stride import mean_variance
from kohort._passes import HardSums
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats

_LEAST_POOL = 2048
_ROWS_BETWEEN_CHECKS = 8192
_CANDIDATES = 1024
_PRIOR_ROWS = 50  # for each centre: how many of the batches' rows the start is worth
_SETTLING_ROWS = 1000  # for each centre: the noise in its mean then adds 0.1% to the cost


class Running(NamedTuple):
    """The centres, the weight behind each, and the batches seen."""

    centres: Floats
    counts: Floats
    steps: int = 0


@dataclass(frozen=True)
class Schedule:
    """The size of a batch, when to move an idle centre, and when to stop."""

    batch_size: int
    ratio: float
    patience: float
    tol: float


class Epoch(NamedTuple):
    """The state after as many rows as there are. `cost` is estimated from the batches."""

    running: Running
    cost: float
    change: float


def best_start(
    rows: MemoryRows, k: int, search: Search, rng: np.random.Generator
) -> tuple[Floats, HardSums]:
    """The cheapest of the starts, and its sums. To refine one is to mend its plain faults."""
    found = starts(rows, k, Objective(), replace(search, refine=False), rng)
    scored = ((centres, hard_sums(rows, centres, "euclidean")) for centres in found)
    centres, sums = min(scored, key=lambda start: start[1].costs.sum())
    if search.refine and k > 1:
        pool = sample(rows, max(_LEAST_POOL, 16 * k), rng, centres)
        centres = breathe(pool, centres, Objective(), breaths=1)
    elif sums.counts.all():
        return centres, sums
    else:  # a pass moves the centres that won nothing onto far rows
        centres = next(lloyd(rows, centres, Objective())).centres
    return centres, hard_sums(rows, centres, "euclidean")


def _revive(
    state: Running, batch: Rows, sums: HardSums, ratio: float, rng: np.random.Generator
) -> Running:
    """Move idle centres onto random rows. That of a small, far group is not idle: it is needed."""
    centres, counts, steps = state
    idle = counts < ratio * counts.max()
    if not idle.any():
        return state
    gaps = batch.like(centres[idle], None).shard.two_nearest(centres, "euclidean").costs[:, 1]
    losses = counts[idle] / counts.sum() * gaps
    idle[idle] = losses < sums.costs.sum() / sums.weights.sum() / len(centres)
    if not idle.any():
        return state
    pool = sample(batch, _CANDIDATES, rng)
    is_free = pool.shard.nearest_costs(centres, "euclidean")[1] > 0
    odds = is_free * (1.0 if pool.weights is None else pool.weights)
    moved = np.flatnonzero(idle)[: np.count_nonzero(odds) // 2]
    if len(moved):
        centres, counts = centres.copy(), counts.copy()
        centres[moved] = pool.take(rng.choice(len(pool), len(moved), False, odds / odds.sum()))
        counts[moved] = 0
    return Running(centres, counts, steps)


def step(
    state: Running, batch: Rows, ratio: float, rng: np.random.Generator, memory: float = 1
) -> tuple[Running, HardSums]:
    """Learn from one batch. `memory` is the share of their weight that earlier rows keep."""
    sums = hard_sums(batch, state.centres, "euclidean")
    counts = memory * state.counts + sums.weights
    rates = (sums.weights / np.where(counts > 0, counts, 1))[:, None]
    centres = np.where(rates == 1, sums.means, state.centres + rates * (sums.means - state.centres))
    state = Running(centres, counts, state.steps + 1)
    if (
        state.steps % math.ceil(max(_ROWS_BETWEEN_CHECKS, 10 * len(centres)) / len(batch)) == 0
        and ratio
    ):
        state = _revive(state, batch, sums, ratio, rng)
    return state, sums


def polished(rows: Rows, state: Running, size: int) -> Running:
    """End on a pass over all the rows, which has no noise, if the batches held half as many."""
    if 2 * state.steps * size < len(rows):
        return state
    return state._replace(centres=next(lloyd(rows, state.centres, Objective())).updated)


def epochs(
    rows: Rows, start: HardSums, schedule: Schedule, rng: np.random.Generator
) -> Iterator[Epoch]:
    """Yield the state after each epoch, or with a `change` of 0 as soon as it has settled.

    A batch counts in proportion to its number, since early rows chose among poorer centres. Batches
    that hold all the rows have no noise to average away, so they are Lloyd's passes.
    """
    n, size, weight = len(rows), min(schedule.batch_size, len(rows)), total_weight(rows)
    draws = batches(rows, size, np.random.default_rng(rng.integers(2**63)))
    warm_up = min(_SETTLING_ROWS * len(start.means), n) / size
    prior = min(_PRIOR_ROWS * len(start.means), n)
    state = Running(start.means, start.weights / start.weights.sum() * prior)
    smoothed, least, stalled, variance = 0.0, math.inf, 0, None
    for epoch in itertools.count(1):
        costs, settled = [], False
        while not settled and (state.steps + 1) * size <= epoch * n:
            before, t = state.centres, state.steps + 1
            memory = 1 - 1 / (t + 2 * prior / size) if size < n else 0
            state, sums = step(state, next(draws), schedule.ratio, rng, memory)
            costs.append(sums.costs.sum() / sums.weights.sum())
            smoothed += (costs[-1] - smoothed) * min(max(2 * size / (n + 1), 2 / (t + 1)), 1)
            least, stalled = (smoothed, 0) if smoothed < least else (least, stalled + 1)
            settled = t >= warm_up and stalled >= max(schedule.patience, smoothed > least)
            if schedule.tol:
                variance = variance or mean_variance(
                    sums.weights, sums.means, sums.costs.sum(), before
                )
                settled |= ((state.centres - before) ** 2).sum() <= schedule.tol * variance
        yield Epoch(state, float(np.mean(costs)) * weight, 0 if settled else math.inf)
