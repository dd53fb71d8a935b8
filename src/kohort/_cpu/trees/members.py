"""Complete, average and weighted linkage straight from the clusters' members.

The distance between two clusters is the greatest between their points, or else a mean in which each
point counts by its share of its cluster.
"""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel, subroutine
from kohort._cpu.exact import squared_distance
from kohort._cpu.memory import LANES, aligned_zeros, lanes, load, peek, store
from kohort._cpu.simd import fma, maximum, sqrt, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import ROWS, Squares, consecutive, pack_panels, six, tile
from kohort._cpu.trees.near_lists import LISTED, NearLists
from kohort._cpu.trees.neighbours import NOBODY, Neighbours, is_better
from kohort._cpu.trees.triangle import Triangle, empty_triangle, whole_tiles
from kohort._types import Floats, Integers

_PART = 64
_BLOCK = 16
_SQUARES = Squares()
_SLACK = 1 - 1e-9


class Members(NamedTuple):
    """Cluster c has the points ``order[starts[c]:starts[c + 1]]``."""

    points: Floats
    clusters: Integers
    shares: Floats
    order: Integers
    starts: Integers
    is_complete: bool
    root: bool
    """Whether distances are Euclidean, rather than their squares."""


@subroutine
def _distance(members: Members, a: int, b: int) -> float:
    points, order, starts, result = members.points, members.order, members.starts, 0.0
    for i in order[starts[a] : starts[a + 1]]:
        for j in order[starts[b] : starts[b + 1]]:
            square = squared_distance(points, i, points, j)
            distance = np.sqrt(square) if members.root else square
            mean = result + members.shares[i] * members.shares[j] * distance
            result = max(result, distance) if members.is_complete else mean
    return result


@inlined
def _shuffled(cluster: int) -> int:
    """An order for ties. On a lattice, the clusters' own would give one pair a round."""
    return NOBODY if cluster == NOBODY else cluster * 0x9E3779B1 & 0xFFFFFFFF


@inlined
def _candidates(
    members: Members, lists: NearLists, cluster: int, savings: Floats, met: Integers
) -> tuple[int, float, float]:
    """List the clusters that the members' lists reach, and count them.

    Also return the mean and the greatest reach of those lists. A cluster's mean distance is at
    least the mean reach less its saving.
    """
    count, mean, greatest = 0, 0.0, 0.0
    for i in members.order[members.starts[cluster] : members.starts[cluster + 1]]:
        reach = lists.bounds[i, LISTED - 1]
        mean, greatest = mean + members.shares[i] * reach, max(greatest, reach)
        for t in range(LISTED):
            j = lists.points[i, t]
            other = np.uintp(peek(members.clusters, j))
            saving = members.shares[i] * peek(members.shares, j) * (reach - lists.bounds[i, t])
            met[np.uintp(count)] = other
            count += (savings[other] == 0) & (saving > 0)
            savings[other] += saving
    return count, mean, greatest


@kernel
def _find(
    tickets: Integers,
    worker: int,
    members: Members,
    lists: NearLists,
    queries: Integers,
    scratch: tuple[Floats, Integers],
    out: Neighbours,
) -> None:
    savings, met = scratch[0][worker], scratch[1][worker]
    for first in claimed(tickets, len(queries), _PART):
        for cluster in queries[first : first + _PART]:
            count, mean, greatest = _candidates(members, lists, cluster, savings, met)
            least, best = _SLACK * (greatest if members.is_complete else mean), NOBODY
            savings[cluster] = 0
            while True:
                other = cluster
                for candidate in met[:count]:
                    other = candidate if savings[candidate] > savings[other] else other
                if other == cluster or _SLACK * mean - savings[other] > least:
                    break
                distance, savings[other] = _distance(members, cluster, other), 0
                if is_better(distance, _shuffled(other), least, _shuffled(best)):
                    least, best = distance, other
            for candidate in met[:count]:
                savings[candidate] = 0
            out.points[cluster], out.costs[cluster] = best, least


def find_listed(
    members: Members, lists: NearLists, queries: Integers, out: Neighbours, threads: int
) -> None:
    """Update `out` at `queries`, with NOBODY where the nearest cluster may be beyond the lists."""
    m = len(out.costs)
    scratch = np.zeros((threads, m)), np.empty((threads, m + 1), np.intp)
    share(_find, members, lists, queries, scratch, out, threads=threads, work=3000 * len(queries))


@inlined
def _against_panel(
    members: Members, first: int, last: int, panels: Floats, panel: int, out: Floats
) -> None:
    """From each cluster from `first` to `last`, to each point of a panel."""
    width, d, end = lanes(panels, 2), members.points.shape[1], members.starts[last]
    nothing = zeros(np.float64, width)
    out[:] = 0
    for top in range(members.starts[first], end, ROWS):
        squares = tile(_SQUARES, six(nothing), members.points, consecutive(top, d), panels, panel)
        for r in range(ROWS):
            if top + r < end:
                at, distances = (peek(members.clusters, top + r) - first) * width, squares[r]
                so_far = load(out, at, width)
                if members.is_complete:
                    store(out, at, maximum(distances, so_far))
                else:
                    distances = sqrt(distances) if members.root else distances
                    store(out, at, fma(distances, peek(members.shares, top + r), so_far))


@kernel
def _measure(
    tickets: Integers, worker: int, members: Members, panels: Floats, scratch: Floats, out: Triangle
) -> None:
    m, width, partial = len(out.starts), lanes(panels, 2), scratch[worker]
    for first in claimed(tickets, m, _BLOCK):
        last = min(first + _BLOCK, m)
        # Reading a fresh page before writing it would fault twice.
        out.values[out.starts[first] : out.starts[last - 1] + last] = 0
        for panel in range(-(-members.starts[last - 1] // width)):
            _against_panel(members, first, last, panels, panel, partial)
            for j in range(panel * width, min((panel + 1) * width, members.starts[last - 1])):
                other, weight = peek(members.clusters, j), peek(members.shares, j)
                for c in range(max(first, other + 1), last):
                    at = np.uintp(peek(out.starts, c) + other)
                    so_far, value = out.values[at], peek(partial, (c - first - panel) * width + j)
                    mean = so_far + weight * value
                    out.values[at] = max(so_far, value) if members.is_complete else mean
        for c in range(first, last if members.is_complete and members.root else first):
            row = out.values[out.starts[c] :]
            for j in range(c):
                row[j] = np.sqrt(row[j])


def cluster_triangle(members: Members, threads: int) -> Triangle:
    """The distances between all the clusters, measuring each pair of points once."""
    order, (n, d) = members.order, members.points.shape
    points, out = members.points.take(order, 0), empty_triangle(len(members.starts) - 1)
    in_order = members._replace(
        points=whole_tiles(points), clusters=members.clusters[order], shares=members.shares[order]
    )
    panels = pack_panels(points, points.dtype)
    scratch = aligned_zeros((threads, _BLOCK * LANES), np.float64)
    share(
        _measure, in_order, panels, scratch, out, threads=threads, work=n * n * (d / LANES + 2) / 2
    )
    return out
