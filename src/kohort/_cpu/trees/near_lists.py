"""Each point's nearest points on the int16 grid, with lower bounds on their distances."""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.memory import LANES, load, peek, store
from kohort._cpu.simd import bits, lowest_bit, maximum, minimum
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import ROWS, consecutive
from kohort._cpu.trees.grid_search import BLOCK, WIDTH, Rounded, rounded_points, scores_against
from kohort._types import Floats, Integers

LISTED = 32


class NearLists(NamedTuple):
    """Nearest first. No point outside a list is nearer than its last bound."""

    points: Integers
    bounds: Floats


@inlined
def _insert(lists: Integers, point: int, entry: int) -> None:
    """Keep a list sorted without a branch. An entry is a score above a point's number."""
    at = point * (LISTED + 1)
    later = maximum(load(lists, at, LISTED), entry)
    store(lists, at + 1, minimum(load(lists, at + 1, LISTED), later))


@kernel
def _list(
    tickets: Integers, worker: int, rounded: Rounded, scratch: Integers, lists: Integers
) -> None:
    n, scores, marks = len(lists), scratch[worker, :ROWS], scratch[worker, ROWS]
    for first in claimed(tickets, n, BLOCK):
        for panel in rounded.visits:
            for top in range(first, min(first + BLOCK, n), ROWS):
                offsets, marked = consecutive(top, rounded.words.shape[1]), 0
                found = scores_against(rounded, panel, offsets, rounded.halves, top)
                for r in range(ROWS):
                    last = peek(lists, min(top + r, n - 1) * (LISTED + 1) + LISTED)
                    store(scores, r * WIDTH, found[r])
                    marks[r] = hits = bits(found[r] < last >> 32)
                    marked |= hits
                for r in range(min(ROWS, n - top) if marked else 0):
                    hits = np.int64(np.uint32(marks[r]))
                    while hits:
                        lane, hits = lowest_bit(hits), hits & (hits - 1)
                        other, score = panel * WIDTH + lane, peek(scores, r * WIDTH + lane)
                        if (other < n) & (other != top + r):
                            _insert(lists, top + r, max(score, 0) << 32 | other)


def near_lists(points: Floats, threads: int) -> NearLists:
    """The lists of more than LISTED points."""
    n, rounded = len(points), rounded_points(points)
    lists, scratch = np.full((n, LISTED + 1), 2**63 - 1), np.zeros((threads, 8, WIDTH), np.int32)
    lists[:, 0] = -1
    share(_list, rounded, scratch, lists, threads=threads, work=n * rounded.panels.size / LANES)
    steps = np.sqrt(2.0 * (lists[:, 1:] >> 32)) - rounded.margin
    return NearLists(lists[:, 1:].astype(np.int32), steps.clip(0) / rounded.scale)
