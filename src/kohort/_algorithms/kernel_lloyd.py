"""Lloyd's algorithm in a kernel's feature space (Dhillon, Guan & Kulis 2004)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kohort._algorithms.distinct import weights_of
from kohort._algorithms.kernels import Kernel, Means
from kohort._cpu.gram import Expansion, nearest_means, new_sums
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

_ROUNDING = 1e-12


class KernelState(NamedTuple):
    """One pass: the clusters it began with, their cost, and the rows' nearest means among them."""

    members: Integers
    norms: Floats
    cost: float
    labels: Integers
    labelled_cost: float
    change: float


def _refilled(labels: Integers, costs: Floats, weights: Floats, k: int, floor: float) -> Integers:
    """Give each empty cluster in turn the farthest row that is not its own cluster's last."""
    counts = np.bincount(labels[weights > 0], minlength=k)
    if not (empty := np.flatnonzero(counts == 0).tolist()):
        return labels
    labels, far = labels.copy(), np.flatnonzero((costs > floor) & (weights > 0))
    for row in far[np.argsort(-costs[far], kind="stable")[:k]]:
        if empty and counts[labels[row]] > 1:
            counts[labels[row]] -= 1
            labels[row] = empty.pop(0)
    return labels


def kernel_lloyd(
    rows: MemoryRows, kernel: Kernel, members: Integers, k: int
) -> Iterator[KernelState]:
    """Keep each row's sum of kernel values with each cluster; only rows that move change them."""
    X, weights, each = rows.X, weights_of(rows), np.arange(len(rows))
    prepared, diagonal, sums = kernel.prepare(X, X), kernel.diagonal(X), new_sums(k, len(X))
    members, counted = members.astype(np.intp), np.flatnonzero(weights)
    moves = Expansion(X[counted], members[counted, None], weights[counted, None])
    while True:
        kernel.add(prepared, moves, sums)
        sizes = np.bincount(members, weights, k)
        divisors = np.where(sizes > 0, sizes, 1)
        shares = weights / divisors[members]
        norms = np.bincount(members, shares * sums[members, each], k) / divisors
        cost = float((weights * (diagonal - norms[members])).sum())
        floor = _ROUNDING * np.abs(sums[:, counted[0]] / divisors).max()
        norms[sizes == 0] = np.inf
        labels, costs = nearest_means(sums, divisors, norms, diagonal, kernel.threads)
        updated = _refilled(labels, costs, weights, k, floor)
        moved = np.flatnonzero((updated != members) & (weights > 0))
        yield KernelState(members, norms, cost, labels, float((weights * costs).sum()), len(moved))
        targets = np.stack([members[moved], updated[moved]], axis=1)
        moves, members = Expansion(X[moved], targets, weights[moved, None] * [-1, 1]), updated


def means_of(rows: MemoryRows, state: KernelState) -> Means:
    """The means that gave a state's labels."""
    weights = weights_of(rows)
    members, counted = state.members[weights > 0], weights[weights > 0]
    shares = counted / np.bincount(members, counted)[members]
    return Means(Expansion(rows.X[weights > 0], members[:, None], shares[:, None]), state.norms)
