"""The passes over a dense block of rows on the card."""

import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from kohort._cpu.fuzzy import fuzzy_dtype
from kohort._cpu.pairwise import inverse_lengths, working_dtype
from kohort._gpu.card import download, upload
from kohort._gpu.exact_search import ExactSearch
from kohort._gpu.fuzzy import FuzzyPass
from kohort._gpu.half_search import HalfSearch
from kohort._gpu.mixture import MixturePass
from kohort._gpu.pairwise import cost_table, own_costs, rank
from kohort._gpu.rounding import RoundedRows
from kohort._gpu.tally import Tally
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

MOST_ROWS = 1 << 30
"""Kernels number the rows in 32 bits; offsets into tables have 64."""
TABLE_VALUES = 1 << 26
_EXACT_COLUMNS = 8

Sums = TypeVar("Sums", FuzzySums, GaussianSums)


def working_bytes(n: int, d: int) -> int:
    """The most that passes allocate beside the rows: memos, and a table with its partial sums."""
    return n * (2 * d + 128) + 32 * TABLE_VALUES


class CardShard:
    """A `kohort._passes.Shard` for named metrics. `X` is C-ordered floats of 16 to 64 bits."""

    def __init__(self, X: Tensor, weights: Floats | None, magnitude: float) -> None:
        self.X, self.weights, self.magnitude, self.offset = X, weights, magnitude, 0
        self.dtype = np.dtype(np.float64 if X.dtype == torch.float64 else np.float32)
        self._unit, self._weights = 1.0, None
        if weights is not None:  # a power of two keeps them exact, and within range
            self._unit = 2.0 ** (math.frexp(weights.max())[1] - 1)
            self._weights = upload(weights / self._unit, X.device)
        self.forget()

    def forget(self) -> None:
        self._rounded: RoundedRows | None = None
        self._search: ExactSearch | HalfSearch | None = None
        self._tally: Tally | None = None
        self._means: Floats | None = None
        self._is_ahead = False

    def __len__(self) -> int:
        return len(self.X)

    def take(self, indices: Integers) -> Floats:
        taken = self.X[upload(indices.astype(np.int64), self.X.device)]
        return download(taken).astype(self.dtype, copy=False)

    def bounding_box(self) -> Floats:
        low, high = np.full(self.X.shape[1], np.inf), np.full(self.X.shape[1], -np.inf)
        for X, weights in self._pieces(1):
            if len(counted := X if weights is None else X[weights > 0]):
                box = _box(counted)
                low, high = np.minimum(low, box[0]), np.maximum(high, box[1])
        return np.array([low, high])

    def nearest(self, centres: Floats, metric: Metric) -> Integers:
        if metric != "euclidean":
            return self.nearest_costs(centres, metric)[0]
        return download(self._assign(upload(centres, self.X.device)))

    def nearest_costs(self, centres: Floats, metric: Metric) -> tuple[Integers, Floats]:
        if metric != "euclidean":
            labels, costs = rank(self.X, self._points(centres, metric), str(metric))
            return download(labels[:, 0]), download(costs[:, 0].double())
        points = upload(centres, self.X.device)
        labels = self._assign(points)
        return download(labels), download(own_costs(self.X, points, labels))

    def two_nearest(self, centres: Floats, metric: Metric) -> TwoNearest:
        return TwoNearest(*map(download, rank(self.X, self._points(centres, metric), str(metric))))

    def costs(self, centres: Floats, metric: Metric) -> Floats:
        points = self._points(centres, metric)
        return self._by_row(len(points), lambda X: cost_table(X, points, str(metric)).T)

    def costs_from(self, points: Floats, metric: Metric) -> Floats:
        targets = self._points(points, metric)
        tables = [
            download(cost_table(X, targets, str(metric))) for X, _ in self._pieces(len(points))
        ]
        return np.concatenate(tables, axis=1)

    def hard_sums(
        self, centres: Floats, metric: Metric, pinned: Mapping[int, int] | None = None
    ) -> HardSums:
        if metric == "euclidean" and not pinned:
            return self._lloyd_sums(centres)
        labels, costs = self.nearest_costs(centres, metric)
        labels, card = pin(labels, pinned, self.offset), self.X.device
        self._means = None
        sums = self._finish(self._start(upload(labels, card), upload(centres, card)))
        if metric != "euclidean":
            weighted = costs if self.weights is None else costs * self.weights
            sums.costs = np.bincount(labels, weighted, len(centres))
        return sums

    def fuzzy_sums(self, centres: Floats, fuzziness: Fuzziness) -> FuzzySums:
        return self._summed(len(centres), self._fuzzy(centres, fuzziness).sums)

    def memberships(self, centres: Floats, fuzziness: Fuzziness) -> Floats:
        return self._by_row(len(centres), self._fuzzy(centres, fuzziness).memberships)

    def gaussian_sums(self, gaussians: Gaussians) -> GaussianSums:
        return self._summed(len(gaussians.means), MixturePass(gaussians, self.X.device).sums)

    def posterior(self, gaussians: Gaussians, wanted: Posterior) -> Array:
        prepared = MixturePass(gaussians, self.X.device)
        return self._by_row(len(gaussians.means), lambda X: prepared.by_row(X, wanted))

    def _lloyd_sums(self, centres: Floats) -> HardSums:
        """While each call's centres are the last one's means, the card runs a pass ahead."""
        follows = self._means is not None and np.array_equal(centres, self._means)
        tally = self._tally
        if tally is None or not (follows and self._is_ahead):
            points = upload(centres, self.X.device)
            tally = self._start(self._assign(points), points)
        sums = self._finish(tally)
        if follows:
            self._start(self._assign(tally.means), tally.means)
        self._means, self._is_ahead = sums.means.copy(), follows
        return sums

    def _assign(self, centres: Tensor) -> Tensor:
        k, d = centres.shape
        if self._search is None or self._search.k != k:
            self._search = None  # free the old one first
            if d <= _EXACT_COLUMNS:
                self._search = ExactSearch(self.X, self._box, k)
            else:
                self._rounded = self._rounded or RoundedRows(self.X, self._box)
                self._search = HalfSearch(self.X, self._rounded, k)
        return self._search.assign(centres)

    def _start(self, labels: Tensor, centres: Tensor) -> Tally:
        self._is_ahead = False
        if self._tally is None or self._tally.k != len(centres):
            self._tally = None
            self._tally = Tally(self.X, self._weights, centres)
        self._tally.start(labels, centres)
        return self._tally

    def _finish(self, tally: Tally) -> HardSums:
        sums = tally.finish()
        return HardSums(sums.counts, sums.weights * self._unit, sums.costs * self._unit, sums.means)

    @functools.cached_property
    def _box(self) -> Floats:
        """Around all the rows, whatever their weights."""
        return _box(self.X)

    def _points(self, points: Floats, metric: Metric) -> Tensor:
        dtype = working_dtype(self.dtype, max(self.magnitude, float(abs(points).max())))
        if metric == "cosine":
            points = points * inverse_lengths(points)[:, None]
        return upload(points.astype(dtype, copy=False), self.X.device)

    def _fuzzy(self, centres: Floats, fuzziness: Fuzziness) -> FuzzyPass:
        dtype = fuzzy_dtype(self.dtype, self.magnitude, centres, fuzziness)
        return FuzzyPass(centres, fuzziness, dtype, self.X.device)

    def _pieces(self, k: int) -> Iterator[tuple[Tensor, Tensor | None]]:
        """Rows and weights, few enough for a table of `k` values a row or for a wide copy."""
        step = 16 * max(TABLE_VALUES // (16 * max(k, self.X.shape[1])), 1)
        for span in (slice(first, first + step) for first in range(0, len(self), step)):
            yield self.X[span], None if self._weights is None else self._weights[span]

    def _summed(self, k: int, sums: Callable[[Tensor, Tensor | None, float], Sums]) -> Sums:
        return functools.reduce(operator.add, (sums(*rows, self._unit) for rows in self._pieces(k)))

    def _by_row(self, k: int, compute: Callable[[Tensor], Tensor]) -> Array:
        parts = [download(compute(X)) for X, _ in self._pieces(k)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _box(X: Tensor) -> Floats:
    return download(torch.stack(X.aminmax(dim=0)).double())
