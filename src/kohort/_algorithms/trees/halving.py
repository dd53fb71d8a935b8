"""The ways to split one cluster in two."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from kohort._algorithms.kmeans import kmeans
from kohort._algorithms.lloyd import hard_sums
from kohort._cpu.trees.bisect import halve
from kohort._passes import HardSums
from kohort._rows.base import Rows, as_points
from kohort._types import Array, Floats

FEW_ROWS = 2048


class Halves(NamedTuple):
    """Whether each row is on the second side, and each side's sum of squares and centre."""

    is_second: Array
    costs: Floats
    centres: Floats


Halver: TypeAlias = Callable[[Rows, np.random.Generator], Halves]


def _about_the_means(sums: HardSums, centres: Floats) -> Floats:
    return np.maximum(sums.costs - sums.weights * ((sums.means - centres) ** 2).sum(axis=1), 0)


def sum_of_squares(rows: Rows) -> float:
    """About the mean; exactly 0 for equal rows."""
    mean = hard_sums(rows, rows.take(np.arange(1)), "euclidean").means
    return float(_about_the_means(hard_sums(rows, mean, "euclidean"), mean)[0])


def _measured(X: Floats, is_second: Array, centres: Floats) -> Halves:
    sides = X[~is_second], X[is_second]
    costs = [(side - side[0]).var(axis=0).sum() * len(side) for side in sides]
    return Halves(is_second, np.array(costs), centres)


def first_from_the_rest(rows: Rows) -> Halves:
    """How equal rows split."""
    return Halves(np.arange(len(rows)) > 0, np.zeros(2), rows.take(np.zeros(2, int)))


def by_kmeans(rows: Rows, rng: np.random.Generator) -> Halves:
    """2-means. Each row is on the side of its nearer centre, unless all rows are equal."""
    if len(rows) <= FEW_ROWS:
        X = as_points(rows.in_memory().X)
        second, centres = halve(X)
        return _measured(X, np.bincount(second, minlength=len(X)) > 0, centres)
    centres, sums, _ = kmeans(rows, 2, rng)
    if not sums.counts.all():
        return first_from_the_rest(rows)
    is_second = rows.collect(lambda shard: shard.nearest(centres, "euclidean") == 1)
    return Halves(np.asarray(is_second), _about_the_means(sums, centres), centres)


def by_labels(label: Callable[[Floats, np.random.Generator], Array]) -> Halver:
    """Split the largest group of some clusterer from the rest; failing that, the farthest row."""

    def split(rows: Rows, rng: np.random.Generator) -> Halves:
        X = as_points(rows.in_memory().X)
        labels = np.asarray(label(X, rng)) if len(X) > 2 else np.arange(2)
        names, counts = np.unique(labels, return_counts=True)
        is_second = labels != names[counts.argmax()]
        if not is_second.any():
            is_second[((X - X.mean(axis=0)) ** 2).sum(axis=1).argmax()] = True
        return _measured(X, is_second, np.empty((2, 0)))

    return split
