"""Single linkage as a minimum spanning tree (Gower & Ross 1969), in linear memory."""

import numpy as np

from kohort._algorithms.trees.measure import Measure
from kohort._algorithms.trees.searches import suits_a_kd_tree
from kohort._cpu.trees.grid_search import GridSearch
from kohort._cpu.trees.kd_order import kd_order
from kohort._cpu.trees.kd_search import KdSearch, leaf_size
from kohort._cpu.trees.merges import Merges, renamed, room_for, selected
from kohort._cpu.trees.neighbours import NOBODY, NeighbourSearch, unknown_neighbours
from kohort._cpu.trees.spanning import join_groups, open_questions
from kohort._types import Floats

_MOST_LEAVES = 0.055


def _boruvka(search: NeighbourSearch, n: int) -> Merges:
    """Each group takes its cheapest edge. The largest rests: the others come to it."""
    edges, found, done = room_for(n - 1), unknown_neighbours(n), 0
    groups, queries = np.arange(n), np.empty(n, np.intp)
    while (m := n - done) > 1:
        ceilings, idle = np.full(m, np.inf), int(np.bincount(groups).argmax())
        count = open_questions(found, groups, idle, ceilings, queries)
        search.find(queries[:count], groups, ceilings, found)
        room = selected(edges, slice(done, None))
        done += join_groups(found, groups, np.full(m, NOBODY), np.arange(m), room)
    return edges


def euclidean_edges(points: Floats, threads: int) -> Merges:
    """The spanning tree by Borůvka's algorithm. Costs are squared distances."""
    (n, d), halves = points.shape, np.full(len(points), 0.5)
    if not suits_a_kd_tree(points, _MOST_LEAVES, threads):
        return _boruvka(GridSearch(points, halves, threads), n)
    order = kd_order(points, leaf_size(d), threads)
    return renamed(_boruvka(KdSearch(points.take(order, 0), halves, threads), n), order)


def prim_edges(points: Floats, measure: Measure) -> Merges:
    """The spanning tree by Prim's algorithm, which measures each pair about once."""
    n, newest, done = len(points), 0, 0
    edges, outside = room_for(n - 1), np.arange(1, n)
    gaps, sources = np.full(n - 1, np.inf), np.zeros(n - 1, np.intp)
    while len(outside):
        distances_from, is_open = measure.to(points[outside]), np.ones(len(outside), bool)
        for _ in range(len(outside) // 16 + 1):
            distances = distances_from(points[newest : newest + 1])[0]
            nearer = np.flatnonzero((distances < gaps) & is_open)
            gaps[nearer], sources[nearer] = distances[nearer], newest
            at = gaps.argmin()
            newest = outside[at]
            edges.gone[done], edges.kept[done], edges.costs[done] = newest, sources[at], gaps[at]
            gaps[at], is_open[at], done = np.inf, False, done + 1
        outside, gaps, sources = outside[is_open], gaps[is_open], sources[is_open]
    return edges
