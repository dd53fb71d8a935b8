"""The distances between rows, a strip at a time: computed on demand, stored, or given."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kohort._algorithms.distinct import weights_of
from kohort._cpu.swaps import SCREENED_METRICS, Strip, Swaps, take_roots
from kohort._memory import available_bytes
from kohort._metrics import Metric, TableMetric
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

_STRIP = 256
_COLUMNS_WORTH_STORING = 128  # with fewer, measuring again beats writing and reading a matrix
_SUMMED_AT_ONCE = 1 << 20


def batches(candidates: Integers) -> list[Integers]:
    """As many at a time as a strip takes."""
    return np.split(candidates, range(_STRIP, len(candidates), _STRIP))


def numbered_rows(n: int, weights: Floats | None, threads: int) -> MemoryRows:
    """Stand-ins for rows known only through a matrix: each holds its own index."""
    return MemoryRows(np.arange(float(n))[:, None], weights, np.dtype(float), n, threads)


def row_numbers(X: Floats) -> Integers:
    """The indices that some `numbered_rows` hold."""
    return X[:, 0].astype(np.intp)


@dataclass(frozen=True, eq=False)
class Precomputed(TableMetric):
    """The metric of `numbered_rows`."""

    matrix: Floats

    def table(self, X: Floats, points: Floats) -> Floats:
        return self.matrix[np.ix_(row_numbers(X), row_numbers(points))]


class Dissimilarities:
    """Plain distances between `rows`. Storing them is a memo, and changes no result."""

    def __init__(self, rows: MemoryRows, metric: Metric) -> None:
        self.rows, self.metric, self.weights = rows, metric, weights_of(rows)
        is_narrow = isinstance(rows.X, np.ndarray) and rows.shape[1] < _COLUMNS_WORTH_STORING
        self._is_quick = is_narrow and isinstance(metric, str)
        self.can_screen = is_narrow and metric in SCREENED_METRICS
        """Whether all swaps can be priced without writing distances down."""
        self._matrix: Floats | None = None
        if isinstance(metric, Precomputed) and len(metric.matrix) == len(rows):
            in_order = np.array_equal(row_numbers(rows.X), np.arange(len(rows)))
            self._matrix = metric.matrix if in_order else None

    def __len__(self) -> int:
        return len(self.rows)

    def among(self, indices: Integers, weights: Floats | None) -> "Dissimilarities":
        """Those between some of the rows."""
        return Dissimilarities(self.rows.like(self.rows.X[indices], weights), self.metric)

    def to(self, columns: Integers, rows: Integers | slice | None = None) -> Floats:
        """The table from `rows`, by default all, to the rows at `columns`."""
        source = self.rows if rows is None else self.rows.like(self.rows.X[rows], None)
        table = source.shard.costs(self.rows.take(columns), self.metric)
        if self.metric == "euclidean":
            take_roots(table, self.rows.threads)
        return table

    def strip(self, candidates: Integers) -> Strip:
        """From all rows to one of the `batches` of candidates."""
        if self._matrix is None or (np.diff(candidates) != 1).any():
            return Strip(self.to(candidates), 0, len(candidates))
        return Strip(self._matrix, int(candidates[0]), len(candidates))

    def strips(self) -> Iterator[Strip]:
        """The whole matrix."""
        return map(self.strip, batches(np.arange(len(self))))

    def best_changes(self, swaps: Swaps) -> Floats:
        """The change in cost from each row's best swap. Rows of weight 0 have none."""
        if self.can_screen and self._matrix is None:
            changes = swaps.screen(self.rows.X, str(self.metric))
        else:
            changes = np.concatenate([swaps.best_changes(strip) for strip in self.strips()])
        return np.where(self.weights > 0, changes, np.inf)

    def summed(self, candidates: Integers, members: Integers, weights: Floats) -> Floats:
        """Each candidate's weighted sum of distances to `members`."""
        sums = np.zeros(len(candidates))
        step = min(_SUMMED_AT_ONCE // min(len(members), _STRIP), 16 * _STRIP)
        for top in range(0, len(candidates), step):
            some = candidates[top : top + step]
            reach = min(_SUMMED_AT_ONCE // len(some), 16 * _STRIP)
            for span in (slice(left, left + reach) for left in range(0, len(members), reach)):
                table = self.to(members[span], some)
                sums[top : top + step] += np.einsum("ij,j->i", table, weights[span])
        return sums

    def bytes_to_store(self) -> int:
        """The size of the matrix, or 0 if it is there."""
        if self._matrix is not None:
            return 0
        return len(self) ** 2 * self.to(np.arange(1), slice(1)).itemsize

    def store_if_worthwhile(self, budget: float) -> None:
        """Store distances that are slow to measure, if they fit with room to spare."""
        if not self._is_quick and self.bytes_to_store() < min(budget, available_bytes() / 2):
            self.store()

    def store(self) -> None:
        """Measure the lower triangle, and mirror it."""
        n = len(self)
        for first in range(0, n, _STRIP) if self._matrix is None else ():
            span = slice(first, min(first + _STRIP, n))
            table = self.to(np.arange(n)[span], slice(first, None))
            if first == 0:
                self._matrix = matrix = np.empty((n, n), table.dtype)
            for top in range(0, len(table), _STRIP):
                square, across = table[top : top + _STRIP], slice(first + top, first + top + _STRIP)
                matrix[span, across], matrix[across, span] = square.T, square
