"""The nearest centre by brute force on the grid, with a row in each lane.

A distance costs a fraction of a cycle. With few columns and centres, that is cheaper than keeping
bounds to avoid it.
"""

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.exact import label_type, nearest_of, prefetch_row
from kohort._cpu.grid import (
    Grid,
    GridCentres,
    fit_grid,
    snap,
    snap_centres,
    snap_values,
    words_per_row,
)
from kohort._cpu.memory import LANES, aligned_zeros, load, round_up, store
from kohort._cpu.nearest.lane_kernel import (
    WIDTH,
    Packed,
    Scratch,
    doubtful,
    list_strays,
    pack,
    pack_short,
    shortlist,
    two_best,
)
from kohort._cpu.simd import convert, lowest_bit
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import ROWS
from kohort._types import Floats, Integers

_SHORT_ROW = 7
_PART_WORK = 100_000


@inlined
def _pack(
    X: Floats,
    first: int,
    count: int,
    grid: Grid,
    packed: Packed,
    slot: int,
    words: Integers,
    values: Integers,
) -> None:
    d, panel, halves = X.shape[1], packed.panels[slot], packed.halves[slot]
    if len(packed.origins):
        snap_values(X, first * d, count * d, packed.origins, grid.scale, words, 0)
        pack_short(values, d, grid, panel, halves)
    else:
        for t in range(count):
            snap(X, first + t, grid.origin, grid.scale, 0, words, t * words.shape[1])
        pack(words, grid, panel, halves)


@kernel
def label_panels(
    tickets: Integers,
    worker: int,
    X: Floats,
    grid: Grid,
    packed: Packed,
    needs_packing: bool,
    centres: GridCentres,
    scratch: Scratch,
    part: int,
    labels: Integers,
) -> None:
    """Measure every panel of rows against every centre."""
    strays = scratch.strays[worker, : list_strays(centres, scratch.strays[worker])]
    words, leasts, lines = scratch.words[worker], scratch.leasts[worker], scratch.lines[worker]
    n, k, candidates = len(X), len(centres.exact), scratch.candidates[worker]
    for start in claimed(tickets, n, part):
        for first in range(start, min(start + part, n), WIDTH):
            slot, count = first // WIDTH if packed.holds_all else worker, min(WIDTH, n - first)
            if needs_packing:
                _pack(X, first, count, grid, packed, slot, words, scratch.values[worker])
            ranking = two_best(packed.panels, slot, centres, lines, leasts)
            store(labels, first, convert(ranking[0], labels.dtype))
            halves = load(packed.halves, slot * WIDTH, WIDTH)
            doubts, reach = doubtful(ranking, halves, grid.margin, strays)
            unfetched = doubts = doubts & ((1 << count) - 1)
            while unfetched:
                prefetch_row(X, first + lowest_bit(unfetched))
                unfetched &= unfetched - 1
            while doubts:
                lane, doubts = lowest_bit(doubts), doubts & (doubts - 1)
                near = shortlist(lane, reach, halves, k, lines, leasts, candidates)
                labels[first + lane] = nearest_of(X, first + lane, centres.exact, candidates, near)


class LaneSearch:
    """With `repeated`, keeps the rows on the grid between calls: 2 bytes a value."""

    def __init__(
        self, X: Floats, threads: int, k: int, *, repeated: bool, grid: Grid | None = None
    ) -> None:
        (n, d), self.X, self.threads = X.shape, X, threads
        self.grid = grid or fit_grid(X)
        slots = -(-n // WIDTH) if repeated else threads
        panels = aligned_zeros((slots, -(-d // 2), WIDTH), np.int32)
        origins = self.grid.origin.repeat(WIDTH * (d < _SHORT_ROW), axis=0)
        self.packed = Packed(panels, aligned_zeros((slots, WIDTH), np.int32), repeated, origins)
        self.needs_packing = True
        self.labels = aligned_zeros((round_up(n, WIDTH),), label_type(k))
        self.snapped: GridCentres | None = None

    def assign(self, centres: Floats) -> Integers:
        """Each row's nearest centre. The next call overwrites the result."""
        snapped = self._snap(centres)
        part, work = self._parts(len(snapped.halves))
        args = self.X, self.grid, self.packed, self.needs_packing, snapped, self.scratch, part
        share(label_panels, *args, self.labels, threads=self.threads, work=work)
        self.needs_packing = not self.packed.holds_all
        return self.labels[: len(self.X)]

    def prepared(self, centres: Floats) -> tuple[Grid, Packed, bool, GridCentres, Scratch]:
        """What a kernel needs to search the packed rows again and again, as `centres` change."""
        if self.needs_packing:
            self.assign(centres)
        return self.grid, self.packed, self.needs_packing, self._snap(centres), self.scratch

    def _snap(self, centres: Floats) -> GridCentres:
        room = round_up(len(centres), ROWS)
        if self.snapped is None or len(self.snapped.exact) != len(centres):
            self.scratch, self.snapped = self._scratch(room), None
        self.snapped = snap_centres(self.grid, centres, room, self.snapped)
        return self.snapped

    def _parts(self, centres: float) -> tuple[int, float]:
        """The rows that a thread claims at once, and the cycles of a pass over so many centres."""
        n, d = self.X.shape
        row_work = centres * (d + 6) / (4 * LANES) + d / 4 + 20 * self.needs_packing
        return round_up(int(min(_PART_WORK / row_work, n / 8)) + 1, WIDTH), n * row_work

    def _scratch(self, room: int) -> Scratch:
        lines = np.empty((self.threads, room // ROWS), np.int32)
        lines[:] = np.arange(0, room, ROWS)
        words = aligned_zeros((self.threads, WIDTH, words_per_row(self.X.shape[1])), np.int32)
        return Scratch(
            words,
            words.view(np.int16),
            aligned_zeros((self.threads, ROWS + room // ROWS, WIDTH), np.int32),
            lines,
            np.empty((self.threads, 2 * room + 32), np.int32),
            np.empty((self.threads, room + 32), np.int32),
        )
