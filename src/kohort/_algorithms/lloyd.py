"""Lloyd's algorithm (1982): assign each row to its nearest centre, move each centre, repeat."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kohort._algorithms.centres import centres_by_column
from kohort._algorithms.driver import Run, Stop, Stopping, drive
from kohort._cpu.shard import DenseShard
from kohort._cpu.stride import starting_pace, stride
from kohort._metrics import Metric
from kohort._passes import HardSums, Shard, pin
from kohort._rows.base import Rows
from kohort._types import Floats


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


def lloyd(
    rows: Rows, centres: Floats, objective: Objective, *, hasten: bool = False
) -> Iterator[LloydState]:
    """Yield the state after each pass. With `hasten`, means that are creeping overshoot."""
    hasten = hasten and objective == Objective()
    pace = starting_pace(centres, hasten=hasten, is_euclidean=objective.metric == "euclidean")
    while True:
        used, sums, updated = _pass(rows, centres, objective)
        if used is not centres:
            pace.moves.fill(0)
        following, stats = np.empty_like(centres), (sums.weights, sums.costs, sums.means)
        cost, change, overshoots = stride(pace, centres, used, updated, stats, following)
        yield LloydState(used, cost, updated, change, sums)
        centres = following if overshoots else updated


def run_lloyd(
    rows: Rows,
    start: Floats,
    objective: Objective,
    stopping: Stopping,
    progress: str | None = None,
    *,
    hasten: bool = False,
) -> Run[LloydState]:
    """Drive `lloyd`, or have a shard of few rows make the same passes in one call."""
    shard, max_iter, tol = getattr(rows, "shard", None), stopping.max_iter, stopping.tol
    is_plain = (objective, stopping, progress) == (Objective(), Stopping(max_iter, tol), None)
    dense = shard if is_plain and isinstance(shard, DenseShard) else None
    if dense and (found := dense.descend(start, max_iter, tol, hasten=hasten)):
        history, centres, change, sums = found
        state = LloydState(centres, history[-1], sums.means, change, sums)
        return Run(state, history, stopping.check(change, history) or Stop.MAX_ITER)
    return drive(lloyd(rows, start, objective, hasten=hasten), stopping, progress)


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
    run = run_lloyd(rows, start, objective, stopping, progress, hasten=hasten)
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
