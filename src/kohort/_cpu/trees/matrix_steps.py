"""Merging the closest pair in a triangle, one at a time, for any linkage (Müllner 2011).

Each row keeps a lower bound on its least distance, and is searched again only when that bound is
the lowest of all. A cluster that is gone leaves a column of infinity.
"""

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.memory import lanes, peek, prefetch
from kohort._cpu.pairwise import position_of_least
from kohort._cpu.trees.matrix_rounds import Survey
from kohort._cpu.trees.merges import SINGLE, WARD, Merges, blend, room_for, selected, share_of
from kohort._cpu.trees.triangle import Triangle
from kohort._types import Floats, Integers

_AHEAD = 12
_FITS_THE_CACHE = 300
_DISTANCES_PER_CALL = 20_000_000


@inlined
def _lance_williams(
    method: int,
    to_gone: float,
    to_kept: float,
    between: float,
    share: float,
    union: float,
    third: float,
) -> float:
    """A union's distance to a third cluster, given their sizes. From Ward on, all are squares."""
    if method == SINGLE:
        return min(to_gone, to_kept)
    mean = blend(method, to_gone, to_kept, share)
    if method < WARD:
        return mean
    if method == WARD:
        return (union * mean + third * (to_gone + to_kept - between)) / (union + third)
    return max(mean - share * (1 - share) * between, 0.0)


@inlined
def _search_row(triangle: Triangle, found: Survey, i: int) -> None:
    start, width = triangle.starts[i], lanes(triangle.values, 1)
    found.nearest[i] = position_of_least(triangle.values, start, (i // width + 1) * width)
    found.rows[i] = triangle.values[start + found.nearest[i]]


@inlined
def _merge(
    method: int, triangle: Triangle, found: Survey, sizes: Floats, live: Integers, kept: int
) -> None:
    """Merge a row with its nearest, which then leaves the ascending list `live`."""
    (values, starts), gone, between = triangle, found.nearest[kept], found.rows[kept]
    share, union = share_of(method, sizes[gone], sizes[kept]), sizes[gone] + sizes[kept]
    row, other, t = values[starts[kept] :], values[starts[gone] :], np.uintp(0)
    while live[t] < gone:
        j = np.uintp(live[t])
        row[j] = _lance_williams(method, other[j], row[j], between, share, union, sizes[j])
        t += np.uintp(1)
    for at in range(t, np.uintp(len(live) - 1)):
        live[at] = third = live[at + np.uintp(1)]
        if len(live) > _FITS_THE_CACHE:
            ahead = peek(starts, peek(live, min(np.intp(at) + _AHEAD, len(live) - 1)))
            prefetch(values, ahead + gone)
            prefetch(values, ahead + kept)
        j = np.uintp(third)
        from_gone = np.uintp(starts[j] + gone)
        from_kept = np.uintp(starts[j] + kept if third > kept else starts[kept] + third)
        to_gone, to_kept, values[from_gone] = values[from_gone], values[from_kept], np.inf
        if third != kept:
            merged = _lance_williams(method, to_gone, to_kept, between, share, union, sizes[j])
            values[from_kept] = merged
            if (third > kept) & (merged <= found.rows[j]):
                found.rows[j], found.nearest[j] = merged, kept
    sizes[kept], found.rows[gone] = union, np.inf


@kernel
def _steps(
    method: int, triangle: Triangle, found: Survey, sizes: Floats, live: Integers, out: Merges
) -> None:
    done = 0
    while done < len(out.costs):
        kept = position_of_least(found.rows, 0, len(found.rows))
        gone, bound = found.nearest[kept], found.rows[kept]
        if triangle.values[triangle.starts[kept] + gone] == bound:
            out.gone[done], out.kept[done], out.costs[done] = gone, kept, bound
            _merge(method, triangle, found, sizes, live[: len(live) - done], kept)
            done += 1
        _search_row(triangle, found, kept)


def merge_stepwise(method: int, triangle: Triangle, found: Survey, sizes: Floats) -> Merges:
    """All the merges, in order. Overwrites the triangle and the survey."""
    m = len(sizes)
    out, live, sizes, batch = room_for(m - 1), np.arange(m), sizes.copy(), _DISTANCES_PER_CALL // m
    for done in range(0, m - 1, batch):
        part = selected(out, slice(done, done + batch))
        _steps(method, triangle, found, sizes, live[: m - done], part)
    return out
