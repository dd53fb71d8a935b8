"""Each cluster's weight, mean and cost, kept up to date from the rows that change cluster.

Sums are float64 and relative to an *anchor* near the cluster, so the origin does not matter. Adding
and removing far rows still leaves rounding behind; the *churn* bounds it, and a cluster whose churn
dwarfs its scatter is summed afresh around its mean.
"""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.exact import label_type, prefetch_row
from kohort._cpu.memory import (
    aligned_zeros,
    load,
    load_first,
    round_up,
    store,
    store_first,
)
from kohort._cpu.simd import append_lanes, bits, convert, fma, total, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._passes import HardSums
from kohort._types import Array, Floats, Index, Integers

_WIDTH = 8
_COUNT, _WEIGHT, _SQUARES, _CHURN = range(4)  # a cluster's first vector; its sums follow
_LABELS = 64
_UNCOUNTED = -1
_BATCH = 512
_MOST_PARTS = 32
_CHURN_LIMIT = 1e5
_FRESH_STARTS = 24  # each gains up to 16 digits; squares of float64 span about 300


class _Books(NamedTuple):
    anchors: Floats
    counted: Integers
    """The cluster that each row is summed into."""


@inlined
def _book(
    X: Floats, row: int, weight: float, anchors: Floats, sums: Floats, cluster: Index
) -> None:
    """Add a row to a cluster, or take it out if `weight` is negative."""
    d, at = X.shape[1], cluster * sums.shape[1] + _WIDTH
    squares = zeros(np.float64, _WIDTH)
    for j in range(0, d, _WIDTH):
        x = convert(load_first(X, row * d + j, _WIDTH, d - j), np.float64)
        offsets = x - load(anchors, cluster * anchors.shape[1] + j, _WIDTH)
        squares = fma(offsets, offsets, squares)
        store(sums, at + j, fma(offsets, weight, load(sums, at + j, _WIDTH)))
    cost = weight * total(squares)
    sums[cluster, _COUNT] += 1 if weight > 0 else -1
    sums[cluster, _WEIGHT] += weight
    sums[cluster, _SQUARES] += cost
    sums[cluster, _CHURN] += abs(cost)


@kernel
def _book_moves(
    tickets: Integers,
    worker: int,
    X: Floats,
    weights: Floats,
    labels: Integers,
    books: _Books,
    scratch: Integers,
    parts: Floats,
    moves: Integers,
) -> None:
    n, movers, ahead = len(X), scratch[worker], 2 + 256 // (X.shape[1] + 16)
    for part in claimed(tickets, len(parts), 1):
        at, end, sums = n * part // len(parts), n * (part + 1) // len(parts), parts[part]
        while at < end:
            count = 0
            while at < end and count < _BATCH:  # list moves first, to fetch their rows ahead
                new = load_first(labels, at, _LABELS, end - at)
                moved = bits(new != load_first(books.counted, at, _LABELS, end - at))
                count, at = append_lanes(moved, at, movers, count), at + _LABELS
            for row in movers[: min(ahead, count)]:
                prefetch_row(X, row)
            for position, row in enumerate(movers[:count]):
                prefetch_row(X, movers[min(position + ahead, count - 1)])
                weight = weights[row] if len(weights) else 1.0
                if weight > 0:
                    _book(X, row, weight, books.anchors, sums, np.uint32(labels[row]))
                    if books.counted[row] != _UNCOUNTED:
                        _book(X, row, -weight, books.anchors, sums, np.uint32(books.counted[row]))
                books.counted[row] = labels[row]
            moves[part] += count


@kernel
def _summarise(
    sums: Floats, anchors: Floats, centres: Floats, means: Floats, stats: Floats, stale: Array
) -> bool:
    """Fill in the means, and counts, weights and costs as `stats`. Is any cluster stale?"""
    (k, d), any_stale = centres.shape, False
    for c in range(k):
        occupied = sums[c, _COUNT] > 0
        weight = sums[c, _WEIGHT] if occupied else 0.0
        inverse = 1 / weight if weight > 0 else 0.0
        drift = gap = zeros(np.float64, _WIDTH)
        for j in range(0, d, _WIDTH):
            centre = load_first(centres, c * d + j, _WIDTH, d - j)
            anchor = load(anchors, c * anchors.shape[1] + j, _WIDTH)
            offset = load(sums, c * sums.shape[1] + _WIDTH + j, _WIDTH) * inverse
            beyond = (anchor - centre) + offset
            drift, gap = fma(offset, offset, drift), fma(beyond, beyond, gap)
            store_first(means, c * d + j, anchor + offset if occupied else centre, d - j)
        scatter = max(sums[c, _SQUARES] - weight * total(drift), 0.0) if occupied else 0.0
        stats[0, c], stats[1, c] = sums[c, _COUNT], weight
        stats[2, c] = scatter + weight * total(gap)
        stale[c] = sums[c, _CHURN] > _CHURN_LIMIT * scatter or (occupied and weight <= 0)
        any_stale |= stale[c]
    return any_stale


class Tally:
    """The sums of one block of rows, for a fixed number of clusters."""

    def __init__(self, X: Floats, weights: Floats | None, centres: Floats, threads: int) -> None:
        (n, d), self.k = X.shape, len(centres)
        self.X, self.threads = X, threads
        self.weights = np.empty(0) if weights is None else weights
        anchors = aligned_zeros((self.k, round_up(d, _WIDTH)), np.float64)
        anchors[:, :d] = centres
        self.books = _Books(anchors, np.full(n, _UNCOUNTED, label_type(self.k)))
        self.sums = aligned_zeros((1, self.k, _WIDTH + anchors.shape[1]), np.float64)
        self.scratch = np.empty((threads, _BATCH + _LABELS), np.intp)
        self.expected_moves = n

    def update(self, labels: Integers, centres: Floats) -> HardSums:
        """The sums under new labels, with squared Euclidean costs to `centres`."""
        means, stats, stale = np.empty_like(centres), np.empty((3, self.k)), np.empty(self.k, bool)
        labels = labels.astype(self.books.counted.dtype, copy=False)
        self.expected_moves = self._book(labels, self.expected_moves)
        for _ in range(_FRESH_STARTS):
            if not _summarise(self.sums[0], self.books.anchors, centres, means, stats, stale):
                break
            self.books.anchors[stale, : means.shape[1]] = means[stale]
            self.sums[0, stale] = 0
            self.books.counted[stale[labels]] = _UNCOUNTED
            self._book(labels, int(stats[0, stale].sum()))
        return HardSums(stats[0], stats[1], stats[2], means)

    def _book(self, labels: Integers, expected_moves: int) -> int:
        n, d = self.X.shape
        work = n / 2 + expected_moves * (40 + 2 * d)
        # Each part needs its own sums. Their number must not depend on the threads.
        affordable = max(n // self.sums.size, 2 if self.X.nbytes > 64 * self.sums.nbytes else 1)
        count = int(min(_MOST_PARTS, affordable, work // max(150_000, 16 * self.sums.size)))
        count = 1 << max(count.bit_length() - 1, 0)
        parts = (
            self.sums if count == 1 else aligned_zeros((count, *self.sums.shape[1:]), np.float64)
        )
        moves = np.zeros(count, np.intp)
        args = self.X, self.weights, labels, self.books, self.scratch, parts, moves
        share(_book_moves, *args, threads=min(count, self.threads), work=work)
        for part in parts if count > 1 else ():
            self.sums += part
        return sum(moves.tolist())
