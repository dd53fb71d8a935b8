"""Kernels, and means in their feature space."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from kohort._algorithms.dissimilarities import row_numbers
from kohort._algorithms.distinct import distinct
from kohort._cpu.gram import Expansion, Formula, nearest_means, new_sums
from kohort._metrics import Metric, TableMetric
from kohort._passes import Shard
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

_VALUES_AT_ONCE = 1 << 21
_WIDTH_SAMPLE = 256
_SHARPNESS = 4


@dataclass(frozen=True, eq=False)
class GivenKernel(TableMetric):
    """The kernel of `numbered_rows`: ``matrix[point, row]``. As a metric, its squared distance."""

    matrix: Floats
    own_values: Floats
    threads: int

    def diagonal(self, X: Floats) -> Floats:
        """Each row's value with itself."""
        return self.own_values[row_numbers(X)].astype(np.float64)

    def prepare(self, X: Floats, points: Floats) -> Integers:
        """Lay out rows for `add`."""
        return row_numbers(X)

    def add(self, columns: Integers, sources: Expansion, sums: Floats) -> None:
        """Add the values between each prepared row and the sources to `sums`."""
        step = max(1, _VALUES_AT_ONCE // len(columns))
        for first in range(0, len(sources.points), step):
            points, targets, coefficients = (field[first : first + step] for field in sources)
            starts = np.arange(len(points) + 1) * targets.shape[1]
            terms = coefficients.ravel(), targets.ravel(), starts
            mixing = sparse.csc_array(terms, shape=(len(sums), len(points)))
            sums[:, : len(columns)] += mixing @ self.matrix[np.ix_(row_numbers(points), columns)]

    def table(self, X: Floats, points: Floats) -> Floats:
        values = self.matrix[np.ix_(row_numbers(X), row_numbers(points))]
        return np.maximum(self.diagonal(X)[:, None] + self.diagonal(points) - 2 * values, 0)


Kernel: TypeAlias = Formula | GivenKernel


class Means(NamedTuple):
    """Centres in feature space, with their squared lengths. An empty cluster's is infinite."""

    expansion: Expansion
    norms: Floats


def plain_metric(kernel: Kernel) -> Metric:
    """How to tell which rows are neighbours."""
    return kernel if isinstance(kernel, GivenKernel) else "euclidean"


def kernel_sums(kernel: Kernel, X: Floats, sources: Expansion, k: int) -> Floats:
    """k lines of sums, with a column for each row of `X` and some to spare."""
    sums = new_sums(k, len(X))
    kernel.add(kernel.prepare(X, sources.points), sources, sums)
    return sums


def kernel_table(kernel: Kernel, points: Floats, X: Floats) -> Floats:
    """The points-by-rows table of kernel values."""
    each = Expansion(points, np.arange(len(points))[:, None], np.ones((len(points), 1)))
    return kernel_sums(kernel, X, each, len(points))[:, : len(X)]


def label_rows(rows: Rows, kernel: Kernel, means: Means) -> tuple[Integers, float]:
    """Each row's nearest mean, and the weighted sum of squared distances there."""
    k = len(means.norms)
    step = max(256, _VALUES_AT_ONCE // max(k, rows.shape[1]))

    def label(shard: Shard) -> tuple[Integers, float]:
        labels, cost = np.empty(len(shard), np.int32), 0.0
        for first in range(0, len(shard), step):
            span = np.arange(first, min(first + step, len(shard)))
            X = shard.take(span)
            sums, diagonal = kernel_sums(kernel, X, means.expansion, k), kernel.diagonal(X)
            labels[span], costs = nearest_means(
                sums, np.ones(k), means.norms, diagonal, kernel.threads
            )
            cost += (costs * (1 if shard.weights is None else shard.weights[span])).sum()
        return labels, float(cost)

    labels, costs = zip(*rows.map(label), strict=True)
    return np.concatenate(labels), sum(costs)


def default_gamma(rows: MemoryRows, name: str) -> float:
    """4 over the median squared distance; for ``"poly"``, 1 over the mean squared length."""
    order, weights = distinct(rows)
    running = weights.cumsum()
    evenly = running.searchsorted((np.arange(_WIDTH_SAMPLE) + 0.5) / _WIDTH_SAMPLE * running[-1])
    # The two ends are there for when nearly all the weight is on one row.
    points = rows.take(order[np.r_[0, evenly, -1]])
    if name == "poly":
        return 1 / (float((points**2).sum(axis=1).mean()) or 1)
    squares = rows.like(points, None).shard.costs(points, "euclidean")
    return _SHARPNESS / float(np.median(squares[squares > 0])) if squares.any() else 1.0
