"""ISODATA (Ball & Hall 1965), on the schedule of Tou & Gonzalez (1974)."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.spatial.distance import pdist

from kohort._algorithms.driver import Run, Stopping, drive
from kohort._algorithms.lloyd import hard_sums
from kohort._cpu.spread import spread_sums
from kohort._passes import HardSums, Shard
from kohort._rows.base import Rows, as_points
from kohort._types import Floats

Event: TypeAlias = dict[str, Any]
_VALUES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Rules:
    """When to drop, split and merge. Sizes are weights, of which `unit` counts as one row."""

    desired: int
    min_size: float
    max_std: float
    min_distance: float
    max_merges: int
    unit: float = 1.0


class IsodataState(NamedTuple):
    """The means after one iteration's assignment, and what had been done before it."""

    centres: Floats
    events: tuple[Event, ...]
    cost: float
    change: float


class Outcome(NamedTuple):
    """Final centres, the sums of the rows nearest to them, and how they came about."""

    centres: Floats
    sums: HardSums
    events: list[Event]
    run: Run[IsodataState]


def spreads(rows: Rows, centres: Floats, sums: HardSums) -> tuple[Floats, Floats]:
    """Each cluster's deviation in each column, and its rows' mean distance to their mean."""
    means, step = sums.means, max(1, _VALUES_AT_ONCE // centres.shape[1])

    def add_up(shard: Shard) -> Floats:
        labels = shard.nearest(centres, "euclidean")
        totals = np.zeros((len(centres), centres.shape[1] + 1))
        for first in range(0, len(shard), step):
            span = np.arange(first, min(first + step, len(shard)))
            X = shard.take(span)
            weights = np.ones(len(span)) if shard.weights is None else shard.weights[span]
            dense = X if isinstance(X, np.ndarray) else as_points(X)
            totals += spread_sums(dense, labels[span], weights, means)
        return totals

    averages = rows.reduce(add_up) / np.where(sums.weights > 0, sums.weights, 1)[:, None]
    return np.sqrt(averages[:, :-1]), averages[:, -1]


def assign_and_drop(
    rows: Rows, centres: Floats, min_size: float
) -> tuple[Floats, HardSums, list[Event]]:
    """The centres with enough rows, or else the one with most, and their sums."""
    sums = hard_sums(rows, centres, "euclidean")
    is_small = (sums.weights < min_size * (1 - 1e-9)) | (sums.counts == 0)
    is_small[sums.weights.argmax()] = False
    if not is_small.any():
        return centres, sums, []
    events = [
        {"event": "drop", "clusters": (int(j),), "value": float(sums.weights[j])}
        for j in np.flatnonzero(is_small)
    ]
    return centres[~is_small], hard_sums(rows, centres[~is_small], "euclidean"), events


def _split(rows: Rows, centres: Floats, sums: HardSums, rules: Rules) -> tuple[Floats, list[Event]]:
    deviations, radii = spreads(rows, centres, sums)
    is_loose = radii > np.average(radii, weights=sums.weights)
    is_large = sums.weights > 2 * (rules.min_size + rules.unit)
    allowed = (is_loose & is_large) | (2 * len(centres) <= rules.desired)
    chosen = np.flatnonzero(allowed & (deviations.max(axis=1) > rules.max_std))
    grown, events = np.r_[sums.means, sums.means[chosen]], []
    for new, old in enumerate(chosen.tolist(), len(centres)):
        column = int(deviations[old].argmax())
        deviation = float(deviations[old, column])
        grown[[old, new], column] += -deviation / 2, deviation / 2
        events.append(
            {"event": "split", "clusters": (old, new), "value": deviation, "feature": column}
        )
    return grown, events


def _merge(sums: HardSums, rules: Rules) -> tuple[Floats, list[Event]]:
    centres, gaps = sums.means.copy(), pdist(sums.means)
    close = np.flatnonzero(gaps < rules.min_distance)
    pairs = np.transpose(np.triu_indices(len(centres), 1))
    used: list[int] = []
    events = []
    for pair in close[gaps[close].argsort(kind="stable")[: rules.max_merges]]:
        a, b = pairs[pair].tolist()
        if a not in used and b not in used:
            centres[a] += (centres[b] - centres[a]) * sums.weights[b] / sums.weights[[a, b]].sum()
            used += a, b
            events.append({"event": "merge", "clusters": (a, b), "value": float(gaps[pair])})
    return np.delete(centres, used[1::2], axis=0), events


def isodata(rows: Rows, centres: Floats, rules: Rules) -> Iterator[IsodataState]:
    """Yield the state after each iteration.

    `change` is the greater of the last two iterations', as splits wait for an odd one: the centres'
    mean squared movement over the rows' mean cost, or infinite after any event.
    """
    record: tuple[Event, ...] = ()
    previous = np.inf
    for iteration in itertools.count(1):
        centres, sums, drops = assign_and_drop(rows, centres, rules.min_size)
        k, desired, cost = len(centres), rules.desired, float(sums.costs.sum())
        updated, events = sums.means, list[Event]()
        if 2 * k <= desired or (iteration % 2 and k < 2 * desired):
            updated, events = _split(rows, centres, sums, rules)
        if not events:
            updated, events = _merge(sums, rules)
        movement = float(np.einsum("i,ij->", sums.weights, (sums.means - centres) ** 2))
        change = np.inf if drops or events else cost and movement / cost
        record += tuple({"iteration": iteration} | event for event in drops)
        yield IsodataState(sums.means, record, cost, max(change, previous))
        record += tuple({"iteration": iteration} | event for event in events)
        centres, previous = updated, change


def settle(
    rows: Rows, start: Floats, rules: Rules, stopping: Stopping, progress: str | None
) -> Outcome:
    """Run ISODATA to its end: centres in the rows' type, each with enough rows."""
    run = drive(isodata(rows, start, rules), stopping, progress)
    centres = run.state.centres.astype(rows.dtype).astype(np.float64)
    centres, sums, drops = assign_and_drop(rows, centres, rules.min_size)
    last = [{"iteration": len(run.history)} | event for event in drops]
    return Outcome(centres, sums, [*run.state.events, *last], run)
