"""Agglomeration in which only clusters that a graph connects may merge.

As in scikit-learn, single, complete, average and weighted linkage see only the graph's edges.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kohort._algorithms.trees.by_centres import near_the_origin
from kohort._cpu.trees.graph_steps import merge_along_edges
from kohort._cpu.trees.merges import SINGLE, WARD, Merges, joined, linkage_matrix, selected
from kohort._memory import require_memory
from kohort._types import Floats, Integers

Between: TypeAlias = Callable[[Integers, Integers], Floats]
"""From two lists of rows to their table of distances."""

_PAIRS_AT_ONCE = 1 << 20
_ROWS_AT_ONCE = 8
_BYTES_PER_EDGE = 100


def _edges(graph: Any, between: Between | None) -> Merges:
    """Each edge once. A few rows are measured against all their neighbours at a time."""
    upper = sparse.triu(graph + graph.T, 1, "csr")
    n, starts, highs = graph.shape[0], upper.indptr, upper.indices.astype(np.intp)
    lows, costs = np.repeat(np.arange(n), np.diff(starts)), np.zeros(len(highs))
    for first in range(0, n, _ROWS_AT_ONCE):
        last = min(first + _ROWS_AT_ONCE, n)
        span = slice(starts[first], starts[last])
        if between is not None and span.stop > span.start:
            table = between(np.arange(first, last), highs[span])
            costs[span] = table[lows[span] - first, np.arange(table.shape[1])]
    return Merges(lows, highs, costs)


def _bridges(components: Integers, between: Between) -> list[Merges]:
    """The shortest edge between each two components."""
    order, ends = components.argsort(kind="stable"), np.bincount(components).cumsum()
    require_memory(
        _BYTES_PER_EDGE * len(ends) ** 2 / 2,
        f"Joining the {len(ends):,} components of connectivity",
        "Give a graph with more edges, or none.",
    )
    bridges = []
    for count in range(1, len(ends)):
        earlier, own = order[: ends[count - 1]], order[ends[count - 1] : ends[count]]
        gaps, sources = np.full(len(earlier), np.inf), np.zeros(len(earlier), np.intp)
        for block in np.array_split(
            own, min(len(own), len(own) * len(earlier) // _PAIRS_AT_ONCE + 1)
        ):
            table = between(block, earlier)
            least = table.min(axis=0)
            sources = np.where(least < gaps, block[table.argmin(axis=0)], sources)
            gaps = np.minimum(least, gaps)
        best = np.lexsort((gaps, components[earlier]))[np.r_[0, ends[: count - 1]]]
        bridges.append(Merges(earlier[best], sources[best], gaps[best]))
    return bridges


def agglomerate_connected(
    method: int, graph: Any, points: Floats, between: Between
) -> tuple[Floats, int]:
    """The linkage matrix, and the number of components that the boolean graph had."""
    n = graph.shape[0]
    count, components = connected_components(graph, directed=False)
    edges = joined(
        [_edges(graph, between if method < WARD else None), *_bridges(components, between)]
    )
    if method == SINGLE:  # Kruskal's algorithm
        return linkage_matrix(selected(edges, edges.costs.argsort(kind="stable")), n), count
    centres = near_the_origin(points) if method >= WARD else np.empty((n, 0))
    merges = merge_along_edges(method, edges, centres)
    if method >= WARD:
        np.sqrt(merges.costs, out=merges.costs)
    return linkage_matrix(merges, n), count
