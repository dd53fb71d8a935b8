"""The dissimilarities between all pairs of rows, stored to judge maps by."""

import math
from typing import Any

import numpy as np

from kohort._algorithms.distinct import weights_of
from kohort._cpu.memory import aligned_zeros, round_up
from kohort._cpu.stress import ALIGNMENT, anchors, stress_and_gradient
from kohort._memory import require_memory
from kohort._metrics import Metric, as_distances
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

POWERS = {"sammon": 1, "absolute": 0, "relative": 2}
"""Each criterion divides a pair's squared error by this power of its dissimilarity."""
SAME = 1e-14
"""Rows this close, beside the whole map, are repeats: no coordinates could tell them apart."""
_STRIP = 4 * ALIGNMENT
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_FEW_ROWS = 500
_FINEST_SINGLE = 1e-5


def distances(rows: MemoryRows, X: Floats, points: Floats, metric: Metric) -> Floats:
    """The float64 table from `X` to `points`, computed as `rows` compute."""
    table = rows.like(X.astype(_DOUBLE, copy=False), None).shard.costs(points, metric)
    return as_distances(table, metric).astype(_DOUBLE, copy=False)


def unit_of(length: float) -> float:
    """A power of two near `length`, so that dividing by it loses nothing."""
    return math.ldexp(1, math.frexp(length)[1])


def precision_for(n: int, finest: float) -> np.dtype[Any]:
    """Single precision where it saves time and resolves the `finest` distance."""
    return _SINGLE if n > _FEW_ROWS and finest >= _FINEST_SINGLE else _DOUBLE


class Stress:
    """A criterion as a function of the map, in lengths of `unit`.

    Rows at no distance from each other are merged: `kept` lists the rows that stand for all, and
    `weights` holds their summed weights.
    """

    def __init__(self, rows: MemoryRows, metric: Metric, criterion: str) -> None:
        self.rows, self.metric, self.power = rows, metric, POWERS[criterion]
        self.kept, self.weights = np.arange(len(rows)), weights_of(rows)
        points = rows.take(self.kept)
        self.unit = unit_of(float(distances(rows, points, points[:1], metric).max()))
        twins = self._measure(points, precision_for(len(points), 1))
        while (twins != twins[twins]).any():
            twins = twins[twins]
        self.kept, merged = np.unique(twins, return_inverse=True)
        self.weights, dtype = (
            np.bincount(merged, self.weights),
            precision_for(len(points), self.finest),
        )
        if len(self.kept) < len(points) or dtype != self.table.dtype:
            del self.table
            self._measure(points[self.kept], dtype)
        # At the origin, each pair's error is its whole dissimilarity.
        self.whole = self._sums(np.zeros((1, len(self.kept))))[0] if len(self.kept) > 1 else 1.0
        self.factor = float(self.weights.mean()) ** 2 if criterion == "relative" else 1 / self.whole

    def __call__(self, Y: Floats) -> tuple[float, Floats]:
        """The stress of a map, axes by rows, and its gradient."""
        stress, gradient = self._sums(Y)
        return stress * self.factor, gradient * self.factor

    @property
    def floor(self) -> float:
        """The stress that rounding alone could cause."""
        return (4 * float(np.finfo(self.table.dtype).eps)) ** 2 * self.whole * self.factor

    @property
    def safe_steps(self) -> Floats:
        """For each row, the multiple of its gradient that majorization would move it by."""
        return 1 / (2 * self.factor * self.masses * np.where(self.ties > 0, self.ties, 1))

    def _sums(self, Y: Floats) -> tuple[float, Floats]:
        points = anchors(Y, self.masses, self.power, self.table.dtype)
        return stress_and_gradient(self.table, self.starts, points, self.rows.threads)

    def _measure(self, points: Floats, dtype: np.dtype[Any]) -> Integers:
        """Fill the table, strip by strip. Return for each row an earlier twin, or itself."""
        n, room = len(points), round_up(len(points), ALIGNMENT)
        firsts = np.arange(n) // _STRIP * _STRIP
        ends = np.cumsum(room - firsts)
        what = f"Sammon's mapping of all pairs of {n} rows"
        require_memory(ends[-1] * dtype.itemsize, what, "Set n_landmarks to a few thousand.")
        self.table, self.starts = aligned_zeros((int(ends[-1]),), dtype), ends - room
        self.masses, self.ties = self.weights / self.weights.mean(), np.zeros(n)
        twins, self.finest = np.arange(n), 1.0
        for top in range(0, n, _STRIP):
            strip = distances(self.rows, points[top : top + _STRIP], points[top:], self.metric)
            strip /= self.unit
            span = slice(top, top + len(strip))
            unpaired: tuple[Integers, ...] = np.tril_indices(len(strip))
            strip[unpaired] = np.inf
            if (least := strip.min()) <= SAME:
                rows, columns = np.nonzero(strip <= SAME)
                np.minimum.at(twins, top + columns, top + rows)
                unpaired = np.nonzero((strip <= SAME) | (strip == np.inf))
                strip[unpaired] = np.inf
                least = strip.min()
            self.finest = min(self.finest, float(least))
            stored = self.table[self.starts[top] + top : ends[span][-1]].reshape(len(strip), -1)
            stored[:, : n - top] = strip
            stored[unpaired] = 0
            strip **= -self.power
            self.ties[span] += np.einsum("ij,j->i", strip, self.masses[top:])
            self.ties[top:] += np.einsum("ij,i->j", strip, self.masses[span])
        return twins
