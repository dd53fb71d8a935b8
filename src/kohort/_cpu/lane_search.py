"""The nearest centre by brute force on the grid, with a row in each lane.

No lane talks to another, so a distance costs a fraction of a cycle. With few columns or few
centres, that is cheaper than keeping bounds to avoid it.
"""

from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel, subroutine
from kohort._cpu.grid import (
    NO_SCORE,
    STRAY,
    Grid,
    GridCentres,
    as_distance,
    as_score,
    fit_grid,
    settle,
    snap,
    snap_centres,
    words_per_row,
)
from kohort._cpu.memory import LANES, aligned_zeros, load, peek, round_up, store
from kohort._cpu.simd import bits, convert, lowest_bit, maximum, minimum, splat, sqrt, where
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import ROWS, PairProducts, consecutive, tile
from kohort._types import Floats, Integers

_WIDTH = 2 * LANES
_PANELS_PER_PART = 16
_PAIRS = PairProducts()


class _Packed(NamedTuple):
    """Rows on the grid, as panels. Holds them all, or one panel for each thread."""

    panels: Integers
    halves: Integers
    holds_all: bool


class _Scratch(NamedTuple):
    words: Integers
    scores: Integers
    candidates: Integers


@subroutine
def _pack(X: Floats, first: int, grid: Grid, words: Integers, packed: _Packed, slot: int) -> None:
    count, stride = min(_WIDTH, len(X) - first), words.shape[1]
    for lane in range(count):
        half = snap(X, first + lane, grid.origin, grid.scale, grid.radius, words, lane * stride)
        packed.halves[slot, lane] = half
    for j in range(packed.panels.shape[1]):
        for lane in range(_WIDTH):
            packed.panels[slot, j, lane] = peek(words, lane * stride + j)


@inlined
def _two_best(
    packed: _Packed, slot: int, centres: GridCentres, names: Integers, scores: Integers
) -> Any:
    """For a panel of rows: the best centre's name, its score, and the next best score."""
    halves = load(packed.halves, slot * _WIDTH, _WIDTH)
    winner = best = second = splat(NO_SCORE, halves)
    for first in range(0, len(names), ROWS):
        at = consecutive(first, centres.words.shape[1])
        sums = tile(_PAIRS, halves, centres.words, at, packed.panels, slot)
        for r in range(ROWS):
            score = sums[r] + peek(centres.halves, first + r)
            store(scores, (first + r) * _WIDTH, score)
            winner = where(score < best, peek(names, first + r), winner)
            best, second = minimum(best, score), minimum(second, maximum(best, score))
    return winner, best, second


@inlined
def _as_distances(scores: Any) -> Any:
    return sqrt(convert(maximum(scores, 0), np.float32) * 2)


@subroutine
def _shortlist(scores: Integers, lane: int, k: int, limit: int, candidates: Integers) -> int:
    count = 0
    for centre in range(k):
        if peek(scores, centre * _WIDTH + lane) <= limit:
            candidates[count] = centre
            count += 1
    return count


@kernel
def _assign(
    tickets: Integers,
    worker: int,
    X: Floats,
    grid: Grid,
    packed: _Packed,
    needs_packing: bool,
    centres: GridCentres,
    names: Integers,
    scratch: _Scratch,
    labels: Integers,
) -> None:
    n, k = len(X), len(centres.exact)
    scores, candidates = scratch.scores[worker], scratch.candidates[worker]
    for start in claimed(tickets, n, _PANELS_PER_PART * _WIDTH):
        for first in range(start, min(start + _PANELS_PER_PART * _WIDTH, n), _WIDTH):
            slot = first // _WIDTH if packed.holds_all else worker
            if needs_packing:
                _pack(X, first, grid, scratch.words[worker], packed, slot)
            winner, best, second = _two_best(packed, slot, centres, names, scores)
            store(labels, first, winner)
            strays = bits((load(packed.halves, slot * _WIDTH, _WIDTH) == STRAY) | (winner == STRAY))
            doubts = strays | bits(_as_distances(second) - _as_distances(best) <= grid.margin)
            doubts &= (1 << min(_WIDTH, n - first)) - 1
            while doubts:
                lane, count = lowest_bit(doubts), 0
                doubts &= doubts - 1
                if not strays >> lane & 1:
                    reach = as_distance(scores[labels[first + lane], lane]) + grid.margin
                    count = _shortlist(scores, lane, k, as_score(reach), candidates)
                labels[first + lane] = settle(X, first + lane, centres, candidates, count)


class LaneSearch:
    """With `repeated`, keeps the rows on the grid between calls: 2 bytes a value."""

    def __init__(self, X: Floats, threads: int, *, repeated: bool) -> None:
        (n, d), self.X, self.threads = X.shape, X, threads
        self.grid = fit_grid(X)
        slots = -(-n // _WIDTH) if repeated else threads
        panels = aligned_zeros((slots, -(-d // 2), _WIDTH), np.int32)
        self.packed = _Packed(panels, aligned_zeros((slots, _WIDTH), np.int32), repeated)
        self.needs_packing = True
        self.labels = aligned_zeros((round_up(n, _WIDTH),), np.int32)
        self.scratch = self._scratch(0)

    def assign(self, centres: Floats) -> Integers:
        """Each row's nearest centre. The next call overwrites the result."""
        (n, d), room = self.X.shape, round_up(len(centres), ROWS)
        if self.scratch.scores.shape[1] < room:
            self.scratch = self._scratch(room)
        snapped = snap_centres(self.grid, centres, room)
        names = np.arange(room, dtype=np.int32)
        names[snapped.strays] = STRAY
        work = n * (room * (d + 8) / (4 * LANES) + d / 4 + 20 * self.needs_packing)
        args = self.X, self.grid, self.packed, self.needs_packing, snapped, names, self.scratch
        share(_assign, *args, self.labels, threads=self.threads, work=work)
        self.needs_packing = not self.packed.holds_all
        return self.labels[:n]

    def _scratch(self, room: int) -> _Scratch:
        return _Scratch(
            aligned_zeros((self.threads, _WIDTH, words_per_row(self.X.shape[1])), np.int32),
            aligned_zeros((self.threads, room, _WIDTH), np.int32),
            aligned_zeros((self.threads, round_up(room, 32)), np.int32),
        )
