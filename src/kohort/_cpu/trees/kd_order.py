"""Sorting points so that each node of a k-d tree holds a run of them.

The tree is complete and implicit: node 1 is the root, and node i has children 2i and 2i + 1. Leaves
are full, so the last ones are empty.
"""

import numpy as np

from kohort._cpu.compiler import inlined, kernel, subroutine
from kohort._cpu.memory import peek
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._types import Floats, Integers

_SAMPLE = 32
_MIXER = 6364136223846793005  # of a linear congruential generator


def leaf_count(m: int, leaf_size: int) -> int:
    """The leaves of a complete tree with room for m points."""
    return 1 << (-(-m // leaf_size) - 1).bit_length()


@inlined
def _widest_column(points: Floats, order: Integers) -> int:
    widest, width, d = 0, -1.0, points.shape[1]
    for j in range(d):
        low, high = np.inf, -np.inf
        for row in order[:: len(order) // _SAMPLE + 1]:
            value = peek(points, row * d + j)
            low, high = min(low, value), max(high, value)
        if high - low > width:
            widest, width = j, high - low
    return widest


@subroutine
def _move_lower_first(keys: Floats, order: Integers, limit: float) -> int:
    """Partition without a branch, as its outcome cannot be predicted. Count the lower keys."""
    lower = np.uintp(0)
    for t in range(len(keys)):
        key, row = keys[t], order[t]
        keys[t], order[t] = keys[lower], order[lower]
        keys[lower], order[lower] = key, row
        lower += np.uintp(key < limit)
    return int(np.intp(lower))


@inlined
def _select(keys: Floats, order: Integers, rank: int) -> None:
    """Quickselect: put the `rank` lowest keys first. Pivots are medians of three at random."""
    low, high, chance = 0, len(keys), 1
    while low < rank < high:
        chance = chance * _MIXER + 1
        a = keys[low + ((chance >> 8 & 0xFFFF) * (high - low) >> 16)]
        b = keys[low + ((chance >> 24 & 0xFFFF) * (high - low) >> 16)]
        c = keys[low + ((chance >> 40 & 0xFFFF) * (high - low) >> 16)]
        pivot = max(min(a, b), min(max(a, b), c))
        lower = _move_lower_first(keys[low:high], order[low:high], pivot)
        if lower == 0:  # the pivot is the least key: set aside all that equal it
            low += _move_lower_first(keys[low:high], order[low:high], np.nextafter(pivot, np.inf))
        elif low + lower <= rank:
            low += lower
        else:
            high = low + lower


@kernel
def _halve_runs(
    tickets: Integers, _: int, points: Floats, run: int, order: Integers, keys: Floats
) -> None:
    part = max(run, 4096 // run * run)
    for first in claimed(tickets, len(order), part):
        for start in range(first, min(first + part, len(order) - run // 2), run):
            rows, own_keys = order[start : start + run], keys[start : start + run]
            column = _widest_column(points, rows)
            for t, row in enumerate(rows):
                own_keys[t] = peek(points, row * points.shape[1] + column)
            _select(own_keys, rows, run // 2)


def kd_order(points: Floats, leaf_size: int, threads: int) -> Integers:
    """The points' order in a tree that splits each node across its widest column."""
    m, d = points.shape
    order, keys, run = np.arange(m), np.empty(m), leaf_count(m, leaf_size) * leaf_size
    while run > leaf_size:
        share(_halve_runs, points, run, order, keys, threads=threads, work=m * (d + 15))
        run //= 2
    return order
