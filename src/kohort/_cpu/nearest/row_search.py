"""The nearest centre with a bound for each row and centre (Elkan 2003), for long rows.

Bounds are on the grid, and stored relative to how far the centres have travelled in all, so a
settled row's are only read, and its values not at all.
"""

from typing import NamedTuple

import numpy as np

from kohort._cpu.blocks import private
from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.exact import label_type, nearest_of, prefetch_row
from kohort._cpu.grid import STRAY, Grid, GridCentres, distance_to, fit_grid, snap, words_per_row
from kohort._cpu.memory import LANES, aligned_zeros, load, peek, round_up
from kohort._cpu.nearest.moves import MovingCentres
from kohort._cpu.simd import append_lanes, bits, lowest_bit, minimum, smallest
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._types import Floats, Integers

_PART = 128
_AHEAD = 2


class _Rows(NamedTuple):
    words: Integers
    """As many rows on the grid as there is room for. The others are rounded when needed."""
    halves: Integers
    labels: Integers
    upper: Floats
    """Infinite until the row has been rounded, and for a stray."""
    lower: Floats
    """Infinite at a row's own centre."""


class _Centres(NamedTuple):
    snapped: GridCentres
    travel: Floats
    margins: Floats
    """The lead that settles a row: infinite for a stray, whose distances are understated."""


class _Scratch(NamedTuple):
    words: Integers
    active: Integers
    candidates: Integers


@inlined
def _within(reach: float | np.float32, lower: Floats, travel: Floats, first: int) -> int:
    return int(bits(load(lower, first, LANES) - load(travel, first, LANES) <= reach))


@inlined
def _is_unsettled(rows: _Rows, row: int, centres: _Centres) -> bool:
    lower, own = rows.lower[row], peek(rows.labels, row)
    floor = load(lower, 0, LANES) - load(centres.travel, 0, LANES)
    for at in range(LANES, len(lower), LANES):
        floor = minimum(floor, load(lower, at, LANES) - load(centres.travel, at, LANES))
    reach = peek(rows.upper, row) + peek(centres.travel, own) + peek(centres.margins, own)
    return bool(smallest(floor) <= reach)


@inlined
def _shortlist(
    words: Integers, half: int, own: int, lower: Floats, centres: _Centres, out: Integers
) -> int:
    """Measure the centres that a row's bounds leave open, and list those that may be nearest."""
    snapped, travel, margins = centres
    k, distance, count = len(snapped.exact), distance_to(words, 0, half, snapped, own), 0
    reach = min(distance + margins[own], np.float32(1e30))  # finite, to leave out `own` and padding
    own_distance = distance
    for first in range(0, k, LANES):
        open_ = _within(reach, lower, travel, first)
        while open_:
            centre, open_ = first + lowest_bit(open_), open_ & (open_ - 1)
            distance = distance_to(words, 0, half, snapped, centre)
            lower[centre] = distance + peek(travel, centre)
            reach = min(reach, distance + peek(margins, centre))
    lower[own] = own_distance + travel[own]
    for first in range(0, k, LANES):
        count = append_lanes(_within(reach, lower, travel, first), first, out, count)
    return count


@kernel
def _assign(
    tickets: Integers,
    worker: int,
    X: Floats,
    grid: Grid,
    rows: _Rows,
    centres: _Centres,
    scratch: _Scratch,
) -> None:
    active, candidates, kept = scratch.active[worker], scratch.candidates[worker], len(rows.words)
    for first in claimed(tickets, len(X), _PART):
        count = 0
        for row in range(first, min(first + _PART, len(X))):
            active[count] = row
            count += _is_unsettled(rows, row, centres)
        for position, row in enumerate(active[:count]):
            coming = active[min(position + _AHEAD, count - 1)]
            if coming < kept and rows.upper[coming] < np.inf:
                prefetch_row(rows.words, coming)
            else:
                prefetch_row(X, coming)
            words, lower = rows.words[row] if row < kept else scratch.words[worker], rows.lower[row]
            if row >= kept or rows.upper[row] == np.inf:
                rows.halves[row] = snap(X, row, grid.origin, grid.scale, grid.radius, words, 0)
            if rows.halves[row] == STRAY:
                rows.labels[row] = nearest_of(X, row, centres.snapped.exact, candidates, np.intp(0))
                continue
            near = _shortlist(words, rows.halves[row], rows.labels[row], lower, centres, candidates)
            own = candidates[0]
            if near != 1:
                own = nearest_of(X, row, centres.snapped.exact, candidates, near)
            rows.labels[row], rows.upper[row] = own, lower[own] - 2 * centres.travel[own]
            lower[own] = np.inf


class RowSearch:
    """For a fixed number of centres. Bounds and rounded rows take half the rows' size."""

    def __init__(self, X: Floats, threads: int, centres: Floats) -> None:
        (n, d), k = X.shape, len(centres)
        self.X, self.threads, self.k, self.grid = X, threads, k, fit_grid(X)
        room, stride = round_up(k, LANES), words_per_row(d)
        self.moving = MovingCentres(self.grid, centres, room)
        self.travel = np.zeros(room, np.float32)
        lower = aligned_zeros((n, room), np.float32)
        lower[:, 0] = lower[:, k:] = np.inf
        kept = min(max(X.nbytes // 2 - lower.nbytes, 0) // (4 * stride), n)
        words, upper = aligned_zeros((kept, stride), np.int32), np.full(n, np.inf, np.float32)
        self.rows = _Rows(words, np.zeros(n, np.int32), np.zeros(n, label_type(k)), upper, lower)
        sizes = stride, _PART + 1, room
        self.scratch = _Scratch._make(private(threads, (size,), np.int32) for size in sizes)

    def assign(self, centres: Floats) -> Integers:
        """Each row's nearest centre. The next call overwrites the result."""
        snapped = self.moving.move_to(centres)
        self.travel += self.moving.moves
        moved = _Centres(snapped, self.travel, self.moving.margins(float(self.travel.max())))
        args = self.X, self.grid, self.rows, moved, self.scratch
        share(_assign, *args, threads=self.threads, work=self.X.size * (1 + self.k / (8 * LANES)))
        return self.rows.labels
