"""The search with a row in each lane, over rows sorted so that a panel's rows lie together.

Neighbouring centres sit in *groups* of whole lines. A panel's *slack* to a group is the least that
any of its rows is farther from the group than from its own centre. The centres' moves wear slack
away, and a group is measured only once that is down to the margin. One number so spares a tile.
"""

from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.blocks import private
from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.exact import nearest_of, prefetch_row
from kohort._cpu.grid import STRAY, Grid, GridCentres, as_distances, snap, snap_centres
from kohort._cpu.memory import LANES, aligned_zeros, load, peek, round_up, store
from kohort._cpu.nearest.lane_kernel import (
    WIDTH,
    Packed,
    Scratch,
    doubtful,
    list_strays,
    pack,
    shortlist,
    two_best,
)
from kohort._cpu.nearest.lane_search import LaneSearch
from kohort._cpu.nearest.moves import MovingCentres
from kohort._cpu.nearest.seats import neighbourly_order
from kohort._cpu.simd import (
    bits,
    convert,
    in_lane,
    largest,
    lowest_bit,
    maximum,
    minimum,
    smallest,
    where,
    zeros,
)
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import ROWS
from kohort._types import Floats, Integers

_MOST_GROUPS = min(3 * WIDTH, 48)  # 12 bytes a row, and one integer's bits
_UNKNOWN = -1
_SEATING_WORK = 4e6
_POOR_PRUNING = 0.9


class _Sorted(NamedTuple):
    order: Integers
    winners: Integers
    """In that order, the seat behind each row's label."""
    slack: Floats
    """Panels by groups."""
    occupants: Integers
    moves: Floats
    """Of each group's fastest centre."""
    group_lines: int


@inlined
def _worn_groups(slack: Floats, moves: Floats, margin: float) -> int:
    """Wear a panel's slack down, and give the groups to measure as bits."""
    own, worn = zeros(np.float32, LANES), 0
    for at in range(0, len(slack), LANES):  # the groups of the rows' own centres have no slack
        own = maximum(own, where(load(slack, at, LANES) <= 0, load(moves, at, LANES), 0))
    for at in range(0, len(slack), LANES):
        left = load(slack, at, LANES) - (load(moves, at, LANES) + largest(own))
        store(slack, at, left)
        worn |= bits(left <= margin) << at
    return worn


@inlined
def _list_lines(groups: int, size: int, lines: Integers) -> int:
    count = 0
    while groups:
        first, groups = lowest_bit(groups) * size, groups & (groups - 1)
        for line in range(first, first + size):
            lines[count], count = line * ROWS, count + 1
    return count


@inlined
def _renew(slack: Floats, groups: int, size: int, best: Any, halves: Any, leasts: Integers) -> None:
    nearest, at = where(halves == STRAY, -np.inf, as_distances(best + halves)), ROWS * WIDTH
    while groups:
        least = load(leasts, at, WIDTH)
        for line in range(1, size):
            least = minimum(least, load(leasts, at + line * WIDTH, WIDTH))
        slack[lowest_bit(groups)] = smallest(as_distances(least + halves) - nearest)
        groups, at = groups & (groups - 1), at + size * WIDTH


@inlined
def _gather(X: Floats, rows: Integers, grid: Grid, words: Integers) -> None:
    for t in range(min(WIDTH, len(rows))):
        prefetch_row(X, rows[min(t + WIDTH, len(rows) - 1)])
        snap(X, rows[t], grid.origin, grid.scale, 0, words, t * words.shape[1])


@kernel
def _assign(
    tickets: Integers,
    worker: int,
    X: Floats,
    grid: Grid,
    packed: Packed,
    needs_packing: bool,
    centres: GridCentres,
    scratch: Scratch,
    state: _Sorted,
    renews: bool,
    part: int,
    labels: Integers,
    measured: Integers,
) -> None:
    strays = scratch.strays[worker, : list_strays(centres, scratch.strays[worker])]
    words, leasts, spare = scratch.words[worker], scratch.leasts[worker], scratch.lines[worker]
    n, k, candidates, line_count = len(X), len(centres.exact), scratch.candidates[worker], 0
    for start in claimed(tickets, n, part):
        for first in range(start, min(start + part, n), WIDTH):
            slot, rows = first // WIDTH, state.order[first:]
            if needs_packing:
                _gather(X, rows, grid, words)
                pack(words, grid, packed.panels[slot], packed.halves[slot])
            groups = _worn_groups(state.slack[slot], state.moves, grid.margin)
            lines = spare[: _list_lines(groups, state.group_lines, spare)]
            winner, best, _ = ranking = two_best(packed.panels, slot, centres, lines, leasts)
            halves, real = load(packed.halves, first, WIDTH), (1 << min(WIDTH, n - first)) - 1
            doubts, reach = doubtful(ranking, halves, grid.margin, strays)
            unfetched = doubts = doubts & real
            while unfetched:
                prefetch_row(X, rows[lowest_bit(unfetched)])
                unfetched &= unfetched - 1
            if renews:
                _renew(state.slack[slot], groups, state.group_lines, best, halves, leasts)
            narrow, line_count = convert(winner, labels.dtype), line_count + len(lines)
            changed = bits(narrow != load(state.winners, first, WIDTH)) & real | doubts
            store(state.winners, first, narrow)
            while changed:
                lane, changed = lowest_bit(changed), changed & (changed - 1)
                if doubts >> lane & 1:
                    near = shortlist(lane, reach, halves, k, lines, leasts, candidates)
                    for t in range(near):
                        candidates[t] = peek(state.occupants, candidates[t])
                    label = nearest_of(X, rows[lane], centres.exact, candidates, near)
                    state.winners[first + lane] = _UNKNOWN
                else:
                    label = peek(state.occupants, in_lane(winner, lane))
                if labels[rows[lane]] != label:  # a needless write would take other threads' lines
                    labels[rows[lane]] = label
    measured[worker] = line_count


class SortedSearch(LaneSearch):
    """Brute force at first. Sorts the rows by label once that has cost as much as sorting does.

    While bounds spare next to nothing, it seats the centres afresh and rests them for ever longer.
    """

    def __init__(self, X: Floats, threads: int, k: int) -> None:
        super().__init__(X, threads, k, repeated=True)
        self.debt = len(X) * (100 + X.shape[1]) + _SEATING_WORK
        self.state: _Sorted | None = None
        self.measured_share, self.next_rest = 1.0, 0
        self.poor_passes = 0  # in a row; negative during a rest

    def assign(self, centres: Floats) -> Integers:
        if self.state is None:
            if self.debt > 0 or self.snapped is None:
                self.debt -= self._parts(len(centres))[1]
                return super().assign(centres)
            self.state = self._seat(centres, self._order(self.snapped))
        elif len(self.state.occupants) != len(centres) or self.poor_passes > 1:
            self.state = self._seat(centres, self.state.order)
            self.poor_passes, self.next_rest = -self.next_rest, min(2 * self.next_rest + 2, 12)
        state, moving, measured = self.state, self.moving, np.zeros(self.threads, np.int64)
        snapped = moving.move_to(centres[state.occupants])._replace(exact=centres)
        moves = moving.moves.reshape(-1, ROWS * state.group_lines)
        moves.max(axis=1, out=state.moves[: len(moves)])
        part, work = self._parts(self.measured_share * len(centres))
        rows = self.X, self.grid, self.packed, self.needs_packing
        args = *rows, snapped, self.scratch, state, self.poor_passes >= 0, part, self.labels
        share(_assign, *args, measured, threads=self.threads, work=work)
        self.measured_share = sum(measured.tolist()) * ROWS / (len(moving.moves) * len(state.slack))
        self.poor_passes, self.needs_packing = self.poor_passes + 1, False
        if self.measured_share < _POOR_PRUNING:
            self.poor_passes = self.next_rest = 0
        return self.labels[: len(self.X)]

    def _order(self, last: GridCentres) -> Integers:
        """The rows by the seat of their latest centre."""
        seats = neighbourly_order(last.words[: len(last.exact)], ROWS).argsort()
        self.needs_packing, keys = True, seats.astype(self.labels.dtype)[self.labels[: len(self.X)]]
        return keys.argsort(kind="stable").astype(np.int32 if len(keys) < 2**31 else np.int64)

    def _seat(self, centres: Floats, order: Integers) -> _Sorted:
        """Group the centres afresh, and forget all slack."""
        k, group_lines = len(centres), -(-len(centres) // (ROWS * _MOST_GROUPS))
        room = round_up(k, ROWS * group_lines)
        groups, words = room // (ROWS * group_lines), snap_centres(self.grid, centres, k).words
        occupants, self.state = neighbourly_order(words, ROWS * group_lines), None
        self.moving = MovingCentres(self.grid, centres, room)
        lines = private(self.threads, (room // ROWS,), np.int32)
        self.scratch = self._scratch(room)._replace(lines=lines)
        self.measured_share = 1.0
        slack = aligned_zeros((len(self.packed.panels), round_up(groups, LANES)), np.float32)
        slack[:, groups:] = np.inf
        moves, winners = np.zeros(slack.shape[1], np.float32), np.full_like(self.labels, _UNKNOWN)
        return _Sorted(order, winners, slack, occupants, moves, group_lines)
