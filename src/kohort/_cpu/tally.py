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
    peek,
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
FRESH_STARTS = 24  # each gains up to 16 digits; squares of float64 span about 300


class Ledger(NamedTuple):
    """The sums of the rows as they were last labelled."""

    weights: Floats
    """The rows', or empty."""
    anchors: Floats
    counted: Integers
    """The cluster that each row is summed into."""
    sums: Floats
    """With a leading axis of 1, so that they can stand for all the parts."""
    scratch: Integers
    moves: Integers
    """How many rows have changed cluster in each part."""


class Summary(NamedTuple):
    """The means; counts, weights and costs as `stats`; and which clusters to sum afresh."""

    means: Floats
    stats: Floats
    stale: Array

    @property
    def sums(self) -> HardSums:
        """As passes return them."""
        return HardSums(self.stats[0], self.stats[1], self.stats[2], self.means)


def empty_summary(centres: Floats) -> Summary:
    """Room to sum up the clusters of these centres."""
    return Summary(
        np.empty_like(centres), np.empty((3, len(centres))), np.empty(len(centres), bool)
    )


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
def book_moves(
    tickets: Integers, worker: int, X: Floats, labels: Integers, books: Ledger, parts: Floats
) -> None:
    """Add the rows that have changed cluster to each part's sums."""
    n, movers, ahead = len(X), books.scratch[worker], 2 + 256 // (X.shape[1] + 16)
    for part in claimed(tickets, len(parts), 1):
        at, end, sums = n * part // len(parts), n * (part + 1) // len(parts), parts[part]
        while at < end:
            count = 0
            while at < end and count < _BATCH:  # list moves first, to fetch their rows ahead
                new = load_first(labels, at, _LABELS, end - at)
                moved = bits(new != load_first(books.counted, at, _LABELS, end - at))
                count, at = append_lanes(moved, at, movers, count), at + _LABELS
            for position in range(-ahead, count if count else -ahead):
                prefetch_row(X, peek(movers, min(position + ahead, count - 1)))
                if position < 0:
                    continue
                row = peek(movers, position)
                weight = books.weights[row] if len(books.weights) else 1.0
                if weight > 0:
                    _book(X, row, weight, books.anchors, sums, np.uint32(labels[row]))
                    if books.counted[row] != _UNCOUNTED:
                        _book(X, row, -weight, books.anchors, sums, np.uint32(books.counted[row]))
                books.counted[row] = labels[row]
            books.moves[part] += count


@kernel
def summarise(books: Ledger, centres: Floats, out: Summary) -> int:
    """Fill in `out`. Stale clusters start afresh at their means: give their number of rows."""
    (k, d), sums, anchors, (means, stats, stale) = centres.shape, books.sums[0], books.anchors, out
    uncounted = 0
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
        if stale[c]:
            uncounted += int(stats[0, c]) + 1
            for j in range(sums.shape[1]):
                sums[c, j] = 0
            for j in range(d):
                anchors[c, j] = means[c, j]
    for row in range(len(books.counted) if uncounted else 0):
        if stale[books.counted[row]]:
            books.counted[row] = _UNCOUNTED
    return uncounted


class Tally:
    """The sums of one block of rows, for a fixed number of clusters."""

    def __init__(self, X: Floats, weights: Floats | None, centres: Floats, threads: int) -> None:
        (n, d), self.k = X.shape, len(centres)
        self.X, self.threads = X, threads
        anchors = aligned_zeros((self.k, round_up(d, _WIDTH)), np.float64)
        anchors[:, :d] = centres
        self.ledger = Ledger(
            weights=np.empty(0) if weights is None else weights,
            anchors=anchors,
            counted=np.full(n, _UNCOUNTED, label_type(self.k)),
            sums=aligned_zeros((1, self.k, _WIDTH + anchors.shape[1]), np.float64),
            scratch=np.empty((threads, _BATCH + _LABELS), np.intp),
            moves=np.zeros(_MOST_PARTS, np.intp),
        )
        self.expected_moves = n

    def update(self, labels: Integers, centres: Floats) -> HardSums:
        """The sums under new labels, with squared Euclidean costs to `centres`."""
        labels, out = labels.astype(self.ledger.counted.dtype, copy=False), empty_summary(centres)
        self.expected_moves = self._book(labels, self.expected_moves)
        for _ in range(FRESH_STARTS):
            if not (uncounted := summarise(self.ledger, centres, out)):
                break
            self._book(labels, uncounted)
        return out.sums

    def _book(self, labels: Integers, expected_moves: int) -> int:
        (n, d), sums, moves = self.X.shape, self.ledger.sums, self.ledger.moves
        work = n / 2 + expected_moves * (40 + 2 * d)
        # Each part needs its own sums. Their number must not depend on the threads.
        affordable = max(n // sums.size, 2 if self.X.nbytes > 64 * sums.nbytes else 1)
        count = int(min(_MOST_PARTS, affordable, work // max(150_000, 16 * sums.size)))
        count = 1 << max(count.bit_length() - 1, 0)
        parts = sums if count == 1 else aligned_zeros((count, *sums.shape[1:]), np.float64)
        moves.fill(0)
        args = self.X, labels, self.ledger, parts
        share(book_moves, *args, threads=min(count, self.threads), work=work)
        for part in parts if count > 1 else ():
            sums += part
        return sum(moves[:count].tolist())
