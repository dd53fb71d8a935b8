"""Each cluster's weight, mean and cost, kept up to date from the rows that change cluster.

The sums are 64-bit integers, so their order does not matter and a row that leaves takes out exactly
what it put in. Each cluster has its own *anchor*, from which its rows are measured, and its own
*caps*: the greatest weight and the greatest cost of one row that its fixed point can hold. A
cluster is summed afresh when a row passes a cap, or when its sums have become small beside them.
"""

import numpy as np
import torch
from torch import Tensor

from kohort._gpu.books import HEAD, Books, book, list_moves, summarise
from kohort._gpu.card import download, launch, upload
from kohort._gpu.tiles import PROGRAMS, blocks, power_of_two, row_tile
from kohort._passes import HardSums
from kohort._types import Array, Floats

_UNCOUNTED = -1
_STATS = 6
_HEADROOM = 2.0**6
_LEAST_FILL = 2.0**-14
_LEAST_CAP = 2.0**-900
_MOST_ROUNDS = 200  # two rounds gain at least 25 of the 2,000 bits that costs can span
_LISTED = 1024


class Tally:
    """The sums of one block of rows, for a fixed number of clusters."""

    def __init__(self, X: Tensor, weights: Tensor | None, centres: Tensor) -> None:
        (n, d), k = X.shape, len(centres)
        self.X, self.weights, self.k = X, weights, k
        self.bits = 62 - n.bit_length()
        self.caps = np.zeros((2, k))  # so the first round only measures the peaks
        self.copies = power_of_two(min(2**17 // (k * (HEAD.value + d)), n // 64), most=256)
        self.books = Books(
            centres.clone(),
            centres.new_zeros((k, 3)),
            X.new_zeros((k, 2), dtype=torch.int64),
            X.new_zeros((k, self.copies, HEAD.value + d), dtype=torch.int64),
        )
        self.counted = X.new_full((n,), _UNCOUNTED, dtype=torch.int32)
        self.moves = self.counted.new_empty((n, 3))  # the row, the cluster joined, the one left
        self.length = self.counted.new_zeros(1)

    def start(self, labels: Tensor, centres: Tensor) -> None:
        """Set the card to summing under new labels, with squared costs to `centres`."""
        (n, d), k = self.X.shape, self.k
        self.centres, self.summary = centres, centres.new_empty(k * (d + _STATS))
        self.means = self.summary[: k * d].view(k, d)
        moves = self.moves, self.length.zero_()
        launch(list_moves, (blocks(n, _LISTED),), labels, self.counted, *moves, n, ROWS=_LISTED)
        tile = row_tile(d, 512)
        grid = min(blocks(n, tile["ROWS"]), PROGRAMS), 2
        launch(book, grid, self.X, self.weights, *moves, self.books, k, self.copies, **tile)
        columns = power_of_two(d, most=min(2048 // self.copies, 256))
        launch(summarise, (k,), centres, self.books, self.summary, k, self.copies, d, columns)

    def finish(self) -> HardSums:
        """Wait for the sums. Their means stay on the card too, as `means`."""
        for _ in range(_MOST_ROUNDS):
            summary = download(self.summary)
            means, stats = summary[: -_STATS * self.k], summary[-_STATS * self.k :]
            stats = stats.reshape(_STATS, self.k)
            counts, amounts, peaks = stats[0], stats[[1, 3]], stats[4:]
            full = (peaks > self.caps).any(axis=0)
            small = (amounts < _LEAST_FILL * self.caps) & (peaks > 0) & (self.caps > 2 * _LEAST_CAP)
            coarse = small.any(axis=0) & (counts > 0) & ~full
            if not (full | coarse).any():
                return HardSums(counts, stats[1], stats[2], means.reshape(self.k, -1))
            # From the mean, no row costs more than the scatter, whose rounding error is known.
            ceilings = amounts + counts * self.caps * 2.0 ** (2 - self.bits)
            self._afresh(full | coarse, coarse, np.where(full, peaks, np.minimum(peaks, ceilings)))
        raise ValueError("The rows' weighted costs are out of the range of float64. Rescale X.")

    def _afresh(self, stale: Array, recentred: Array, peaks: Floats) -> None:
        """Sum the `stale` clusters again, with caps that suit `peaks`."""
        card, books = self.X.device, self.books
        self.caps[:, stale] = np.maximum(_HEADROOM * peaks[:, stale], _LEAST_CAP)
        of_weight, of_cost = np.frexp(self.caps)[1]
        # A row's weight times its offset is at most the root of its weight times its cost.
        exponents = np.c_[of_weight, of_cost, (of_weight + of_cost + 1) // 2]
        books.scales.copy_(
            upload(np.ldexp(1.0 * (self.caps[:1].T > 0), self.bits - exponents), card)
        )
        is_stale, is_recentred = upload(np.array([stale, recentred]), card)
        books.anchors.copy_(torch.where(is_recentred[:, None], self.means, books.anchors))
        books.peaks.masked_fill_(is_stale[:, None], 0)
        books.sums.masked_fill_(is_stale[:, None, None], 0)
        labels = self.counted.clone()
        self.counted.masked_fill_(is_stale[labels], _UNCOUNTED)
        self.start(labels, self.centres)
