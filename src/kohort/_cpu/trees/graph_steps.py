"""Merging the closest pair among the clusters that a graph connects.

Edge e has the halves 2e and 2e + 1, each in the linked list of the cluster at its end. An edge that
a merge makes redundant costs infinity, and leaves its lists when they are next walked.
"""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel, subroutine
from kohort._cpu.exact import squared_distance
from kohort._cpu.trees.centre_steps import move_centre
from kohort._cpu.trees.merges import WARD, Merges, blend, room_for, selected, share_of
from kohort._cpu.trees.tournament import set_key, tournament, winner
from kohort._types import Floats, Integers

_END = -1
_MERGES_PER_CALL = 4096


class _Graph(NamedTuple):
    ends: Integers
    following: Integers
    costs: Floats
    heads: Integers
    cheapest: Integers
    marks: Integers
    centres: Floats
    sizes: Floats


@inlined
def _push(graph: _Graph, cluster: int, half: int) -> None:
    graph.ends[half], graph.following[half] = cluster, graph.heads[cluster]
    graph.heads[cluster] = half


@subroutine
def _review(method: int, graph: _Graph, queue: Floats, cluster: int) -> None:
    """Bring a cluster's edges up to date, and queue the cheapest."""
    half, least, graph.heads[cluster] = graph.heads[cluster], np.inf, _END
    while half != _END:
        following, other, cost = graph.following[half], graph.ends[half ^ 1], graph.costs[half >> 1]
        if cost < np.inf:
            _push(graph, cluster, half)
            if method >= WARD:
                cost = squared_distance(graph.centres, cluster, graph.centres, other)
                if method == WARD:
                    cost /= 0.5 / graph.sizes[cluster] + 0.5 / graph.sizes[other]
                graph.costs[half >> 1] = cost
            if cost < least or (cost == least and half < graph.cheapest[cluster]):
                least, graph.cheapest[cluster] = cost, half
        half = following
    set_key(queue, cluster, least)


@inlined
def _unite(method: int, graph: _Graph, gone: int, kept: int) -> None:
    """Hand over the gone cluster's edges, blending those that lead to a common neighbour."""
    ends, costs, half = graph.ends, graph.costs, graph.heads[kept]
    while half != _END:
        if costs[half >> 1] < np.inf:
            graph.marks[ends[half ^ 1]] = half
        half = graph.following[half]
    share, half = share_of(method, graph.sizes[gone], graph.sizes[kept]), graph.heads[gone]
    while half != _END:
        following, cost, twin = graph.following[half], costs[half >> 1], graph.marks[ends[half ^ 1]]
        if cost < np.inf:
            if twin != _END and ends[twin] == kept and costs[twin >> 1] < np.inf:
                costs[twin >> 1], costs[half >> 1] = (
                    blend(method, cost, costs[twin >> 1], share),
                    np.inf,
                )
            else:
                _push(graph, kept, half)
        half = following
    move_centre(method, graph.centres, graph.sizes, gone, kept)


@kernel
def _link(method: int, graph: _Graph, queue: Floats) -> None:
    for half, cluster in enumerate(graph.ends):
        _push(graph, cluster, half)
    for cluster in range(len(graph.heads)):
        _review(method, graph, queue, cluster)


@kernel
def _steps(method: int, graph: _Graph, queue: Floats, out: Merges) -> None:
    done = 0
    while done < len(out.costs):
        kept = winner(queue)
        half = graph.cheapest[kept]
        if graph.costs[half >> 1] == queue[1]:
            gone, graph.costs[half >> 1] = graph.ends[half ^ 1], np.inf
            out.gone[done], out.kept[done], out.costs[done] = gone, kept, queue[1]
            _unite(method, graph, gone, kept)
            set_key(queue, gone, np.inf)
            done += 1
        _review(method, graph, queue, kept)


def merge_along_edges(method: int, edges: Merges, centres: Floats) -> Merges:
    """All the merges in a connected graph without loops or repeated edges. Overwrites `centres`.

    Ward, centroid and median linkage work out the edges' costs, as squares, from the centres.
    """
    n, ends = len(centres), np.c_[edges.gone, edges.kept].astype(np.intp).ravel()
    heads, cheapest, marks = np.full((3, n), _END)
    costs, sizes = edges.costs.astype(np.float64), np.ones(n)
    graph = _Graph(ends, np.empty_like(ends), costs, heads, cheapest, marks, centres, sizes)
    out, queue = room_for(n - 1), tournament(np.full(n, np.inf))
    _link(method, graph, queue)
    for done in range(0, n - 1, _MERGES_PER_CALL):
        _steps(method, graph, queue, selected(out, slice(done, done + _MERGES_PER_CALL)))
    return out
