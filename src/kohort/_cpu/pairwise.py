"""Costs between rows and points under any metric, from direct differences on the tile."""

from typing import Any

import numpy as np

from kohort._cpu.compiler import inlined, kernel, subroutine
from kohort._cpu.memory import LANES, aligned_zeros, lanes, load, peek, store, store_first
from kohort._cpu.simd import bits, lowest_bit, minimum, smallest, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import (
    ROWS,
    Magnitudes,
    Mismatches,
    Squares,
    Widest,
    consecutive,
    pack_panels,
    six,
    tile,
)
from kohort._metrics import Metric, TableMetric
from kohort._passes import TwoNearest
from kohort._types import Floats, Integers

TAGS = {
    "euclidean": Squares(),
    "cosine": Squares(),  # between unit vectors, half of it is 1 - cos, without the cancellation
    "manhattan": Magnitudes(),
    "chebyshev": Widest(),
    "hamming": Mismatches(),
}
_BLOCK = 8 * ROWS
_PANELS_PER_PART = 32
_PAIRS_AT_ONCE = 1 << 20
_FLOAT32_RANGE = 1e-12, 1e15  # magnitudes whose differences square and add up safely


def working_dtype(dtype: np.dtype[Any], magnitude: float) -> np.dtype[Any]:
    """The rows' own type, unless their squares would leave the range of float32."""
    low, high = _FLOAT32_RANGE
    return dtype if low < magnitude < high else np.dtype(np.float64)


def inverse_lengths(X: Floats) -> Floats:
    """The factors that make each row a unit vector."""
    factors: Floats = np.einsum("ij,ij->i", X, X, dtype=np.float64) ** -0.5
    return factors


@subroutine
def _stage(X: Floats, factors: Floats, first: int, count: int, staged: Floats) -> None:
    """Copy rows, in the working type, to where whole tiles of them can be read."""
    d = X.shape[1]
    for t in range(count):
        factor = factors[first + t] if len(factors) else 1.0
        for j in range(d):
            staged[t, j] = peek(X, (first + t) * d + j) * factor


@kernel
def _fill(
    tickets: Integers,
    worker: int,
    tag: Any,
    X: Floats,
    factors: Floats,
    panels: Floats,
    divisor: float,
    scratch: Floats,
    out: Floats,
) -> None:
    (n, k), d, width, staged = out.shape, X.shape[1], lanes(panels, 2), scratch[worker]
    spans = -(-len(panels) // _PANELS_PER_PART)
    for part in claimed(tickets, -(-n // _BLOCK) * spans, 1):
        first, leftmost = part // spans * _BLOCK, part % spans * _PANELS_PER_PART
        count = min(_BLOCK, n - first)
        _stage(X, factors, first, count, staged)
        for panel in range(leftmost, min(leftmost + _PANELS_PER_PART, len(panels))):
            for t in range(0, count, ROWS):
                sums = tile(
                    tag, six(zeros(out.dtype, width)), staged, consecutive(t, d), panels, panel
                )
                for r in range(min(ROWS, count - t)):
                    costs = sums[r] if divisor == 1 else sums[r] / divisor
                    store_first(out, (first + t + r) * k + panel * width, costs, k - panel * width)


@inlined
def position_of_least(values: Floats, start: int, count: int) -> int:
    """The first least of ``values.flat[start:start + count]``, which must be whole registers."""
    width = lanes(values, 1)
    least = load(values, start, width)
    for at in range(width, count, width):
        least = minimum(least, load(values, start + at, width))
    target = smallest(least)
    for at in range(0, count, width):
        found = bits(load(values, start + at, width) == target)
        if found:
            return int(at + lowest_bit(found))
    return 0


@kernel
def _rank(
    tickets: Integers,
    worker: int,
    tag: Any,
    X: Floats,
    factors: Floats,
    panels: Floats,
    padding: Floats,
    scratch: tuple[Floats, Floats],
    out: TwoNearest,
) -> None:
    (n, d), width, k = X.shape, lanes(panels, 2), len(padding)
    staged, costs = scratch[0][worker], scratch[1][worker]
    for first in claimed(tickets, n, _BLOCK):
        count = min(_BLOCK, n - first)
        _stage(X, factors, first, count, staged)
        for panel in range(len(panels)):
            start = six(load(padding, panel * width, width))
            for t in range(0, count, ROWS):
                sums = tile(tag, start, staged, consecutive(t, d), panels, panel)
                for r in range(ROWS):
                    store(costs, (t + r) * k + panel * width, sums[r])
        for rank in range(out.labels.shape[1]):
            for t in range(count):
                label = position_of_least(costs, t * k, k)
                out.labels[first + t, rank], out.costs[first + t, rank] = label, costs[t, label]
                costs[t, label] = np.inf


class Targets:
    """Points laid out once, to measure many rows against."""

    def __init__(self, points: Floats, metric: str, dtype: np.dtype[Any], threads: int) -> None:
        self.metric, self.dtype, self.threads = metric, dtype, threads
        self.count, self.depth = points.shape
        if metric == "cosine":
            points = points * inverse_lengths(points)[:, None]
        self.panels = pack_panels(points, dtype)
        self.divisor = float({"cosine": 2, "hamming": self.depth}.get(metric, 1))
        self.staged = np.zeros((threads, _BLOCK, self.depth), dtype)

    def costs(self, X: Floats) -> Floats:
        """The rows-by-points table."""
        out = np.empty((len(X), self.count), self.dtype)
        self._run(_fill, X, self.divisor, self.staged, out)
        return out

    def cheapest(self, X: Floats, ranks: int) -> TwoNearest:
        """The labels and costs of each row's `ranks` cheapest points."""
        padding = np.zeros(self.panels.shape[0] * self.panels.shape[2], self.dtype)
        padding[self.count :] = np.inf
        scratch = self.staged, aligned_zeros((self.threads, _BLOCK, len(padding)), self.dtype)
        out = TwoNearest(np.empty((len(X), ranks), np.int32), np.empty((len(X), ranks), self.dtype))
        self._run(_rank, X, padding, scratch, out)
        np.divide(out.costs, self.divisor, out=out.costs)
        return out

    def _run(self, function: Any, X: Floats, *args: Any) -> None:
        factors = inverse_lengths(X) if self.metric == "cosine" else np.empty(0)
        work = len(X) * (self.panels.size / LANES + 30)
        tag = TAGS[self.metric]
        share(function, tag, X, factors, self.panels, *args, threads=self.threads, work=work)


class CallableTargets:
    """`Targets` for a metric written in Python."""

    def __init__(self, points: Floats, metric: Metric) -> None:
        self.points, self.metric = points, metric

    def costs(self, X: Floats) -> Floats:
        """The rows-by-points table."""
        from scipy.spatial.distance import cdist

        if isinstance(self.metric, TableMetric):
            return self.metric.table(X, self.points)
        costs: Floats = cdist(X.astype(np.float64), self.points.astype(np.float64), self.metric)
        if not (np.isfinite(costs) & (costs >= 0)).all():
            raise ValueError("metric returned a distance that is negative, NaN or infinite.")
        return costs

    def cheapest(self, X: Floats, ranks: int) -> TwoNearest:
        """The labels and costs of each row's `ranks` cheapest points."""
        out = TwoNearest(np.empty((len(X), ranks), np.int32), np.empty((len(X), ranks)))
        step = max(1, _PAIRS_AT_ONCE // len(self.points))
        for span in (slice(first, first + step) for first in range(0, len(X), step)):
            costs = self.costs(X[span])
            for rank in range(ranks):
                least = np.arange(len(costs)), costs.argmin(axis=1)
                out.labels[span, rank], out.costs[span, rank] = least[1], costs[least]
                costs[least] = np.inf
        return out


def targets(
    points: Floats, metric: Metric, dtype: np.dtype[Any], threads: int
) -> Targets | CallableTargets:
    """Prepare `points` for measuring rows against them, in `dtype`."""
    if isinstance(metric, str):
        return Targets(points, metric, dtype, threads)
    return CallableTargets(points, metric)
