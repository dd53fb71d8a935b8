"""Lloyd's algorithm (1982): assign each row to its nearest centre, move each centre, repeat."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kohort._algorithms.centres import centres_by_column
from kohort._algorithms.driver import Run, Stop, Stopping, drive
from kohort._metrics import Metric
from kohort._passes import HardSums, Shard, pin
from kohort._rows.base import Rows
from kohort._types import Floats

_OVERSHOOT = 1.85


@dataclass(frozen=True)
class Objective:
    """How rows are compared with centres, and how a cluster's rows give its centre."""

    metric: Metric = "euclidean"
    center: str = "mean"


class LloydState(NamedTuple):
    """One pass: the centres it used, their cost, and where they move next."""

    centres: Floats
    cost: float
    updated: Floats
    change: float
    sums: HardSums


class Clustering(NamedTuple):
    """Final centres with the sums of the rows nearest to them."""

    centres: Floats
    sums: HardSums
    run: Run[LloydState]

    @property
    def cost(self) -> float:
        """The objective at these centres."""
        return float(self.sums.costs.sum())


class _Outlier(NamedTuple):
    cost: float
    row: int
    label: int
    weight: float


def _farthest(shard: Shard, centres: Floats, metric: Metric, count: int) -> list[_Outlier]:
    labels, costs = shard.nearest_costs(centres, metric)
    if shard.weights is not None:
        costs[shard.weights == 0] = 0
    least = np.partition(costs, -count)[-count] if count < len(costs) else 0
    far = np.flatnonzero((costs >= least) & (costs > 0))
    far = far[np.argsort(-costs[far], kind="stable")[:count]]
    weights = np.ones(len(far)) if shard.weights is None else shard.weights[far]
    fields: list[Floats] = [costs[far], far + shard.offset, labels[far], weights]
    return [_Outlier(*values) for values in zip(*fields, strict=True)]


def _refills(rows: Rows, centres: Floats, metric: Metric, sums: HardSums) -> dict[int, _Outlier]:
    """For each empty cluster in turn, the farthest row that is not its own cluster's last."""
    counts = sums.counts.copy()
    empty = np.flatnonzero(counts == 0).tolist()
    outliers = rows.reduce(lambda shard: _farthest(shard, centres, metric, len(centres)))
    refills = {}
    for outlier in sorted(outliers, key=lambda outlier: (-outlier.cost, outlier.row)):
        if empty and counts[outlier.label] > 1:
            counts[outlier.label] -= 1
            refills[empty.pop(0)] = outlier
    return refills


def _moved_onto(rows: Rows, centres: Floats, refills: dict[int, _Outlier]) -> Floats:
    centres = centres.copy()
    centres[list(refills)] = rows.take(np.array([outlier.row for outlier in refills.values()]))
    return centres


def hard_sums(
    rows: Rows, centres: Floats, metric: Metric, pinned: dict[int, int] | None = None
) -> HardSums:
    """Assign every row and sum up each cluster."""
    return rows.reduce(lambda shard: shard.hard_sums(centres, metric, pinned))


def _pass(rows: Rows, centres: Floats, objective: Objective) -> tuple[Floats, HardSums, Floats]:
    """The centres with empty clusters refilled, their sums, and the centres of those clusters."""
    metric, pinned, used = objective.metric, {}, centres
    sums = hard_sums(rows, centres, metric)
    if not sums.counts.all() and (refills := _refills(rows, centres, metric, sums)):
        pinned = {outlier.row: cluster for cluster, outlier in refills.items()}
        costs, sums = sums.costs, hard_sums(rows, centres, metric, pinned)
        for outlier in refills.values():
            costs[outlier.label] = max(costs[outlier.label] - outlier.weight * outlier.cost, 0)
        sums.costs, used = costs, _moved_onto(rows, centres, refills)
    updated = sums.means
    if objective.center != "mean":
        local = rows.in_memory()
        labels = pin(local.shard.nearest(centres, metric), pinned)
        updated = centres_by_column(local, labels, used, objective.center)
    if metric == "cosine":  # a centre at the origin would have no direction
        updated = np.where(updated.any(axis=1, keepdims=True), updated, used)
    return used, sums, updated


def mean_variance(sums: HardSums, centres: Floats, metric: Metric) -> float:
    """The mean variance of the columns: between the clusters plus within them."""
    shares = sums.weights / sums.weights.sum()

    def spread_about(points: Floats) -> float:
        offsets = sums.means - points
        return np.einsum("i,ij,ij->", shares, offsets, offsets)

    variance = spread_about(np.einsum("i,ij->j", shares, sums.means))
    if metric == "euclidean":
        variance += max(sums.costs.sum() / sums.weights.sum() - spread_about(centres), 0)
    return float(variance / centres.shape[1])


def lloyd(
    rows: Rows, centres: Floats, objective: Objective, *, hasten: bool = False
) -> Iterator[LloydState]:
    """Yield the state after each pass.

    `change` is scikit-learn's: the centres' squared movement over the columns' mean variance.
    With `hasten`, means that are creeping overshoot, which halves the passes. A step of less than
    twice the way to the mean still lowers the cost.
    """
    variance, previous = None, None
    hasten = hasten and objective == Objective()
    while True:
        used, sums, updated = _pass(rows, centres, objective)
        cost, moves = float(sums.costs.sum()), (updated - centres).ravel()
        movement = float(np.einsum("i,i->", moves, moves))
        if variance is None:
            variance = mean_variance(sums, used, objective.metric)
            weight = float(sums.weights.sum())
            movement = movement or np.inf  # only a second pass can confirm the labels
        # One far group can make up nearly all the variance, and would stop the others too soon.
        ceiling = 10 * len(centres) * cost / weight if objective.metric == "euclidean" else np.inf
        scale = min(variance, ceiling)
        change = movement and (movement / scale if scale > 0 else np.inf)
        # Creeping means go on in the same direction; settled ones step back from an overshoot.
        creeps = previous is not None and used is centres and np.einsum("i,i", moves, previous) > 0
        previous = moves if hasten else None
        del moves
        yield LloydState(used, cost, updated, change * _OVERSHOOT**2 if creeps else change, sums)
        centres = centres + _OVERSHOOT * (updated - centres) if creeps else updated


def descend(
    rows: Rows,
    start: Floats,
    objective: Objective,
    stopping: Stopping,
    progress: str | None = None,
    *,
    hasten: bool = False,
) -> Clustering:
    """Run Lloyd's algorithm to its end: centres in the rows' type, none empty if rows allow."""
    run = drive(lloyd(rows, start, objective, hasten=hasten), stopping, progress)
    moves_on = run.stop in (Stop.TOLERANCE, Stop.MAX_ITER)
    centres = run.state.updated if moves_on else run.state.centres
    centres = centres.astype(rows.dtype, copy=False).astype(np.float64, copy=False)
    sums = hard_sums(rows, centres, objective.metric)
    for _ in centres:  # each round fills at least one cluster for good
        if sums.counts.all() or not (refills := _refills(rows, centres, objective.metric, sums)):
            break
        centres = _moved_onto(rows, centres, refills)
        sums = hard_sums(rows, centres, objective.metric)
    return Clustering(centres, sums, run)
