"""The squared Euclidean distance that decides every label: direct differences in float64.

The fast searches only rule centres out. Whatever they cannot rule out is settled here, in one fixed
order of operations, so every search gives the same labels.
"""

from typing import Any

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.memory import CACHE_LINE, load, load_first, prefetch
from kohort._cpu.simd import convert, fma, total, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._types import Floats, Index, Integers

_WIDTH = 8
_PART = 512


def label_type(k: int) -> type[np.signedinteger[Any]]:
    """Narrow labels: with few columns, reading and writing them is much of a pass."""
    return np.int16 if k < 2**15 - 64 else np.int32


@inlined
def prefetch_row(X: Floats, row: int) -> None:
    """Start fetching a row that will be read soon."""
    d = X.shape[1]
    for at in range(row * d, (row + 1) * d, CACHE_LINE // X.itemsize):
        prefetch(X, at)
    prefetch(X, (row + 1) * d - 1)


@inlined
def squared_distance(X: Floats, row: int, centres: Floats, centre: int) -> float:
    """From ``X[row]`` to ``centres[centre]``."""
    d = X.shape[1]
    whole = d - d % _WIDTH
    sums = zeros(np.float64, _WIDTH)
    for j in range(0, whole, _WIDTH):
        x = convert(load(X, row * d + j, _WIDTH), np.float64)
        difference = x - load(centres, centre * d + j, _WIDTH)
        sums = fma(difference, difference, sums)
    if whole < d:
        x = convert(load_first(X, row * d + whole, _WIDTH, d - whole), np.float64)
        difference = x - load_first(centres, centre * d + whole, _WIDTH, d - whole)
        sums = fma(difference, difference, sums)
    return float(total(sums))


@inlined
def nearest_of(X: Floats, row: int, centres: Floats, candidates: Integers, count: Index) -> int:
    """The nearest of ``candidates[:count]``, or of all if `count` is 0; -1 if none is finite."""
    winner, least = -1, np.inf
    for t in range(count if count else len(centres)):
        centre = candidates[t] if count else t
        cost = squared_distance(X, row, centres, centre)
        if (cost < least) | ((cost == least) & (centre < winner)):
            winner, least = centre, cost
    return winner


@kernel
def label_rows(tickets: Integers, _: int, X: Floats, centres: Floats, labels: Integers) -> None:
    """Measure every row against every centre."""
    for first in claimed(tickets, len(X), _PART):
        for row in range(first, min(first + _PART, len(X))):
            labels[row] = nearest_of(X, row, centres, labels, np.intp(0))


@kernel
def _measure(
    tickets: Integers, _: int, X: Floats, centres: Floats, labels: Integers, costs: Floats
) -> None:
    for first in claimed(tickets, len(X), _PART):
        for row in range(first, min(first + _PART, len(X))):
            costs[row] = squared_distance(X, row, centres, labels[row])


class PlainSearch:
    """Measures every row against every centre: the quickest way when both are few."""

    def __init__(self, X: Floats, threads: int, k: int) -> None:
        self.X, self.threads = X, threads
        self.labels = np.empty(len(X), label_type(k))

    def assign(self, centres: Floats) -> Integers:
        """Each row's nearest centre. The next call overwrites the result."""
        work = len(centres) * (self.X.size / 4 + 6 * len(self.X))
        share(label_rows, self.X, centres, self.labels, threads=self.threads, work=work)
        return self.labels


def own_costs(X: Floats, centres: Floats, labels: Integers, threads: int) -> Floats:
    """Each row's squared distance to the centre that `labels` gives it."""
    costs = np.empty(len(X))
    share(_measure, X, centres, labels, costs, threads=threads, work=X.size / 2 + 6 * len(X))
    return costs
