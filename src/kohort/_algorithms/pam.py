"""The searches for medoids: BUILD and PAM, FasterPAM, the alternating one, and CLARA.

Kaufman & Rousseeuw 1990; Schubert & Rousseeuw 2021; Park & Jun 2009.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kohort._algorithms.dissimilarities import Dissimilarities, batches
from kohort._algorithms.driver import Stopping, drive
from kohort._algorithms.sampling import shuffled
from kohort._cpu.swaps import Ranking, Swaps, price
from kohort._metrics import Metric, as_distances
from kohort._passes import Shard, pin
from kohort._rows.base import Rows
from kohort._types import Integers

CLARA_SAMPLES = 5
_SHORTLIST, _BRIEFLY = 256, Stopping(max_iter=5)
_FIRST_JURY = 24
_ROUNDING = 1e-12


class MedoidState(NamedTuple):
    """The medoids after a pass."""

    medoids: Integers
    cost: float
    change: float


def assign(rows: Rows, medoids: Integers, metric: Metric) -> tuple[Integers, float]:
    """The labels and their cost. A medoid is in its own cluster, even among duplicates."""
    points, own = rows.take(medoids), {row: label for label, row in enumerate(medoids.tolist())}

    def label(shard: Shard) -> tuple[Integers, float]:
        labels, costs = shard.nearest_costs(points, metric)
        distances = as_distances(costs, metric) * (1 if shard.weights is None else shard.weights)
        return pin(labels, own, shard.offset), float(distances.sum())

    labels, costs = zip(*rows.map(label), strict=True)
    return np.concatenate(labels), sum(costs)


def build(pairs: Dissimilarities, k: int) -> Integers:
    """Add the row that gives the lowest cost, k times."""
    n, medoids = len(pairs), np.empty(k, np.intp)
    # Against a medoid at 0 with no runner-up, the loss of a candidate is its whole cost.
    ranking = Ranking(pairs.weights, np.zeros((n, 2), np.int32), np.tile([0, np.inf], (n, 1)))
    for step in range(k):
        strips = pairs.strips()
        costs = np.concatenate(
            [price(strip, ranking, 1, pairs.rows.threads)[0, : strip.width] for strip in strips]
        )
        costs[pairs.weights == 0] = np.finfo(float).max
        costs[medoids[:step]] = np.inf
        medoids[step] = costs.argmin()
        nearest = ranking.distances[:, 1]
        np.minimum(nearest, pairs.to(medoids[step : step + 1])[:, 0], out=nearest)
    return medoids


def _swaps(pairs: Dissimilarities, medoids: Integers) -> Swaps:
    return Swaps(medoids, pairs.to(medoids), pairs.weights, pairs.rows.threads)


def pam(pairs: Dissimilarities, medoids: Integers) -> Iterator[MedoidState]:
    """In each pass, make the best of all swaps."""
    swaps = _swaps(pairs, medoids)
    while True:
        best = pairs.best_changes(swaps).argmin(axis=0, keepdims=True)
        made = swaps.swap_eagerly(pairs.strip(best), best)
        yield MedoidState(swaps.medoids, swaps.cost, made)


def _cycles(pairs: Dissimilarities, swaps: Swaps, candidates: Integers) -> Iterator[MedoidState]:
    groups = batches(candidates)
    unsettled, strip = len(groups), None
    while True:
        for group in groups:
            strip = pairs.strip(group) if strip is None or len(groups) > 1 else strip
            unsettled = len(groups) if swaps.swap_eagerly(strip, group) else unsettled - 1
            if not unsettled:
                break
        yield MedoidState(swaps.medoids, swaps.cost, unsettled)


def fasterpam(pairs: Dissimilarities, medoids: Integers) -> Iterator[MedoidState]:
    """Visit the rows in a cycle and swap each in if that pays, until a whole cycle is quiet."""
    return _cycles(pairs, _swaps(pairs, medoids), np.arange(len(pairs)))


def shortlisted_fasterpam(pairs: Dissimilarities, medoids: Integers) -> Iterator[MedoidState]:
    """FasterPAM among the rows whose swaps look best, until no swap of any row pays.

    Most rows are never near to paying, and pricing them all at once is quicker than in turn.
    """
    swaps, n = _swaps(pairs, medoids), len(pairs)
    size = min(n, max(_SHORTLIST, n // 16, 2 * len(medoids)))
    drive(_cycles(pairs, swaps, np.linspace(0, n - 1, size, dtype=np.intp)), _BRIEFLY)
    while True:
        changes, before = pairs.best_changes(swaps), swaps.cost
        if changes.min() < 0:
            drive(_cycles(pairs, swaps, np.argsort(changes, kind="stable")[:size]), _BRIEFLY)
        yield MedoidState(swaps.medoids, swaps.cost, before - swaps.cost)


def _finalists(pairs: Dissimilarities, members: Integers, rng: np.random.Generator) -> Integers:
    """The likeliest medoids, in linear time: ever fewer candidates face ever larger juries.

    This is correlated sequential halving (Baharav & Tse 2019), by quarters.
    """
    candidates, size = members, _FIRST_JURY
    running = pairs.weights[members].cumsum()
    while size < len(members):
        jury = members[running.searchsorted(np.sort(rng.random(size)) * running[-1])]
        sums = pairs.summed(candidates, jury, np.ones(size))
        best = np.argsort(sums, kind="stable")[: max(len(candidates) // 4, 1)]
        candidates, size = np.sort(candidates[best]), 4 * size
    return candidates


def alternate(
    pairs: Dissimilarities, medoids: Integers, rng: np.random.Generator | None = None
) -> Iterator[MedoidState]:
    """Assign the rows, then give each cluster its best medoid: with `rng`, of a few finalists."""
    labels, cost = assign(pairs.rows, medoids, pairs.metric)
    while True:
        medoids, before = medoids.copy(), cost
        labels[pairs.weights == 0] = len(medoids)
        ends = np.bincount(labels, minlength=len(medoids)).cumsum()
        clusters = np.split(labels.argsort(kind="stable"), ends)
        for label, members in enumerate(clusters[: len(medoids)]):
            if len(members):
                rivals = members if rng is None else _finalists(pairs, members, rng)
                candidates = np.r_[medoids[label], rivals]
                sums = pairs.summed(candidates, members, pairs.weights[members])
                if sums.min() < sums[0] * (1 - _ROUNDING):
                    medoids[label] = candidates[sums.argmin()]
        labels, cost = assign(pairs.rows, medoids, pairs.metric)
        yield MedoidState(medoids, cost, before and max(1 - cost / before, 0))


def clara(
    pairs: Dissimilarities, k: int, size: int, stopping: Stopping, rng: np.random.Generator
) -> Iterator[MedoidState]:
    """PAM on samples that hold the best medoids so far, judged on all the rows."""
    medoids, least = np.empty(0, np.intp), np.inf
    for remaining in reversed(range(CLARA_SAMPLES)):
        drawn = shuffled(pairs.rows, size, int(rng.integers(2**63)))
        chosen = np.sort(np.r_[medoids, drawn[~np.isin(drawn, medoids)]][:size])
        # A row that was certain to be drawn stands for its own weight, and others for equal shares.
        share = pairs.weights.sum() / size if size < len(pairs) else 0
        subset = pairs.among(chosen, np.maximum(pairs.weights[chosen], share))
        subset.store()
        found = chosen[drive(pam(subset, build(subset, k)), stopping).state.medoids]
        if (cost := assign(pairs.rows, found, pairs.metric)[1]) < least:
            medoids, least = found, cost
        yield MedoidState(medoids, least, remaining if size < len(pairs) else 0)
