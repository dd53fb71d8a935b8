"""Breathing k-means (Fritzke 2020): leave a local minimum by adding and removing centres."""

import numpy as np

from kohort._algorithms.driver import Stopping
from kohort._algorithms.lloyd import LloydState, Objective, hard_sums, run_lloyd
from kohort._passes import HardSums
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats

_DEPTH = 5
_RELAXATION = Stopping(max_iter=8, tol=1e-3)
_NUDGE = 0.05
_PROGRESS = 1e-4
_DOUBT = 3
_BREAKTHROUGH = 0.3  # of one cluster's share of the cost, for each centre moved


def _relax(rows: MemoryRows, centres: Floats, objective: Objective) -> LloydState:
    return run_lloyd(rows, centres, objective, _RELAXATION, hasten=True).state


def breathe_in(rows: MemoryRows, centres: Floats, objective: Objective, depth: int) -> Floats:
    """Split the costliest clusters, each towards its farthest row."""
    labels, costs = rows.shard.nearest_costs(centres, objective.metric)
    if rows.weights is not None:
        costs[rows.weights == 0] = 0
    errors = np.bincount(labels, costs if rows.weights is None else costs * rows.weights)
    split = np.argsort(-errors, kind="stable")[:depth]
    greatest, farthest = np.zeros(len(centres)), np.zeros(len(centres), np.intp)
    np.maximum.at(greatest, labels, costs)
    extremes = np.flatnonzero(costs == greatest[labels])
    farthest[labels[extremes]] = extremes
    split = split[errors[split] > 0]
    twins = centres[split] + _NUDGE * (rows.take(farthest[split]) - centres[split])
    return np.concatenate([centres, twins])


def breathe_out(rows: MemoryRows, centres: Floats, objective: Objective, k: int) -> Floats:
    """Remove the centres that would be missed least, but never two that cover for each other."""
    labels, costs = rows.shard.two_nearest(centres, objective.metric)
    losses = (costs[:, 1] - costs[:, 0]) * (1 if rows.weights is None else rows.weights)
    utilities = np.bincount(labels[:, 0], losses, len(centres))
    pairs = rows.like(centres, None).shard.two_nearest(centres, objective.metric).labels
    neighbours = np.where(pairs[:, 0] == np.arange(len(centres)), pairs[:, 1], pairs[:, 0])
    removed: list[int] = []
    frozen: set[int] = set()
    for centre in np.argsort(utilities, kind="stable").tolist():
        if centre not in frozen:
            removed.append(centre)
            if len(removed) == len(centres) - k:
                break
            if len(frozen) < k:
                frozen.add(neighbours[centre])
    return np.delete(centres, removed, axis=0)


def _is_beyond_doubt(rows: Rows, sums: HardSums) -> bool:
    """Whether merging any two clusters would cost far more than splitting any one could gain."""
    if len(sums.means) < 2:
        return False
    labels, gaps = rows.like(sums.means, None).shard.two_nearest(sums.means, "euclidean")
    own, other = sums.weights[labels].T
    return bool((own * other * gaps[:, 1] > _DOUBT * sums.costs.max() * (own + other)).all())


def obvious_centres(
    rows: Rows, pool: MemoryRows, start: Floats, objective: Objective
) -> Floats | None:
    """Centres that a sample shows to need no refinement, if all the rows bear it out."""
    if objective == Objective():
        state = _relax(pool, start, objective)
        if _is_beyond_doubt(pool, state.sums):
            sums = hard_sums(rows, state.updated, objective.metric)
            if _is_beyond_doubt(rows, sums):
                return sums.means
            rows.map(lambda shard: shard.forget())
    return None


def breathe(rows: MemoryRows, start: Floats, objective: Objective, breaths: int) -> Floats:
    """The best centres found in `breaths` rounds. Those that mend a plain fault are free."""
    k = len(start)
    best = state = _relax(rows, start, objective)
    depth = max(min(_DEPTH, k // 2), k // 12)
    while depth and breaths and best.cost > 0:
        if state is best and objective == Objective() and _is_beyond_doubt(rows, best.sums):
            break
        grown = breathe_in(rows, state.centres, objective, depth)
        if len(grown) == k:
            break
        grown = _relax(rows, grown, objective).updated
        state = _relax(rows, breathe_out(rows, grown, objective, k), objective)
        gain = 1 - state.cost / best.cost
        if gain > _PROGRESS:
            best = state
        else:
            depth //= 2
        if gain < _BREAKTHROUGH * max(depth, 1) / k:
            breaths -= 1
    return best.updated
