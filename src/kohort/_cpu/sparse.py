"""The passes over a CSR block. Euclidean and cosine costs touch only the stored values."""

from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kohort._cpu.compiler import inlined, kernel, subroutine
from kohort._cpu.exact import squared_distance
from kohort._cpu.memory import aligned_zeros, load, peek, round_up, store
from kohort._cpu.pairwise import inverse_lengths, position_of_least
from kohort._cpu.shard import DenseShard
from kohort._cpu.simd import fma
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._metrics import Metric
from kohort._passes import (
    Fuzziness,
    FuzzySums,
    Gaussians,
    GaussianSums,
    HardSums,
    Posterior,
    TwoNearest,
    pin,
)
from kohort._types import Array, Floats, Integers

_WIDTH = 8
_PART = 256
_DENSE_VALUES = 1 << 20
_TRUSTED = 1e-5  # an expanded square below this share of its terms has lost too many digits


class _Csr(NamedTuple):
    starts: Integers
    columns: Integers
    values: Floats


class _Centres(NamedTuple):
    exact: Floats
    by_column: Floats
    lengths: Floats
    """Squared, and infinite for the padding."""


@kernel
def _transpose(centres: _Centres) -> None:
    k, d = centres.exact.shape
    for first in range(0, d, _PART):
        for c in range(k):
            length = 0.0
            for j in range(first, min(first + _PART, d)):
                value = centres.by_column[j, c] = peek(centres.exact, c * d + j)
                length += value * value
            centres.lengths[c] += length


@inlined
def _expanded_squares(X: _Csr, row: int, factor: float, centres: _Centres, costs: Floats) -> float:
    """Fill `costs` with |x|² - 2x·c + |c|², and return |x|²."""
    first, last, room = X.starts[row], X.starts[row + 1], len(centres.lengths)
    length = 0.0
    for at in range(first, last):
        length += (factor * peek(X.values, at)) ** 2
    for c in range(0, room, _WIDTH):
        sums = load(centres.lengths, c, _WIDTH) + length
        for at in range(first, last):
            column = load(centres.by_column, peek(X.columns, at) * room + c, _WIDTH)
            sums = fma(column, -2 * factor * peek(X.values, at), sums)
        store(costs, c, sums)
    return length


@subroutine
def _exact_square(
    X: _Csr, row: int, factor: float, centres: Floats, c: int, dense: Floats
) -> float:
    for at in range(X.starts[row], X.starts[row + 1]):
        dense[0, X.columns[at]] = factor * X.values[at]
    cost = squared_distance(dense, 0, centres, c)
    for at in range(X.starts[row], X.starts[row + 1]):
        dense[0, X.columns[at]] = 0
    return cost


@kernel
def _measure(
    tickets: Integers,
    worker: int,
    X: _Csr,
    factors: Floats,
    centres: _Centres,
    scratch: tuple[Floats, Floats],
    labels: Integers,
    out: Floats,
) -> None:
    """Each row's cheapest centres in order or, if `labels` has no columns, all its costs."""
    costs, dense = scratch[0][worker], scratch[1][worker]
    for first in claimed(tickets, len(out), _PART):
        for row in range(first, min(first + _PART, len(out))):
            factor = factors[row] if len(factors) else 1.0
            length = _expanded_squares(X, row, factor, centres, costs)
            for c in range(len(centres.exact)):
                if costs[c] < _TRUSTED * length:
                    costs[c] = _exact_square(X, row, factor, centres.exact, c, dense)
                if labels.shape[1] == 0:
                    out[row, c] = costs[c]
            for rank in range(labels.shape[1]):
                label = position_of_least(costs, 0, len(centres.lengths))
                labels[row, rank], out[row, rank], costs[label] = label, costs[label], np.inf


@kernel
def _add_rows(X: _Csr, labels: Integers, weights: Floats, sums: Floats) -> None:
    for row, label in enumerate(labels):
        for at in range(X.starts[row], X.starts[row + 1]):
            sums[label, np.uintp(peek(X.columns, at))] += weights[row] * peek(X.values, at)


class SparseShard:
    """A `kohort._passes.Shard`. Other metrics make a few rows dense at a time."""

    def __init__(
        self, X: csr_array, weights: Floats | None, magnitude: float, threads: int, offset: int = 0
    ) -> None:
        self.X, self.weights, self.magnitude = X, weights, magnitude
        self.threads, self.offset = threads, offset
        self._csr = _Csr(X.indptr, X.indices, X.data)
        self._factors: Floats | None = None

    def forget(self) -> None:
        self._factors = None

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def take(self, indices: Integers) -> csr_array:
        return self.X[indices]

    def bounding_box(self) -> Floats:
        X = self.X if self.weights is None else self.X[self.weights > 0]
        return np.vstack([X.min(axis=0).toarray(), X.max(axis=0).toarray()], dtype=np.float64)

    def nearest(self, centres: Floats, metric: Metric) -> Integers:
        return self.nearest_costs(centres, metric)[0]

    def nearest_costs(self, centres: Floats, metric: Metric) -> tuple[Integers, Floats]:
        found = self._cheapest(centres, metric, 1)
        return np.ascontiguousarray(found.labels[:, 0]), found.costs[:, 0].astype(np.float64)

    def two_nearest(self, centres: Floats, metric: Metric) -> TwoNearest:
        return self._cheapest(centres, metric, 2)

    def costs(self, centres: Floats, metric: Metric) -> Floats:
        if metric in ("euclidean", "cosine"):
            return self._measure(centres, metric, 0).costs
        return np.concatenate(list(self._densely(lambda block: block.costs(centres, metric))))

    def costs_from(self, points: Floats, metric: Metric) -> Floats:
        return self.costs(points, metric).T

    def hard_sums(
        self, centres: Floats, metric: Metric, pinned: Mapping[int, int] | None = None
    ) -> HardSums:
        k = len(centres)
        labels, costs = self.nearest_costs(centres, metric)
        labels = pin(labels, pinned, self.offset)
        weights = np.ones(len(self)) if self.weights is None else self.weights
        totals, means = np.bincount(labels, weights, k), np.zeros_like(centres)
        _add_rows(self._csr, labels, weights, means)
        means /= np.where(totals > 0, totals, 1)[:, None]
        means[totals == 0] = centres[totals == 0]
        counts = np.bincount(labels, weights > 0, k)
        return HardSums(counts, totals, np.bincount(labels, weights * costs, k), means)

    def fuzzy_sums(self, centres: Floats, fuzziness: Fuzziness) -> FuzzySums:
        return reduce(add, self._densely(lambda block: block.fuzzy_sums(centres, fuzziness)))

    def memberships(self, centres: Floats, fuzziness: Fuzziness) -> Floats:
        return np.concatenate([*self._densely(lambda block: block.memberships(centres, fuzziness))])

    def gaussian_sums(self, gaussians: Gaussians) -> GaussianSums:
        return reduce(add, self._densely(lambda block: block.gaussian_sums(gaussians)))

    def posterior(self, gaussians: Gaussians, wanted: Posterior) -> Array:
        return np.concatenate([*self._densely(lambda block: block.posterior(gaussians, wanted))])

    def _cheapest(self, centres: Floats, metric: Metric, ranks: int) -> TwoNearest:
        if metric in ("euclidean", "cosine"):
            return self._measure(centres, metric, ranks)
        parts = self._densely(lambda block: block.two_nearest(centres, metric))
        return TwoNearest(*map(np.concatenate, zip(*parts, strict=True)))

    def _densely(self, compute: Callable[[DenseShard], Any]) -> Iterator[Any]:
        step = max(1, _DENSE_VALUES // self.X.shape[1])
        for first in range(0, len(self), step):
            block = self.X[first : first + step].toarray()
            weights = None if self.weights is None else self.weights[first : first + step]
            yield compute(DenseShard(block, weights, self.magnitude, self.threads))

    def _measure(self, centres: Floats, metric: Metric, ranks: int) -> TwoNearest:
        (k, d), factors = centres.shape, np.empty(0)
        if metric == "cosine":
            if self._factors is None:
                self._factors = self.X.astype(np.float64).power(2).sum(axis=1) ** -0.5
            centres, factors = centres * inverse_lengths(centres)[:, None], self._factors
        room = round_up(k, _WIDTH)
        packed = _Centres(centres, aligned_zeros((d, room), np.float64), np.zeros(room))
        packed.lengths[k:] = np.inf
        _transpose(packed)
        scratch = np.empty((self.threads, room + 2 * _WIDTH)), np.zeros((self.threads, 1, d))
        out = TwoNearest(np.empty((len(self), ranks), np.int32), np.empty((len(self), ranks or k)))
        work = (self.X.nnz + len(self)) * room / 2
        share(_measure, self._csr, factors, packed, scratch, *out, threads=self.threads, work=work)
        if metric == "cosine":
            np.divide(out.costs, 2, out=out.costs)
        return out
