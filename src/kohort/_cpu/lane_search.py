"""The nearest centre by brute force on the grid, with a row in each lane.

No lane talks to another, so a distance costs a fraction of a cycle. With few columns or few
centres, that is cheaper than keeping bounds to avoid it.
"""

from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.exact import label_type, nearest_of, prefetch_row
from kohort._cpu.grid import (
    NO_SCORE,
    STRAY,
    Grid,
    GridCentres,
    as_score,
    fit_grid,
    snap,
    snap_centres,
    words_per_row,
)
from kohort._cpu.memory import LANES, aligned_zeros, load, peek, round_up, store
from kohort._cpu.simd import (
    add_pair_products,
    bits,
    convert,
    in_lane,
    lowest_bit,
    maximum,
    minimum,
    splat,
    sqrt,
    where,
    zeros,
)
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import ROWS, PairProducts, consecutive, tile
from kohort._types import Floats, Integers

_WIDTH = 2 * LANES
_PART_WORK = 100_000
_PAIRS = PairProducts()


class _Packed(NamedTuple):
    """Rows on the grid. Holds them all, or one panel for each thread."""

    panels: Integers
    halves: Integers
    holds_all: bool


class _Scratch(NamedTuple):
    words: Integers
    leasts: Integers
    candidates: Integers


@inlined
def _pack(
    X: Floats, first: int, grid: Grid, words: Integers, panel: Integers, halves: Integers
) -> None:
    stride = words.shape[1]
    for t in range(min(_WIDTH, len(X) - first)):
        snap(X, first + t, grid.origin, grid.scale, grid.radius, words, t * stride)
    for j in range(len(panel)):
        for t in range(_WIDTH):
            panel[j, t] = peek(words, t * stride + j)
    # `snap` measures each row too, but adding up across lanes would be most of its cost.
    lengths, rough = zeros(np.int32, _WIDTH), zeros(np.float32, _WIDTH)
    for j in range(len(panel)):
        pairs = load(panel, j * _WIDTH, _WIDTH)
        lengths = add_pair_products(lengths, pairs, pairs)
        rough += convert(add_pair_products(splat(0, pairs), pairs, pairs), np.float32)
    store(halves, 0, where(rough < (grid.radius - grid.margin) ** 2, lengths >> 1, STRAY))


@inlined
def _ranked(ranking: Any, score: Any, name: int) -> Any:
    """A ranking is the best one's name, its score, and the next best score."""
    winner, best, second = ranking
    winner = where(score < best, name, winner)
    return winner, minimum(best, score), minimum(second, maximum(best, score))


@inlined
def _scores(panels: Integers, slot: int, centres: GridCentres, first: int) -> Any:
    """A panel of rows against six centres, without the rows' halves."""
    like, halves = zeros(np.int32, _WIDTH), centres.halves
    start = (
        splat(peek(halves, first), like), splat(peek(halves, first + 1), like),
        splat(peek(halves, first + 2), like), splat(peek(halves, first + 3), like),
        splat(peek(halves, first + 4), like), splat(peek(halves, first + 5), like),
    )  # fmt: skip
    at = consecutive(first, centres.words.shape[1])
    return tile(_PAIRS, start, centres.words, at, panels, slot)


@inlined
def _two_best(panels: Integers, slot: int, centres: GridCentres, leasts: Integers) -> Any:
    """The ranking of the centres for a panel of rows.

    The tiles form a table six wide. The runner-up lies in another line or another column than the
    winner, so ranking the lines' minima and the columns' finds both, at two operations a score.
    `leasts` keeps those minima, the columns' first.
    """
    a = b = c = d = e = f = worst = splat(NO_SCORE, zeros(np.int32, _WIDTH))
    lines = columns = worst, worst, worst
    for line in range(len(centres.halves) // ROWS):
        p, q, r, s, t, u = _scores(panels, slot, centres, line * ROWS)
        a, b, c = minimum(a, p), minimum(b, q), minimum(c, r)
        d, e, f = minimum(d, s), minimum(e, t), minimum(f, u)
        least = minimum(minimum(minimum(p, q), minimum(r, s)), minimum(t, u))
        store(leasts, (ROWS + line) * _WIDTH, least)
        lines = _ranked(lines, least, line * ROWS)
    for column in range(ROWS):
        least = (a, b, c, d, e, f)[column]
        store(leasts, column * _WIDTH, least)
        columns = _ranked(columns, least, column)
    return lines[0] + columns[0], lines[1], minimum(lines[2], columns[2])


@inlined
def _shortlist(leasts: Integers, lane: int, k: int, limit: int, candidates: Integers) -> int:
    """List the centres whose line and column both hold a score up to `limit`."""
    lines = count = 0
    for line in range(-(-k // ROWS)):
        candidates[-1 - lines] = line
        lines += peek(leasts, (ROWS + line) * _WIDTH + lane) <= limit
    for line in candidates[len(candidates) - lines :]:
        for column in range(min(ROWS, k - line * ROWS)):
            candidates[count] = line * ROWS + column
            count += peek(leasts, column * _WIDTH + lane) <= limit
    return count


@inlined
def _as_distances(scores: Any) -> Any:
    return sqrt(convert(maximum(scores, 0), np.float32) * 2)


@kernel
def _assign(
    tickets: Integers,
    worker: int,
    X: Floats,
    grid: Grid,
    packed: _Packed,
    needs_packing: bool,
    centres: GridCentres,
    strays: Integers,
    scratch: _Scratch,
    part: int,
    labels: Integers,
) -> None:
    n, k = len(X), len(centres.exact)
    leasts, candidates = scratch.leasts[worker], scratch.candidates[worker]
    for start in claimed(tickets, n, part):
        for first in range(start, min(start + part, n), _WIDTH):
            slot = first // _WIDTH if packed.holds_all else worker
            if needs_packing:
                _pack(
                    X, first, grid, scratch.words[worker], packed.panels[slot], packed.halves[slot]
                )
            winner, best, second = _two_best(packed.panels, slot, centres, leasts)
            store(labels, first, convert(winner, labels.dtype))
            halves = load(packed.halves, slot * _WIDTH, _WIDTH)
            reach = _as_distances(best + halves) + grid.margin
            unranked = bits(halves == STRAY)
            for stray in strays:
                unranked |= bits(winner == stray)
            doubts = unranked | bits(_as_distances(second + halves) <= reach)
            unfetched = doubts = doubts & ((1 << min(_WIDTH, n - first)) - 1)
            while unfetched:
                prefetch_row(X, first + lowest_bit(unfetched))
                unfetched &= unfetched - 1
            while doubts:
                lane, count = lowest_bit(doubts), 0
                doubts &= doubts - 1
                if not unranked >> lane & 1:
                    limit = as_score(in_lane(reach, lane)) - in_lane(halves, lane)
                    count = _shortlist(leasts, lane, k, limit, candidates)
                labels[first + lane] = nearest_of(X, first + lane, centres.exact, candidates, count)


class LaneSearch:
    """With `repeated`, keeps the rows on the grid between calls: 2 bytes a value."""

    def __init__(
        self, X: Floats, threads: int, k: int, *, repeated: bool, grid: Grid | None = None
    ) -> None:
        (n, d), self.X, self.threads = X.shape, X, threads
        self.grid = grid or fit_grid(X)
        slots = -(-n // _WIDTH) if repeated else threads
        panels = aligned_zeros((slots, -(-d // 2), _WIDTH), np.int32)
        self.packed = _Packed(panels, aligned_zeros((slots, _WIDTH), np.int32), repeated)
        self.needs_packing = True
        self.labels = aligned_zeros((round_up(n, _WIDTH),), label_type(k))
        self.snapped: GridCentres | None = None

    def assign(self, centres: Floats) -> Integers:
        """Each row's nearest centre. The next call overwrites the result."""
        (n, d), room = self.X.shape, round_up(len(centres), ROWS)
        if self.snapped is None or len(self.snapped.exact) != len(centres):
            self.scratch, self.snapped = self._scratch(room), None
        snapped = self.snapped = snap_centres(self.grid, centres, room, self.snapped)
        row_work = room * (d + 6) / (4 * LANES) + d / 4 + 20 * self.needs_packing
        part = round_up(int(min(_PART_WORK / row_work, n / 8)) + 1, _WIDTH)
        rows = self.X, self.grid, self.packed, self.needs_packing
        args = *rows, snapped, snapped.strays.nonzero()[0], self.scratch, part, self.labels
        share(_assign, *args, threads=self.threads, work=n * row_work)
        self.needs_packing = not self.packed.holds_all
        return self.labels[:n]

    def _scratch(self, room: int) -> _Scratch:
        return _Scratch(
            aligned_zeros((self.threads, _WIDTH, words_per_row(self.X.shape[1])), np.int32),
            aligned_zeros((self.threads, ROWS + room // ROWS, _WIDTH), np.int32),
            aligned_zeros((self.threads, 2 * room + 32), np.int32),
        )
