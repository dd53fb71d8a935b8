"""Merging every pair of reciprocal nearest neighbours in a triangle at once.

One merge at a time walks down columns, at a cache miss for each distance. A round streams through
the rows instead, on every thread, and leaves them shorter.
"""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.memory import LANES, aligned_zeros, lanes, load, peek, prefetch, round_up, store
from kohort._cpu.simd import bits, lowest_bit, minimum, smallest, splat, where, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.trees.merges import Merges, blend, room_for, selected, share_of
from kohort._cpu.trees.triangle import Triangle
from kohort._types import Floats, Integers

_PART = 16
_BAND = 32
_AHEAD = 8
_RUN = 4


class Survey(NamedTuple):
    """The least distance in each row, where it is, and each thread's least in each column."""

    rows: Floats
    nearest: Integers
    columns: Floats


class _Round(NamedTuple):
    """Pairs in order of `kept`, the higher of the two. `shares` are those of the gone."""

    pairs: Merges
    shares: Floats
    heirs: Integers
    survivors: Integers


@inlined
def _survey_row(values: Floats, start: int, i: int, worker: int, out: Survey) -> None:
    width, columns = lanes(values, 1), out.columns[worker]
    store_end = (i // width + 1) * width
    values[start + i : start + store_end] = np.inf
    least, places = splat(np.inf, zeros(np.float64, width)), zeros(np.int64, width)
    for j in range(0, store_end, width):
        distances = load(values, start + j, width)
        store(columns, j, minimum(distances, load(columns, j, width)))
        places, least = where(distances < least, j, places), minimum(distances, least)
    out.rows[i] = smallest(least)
    first = smallest(where(least == out.rows[i], places, store_end))
    out.nearest[i] = first + lowest_bit(bits(load(values, start + first, width) == out.rows[i]))


@kernel
def _survey(tickets: Integers, worker: int, triangle: Triangle, out: Survey) -> None:
    for first in claimed(tickets, len(triangle.starts), _PART):
        for i in range(first, min(first + _PART, len(triangle.starts))):
            _survey_row(triangle.values, triangle.starts[i], i, worker, out)


def _blank_survey(m: int, threads: int) -> Survey:
    rows = aligned_zeros((threads + 1, round_up(m, LANES)), np.float64)
    rows[:] = np.inf
    return Survey(rows[0], np.zeros(m, np.intp), rows[1:])


def survey(triangle: Triangle, threads: int) -> Survey:
    """Look over a new triangle, and pad its rows to whole registers with infinity."""
    m = len(triangle.starts)
    out = _blank_survey(m, threads)
    share(_survey, triangle, out, threads=threads, work=m * m / 4)
    return out


@kernel
def _pair_up(
    method: int, found: Survey, least: Floats, sizes: Floats, out: Merges, shares: Floats
) -> int:
    count = 0
    for kept in range(1, len(sizes)):
        gone, distance = found.nearest[kept], found.rows[kept]
        if least[kept] == distance == least[gone]:
            out.gone[count], out.kept[count], out.costs[count] = gone, kept, distance
            shares[count] = share_of(method, sizes[gone], sizes[kept])
            least[gone] = least[kept] = -1  # with ties, a cluster has several nearest
            count += 1
    return count


@kernel
def _merge_rows(tickets: Integers, _: int, method: int, triangle: Triangle, plan: _Round) -> None:
    """Each union's distances to the old clusters below both its parts.

    Here and in `_merge_bands`, a column whose heir is a higher row is left as it is for that row.
    """
    values, starts = triangle
    for t in claimed(tickets, len(plan.shares), 1):
        gone, kept, weight = plan.pairs.gone[t], plan.pairs.kept[t], plan.shares[t]
        row, other = values[starts[kept] :], values[starts[gone] :]
        for j in range(gone):
            merged = blend(method, other[j], row[j], weight)
            row[j] = merged if plan.heirs[j] < kept else row[j]


@kernel
def _merge_bands(
    tickets: Integers, _: int, method: int, triangle: Triangle, plan: _Round, by_gone: Integers
) -> None:
    """The distances to those between its parts, which run down a column: a band at a time."""
    (values, starts), pairs = triangle, plan.pairs
    for top in claimed(tickets, len(starts), _BAND):
        for at, t in enumerate(by_gone):
            gone, kept, weight = pairs.gone[t], pairs.kept[t], plan.shares[t]
            if gone >= top + _BAND:
                break
            ahead = peek(by_gone, min(at + _AHEAD, len(by_gone) - 1))
            if peek(pairs.kept, ahead) > top:
                for j in range(top, top + _BAND, 8):
                    prefetch(values, peek(starts, peek(pairs.kept, ahead)) + j)
            row = values[starts[kept] :]
            for j in range(max(top, gone + 1), min(top + _BAND, kept)):
                prefetch(values, peek(starts, j) + gone + 64)
                merged = blend(method, peek(values, peek(starts, j) + gone), peek(row, j), weight)
                row[np.uintp(j)] = merged if peek(plan.heirs, j) < kept else peek(row, j)


@kernel
def _merge_columns(
    tickets: Integers, worker: int, method: int, triangle: Triangle, plan: _Round, out: Survey
) -> None:
    (values, starts), pairs, survivors = triangle, plan.pairs, plan.survivors
    for first in claimed(tickets, len(survivors), _PART):
        for i in range(first, min(first + _PART, len(survivors))):
            old, row = np.intp(survivors[i]), values[starts[survivors[i]] :]
            for t, kept in enumerate(pairs.kept):
                if kept >= old:
                    break
                to_gone, to_kept = peek(row, pairs.gone[t]), peek(row, kept)
                row[np.uintp(kept)] = blend(method, to_gone, to_kept, plan.shares[t])
            following = starts[survivors[min(i + 1, len(survivors) - 1)]]
            for j in range(0, i - _RUN + 1, _RUN):
                prefetch(values, following + peek(survivors, j))
                for step in range(_RUN):
                    row[np.uintp(j + step)] = peek(row, peek(survivors, j + step))
            for j in range(i - i % _RUN, i):
                row[j] = row[survivors[j]]
            _survey_row(values, starts[old], i, worker, out)


def reciprocal_pairs(method: int, found: Survey, sizes: Floats) -> tuple[Merges, Floats]:
    """Disjoint pairs of clusters that have no nearer neighbour, and the gone one's share."""
    out, shares = room_for(len(sizes) // 2), np.empty(len(sizes) // 2)
    least = np.minimum(found.rows, found.columns.min(axis=0))
    count = _pair_up(method, found, least, sizes, out, shares)
    return selected(out, slice(count)), shares[:count]


def merge_pairs(
    method: int, triangle: Triangle, pairs: Merges, shares: Floats, threads: int
) -> tuple[Triangle, Survey, Integers]:
    """Overwrite the triangle with that of the clusters that survive, which are also returned."""
    m = len(triangle.starts)
    heirs = np.arange(m)
    heirs[pairs.gone] = pairs.kept
    survivors = np.flatnonzero(heirs == np.arange(m))
    plan = _Round(pairs, shares, heirs, survivors.astype(np.uint32))
    found = _blank_survey(len(survivors), threads)
    share(_merge_rows, method, triangle, plan, threads=threads, work=m * len(shares))
    by_gone = pairs.gone.argsort()
    share(_merge_bands, method, triangle, plan, by_gone, threads=threads, work=2 * m * len(shares))
    share(_merge_columns, method, triangle, plan, found, threads=threads, work=m * m)
    return Triangle(triangle.values, triangle.starts[survivors]), found, survivors
