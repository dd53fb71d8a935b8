"""Ward, centroid and median linkage from the clusters' centres, in linear memory.

Costs are the squares of heights.
"""

import numpy as np

from kohort._algorithms.trees.by_matrix import merge_by_matrix
from kohort._algorithms.trees.reciprocal import UNASKED, reciprocal_round
from kohort._algorithms.trees.searches import find_nearest, suits_a_kd_tree
from kohort._cpu.trees.centre_steps import Clusters, merge_centres
from kohort._cpu.trees.grid_search import GridSearch
from kohort._cpu.trees.kd_order import kd_order
from kohort._cpu.trees.kd_search import KdSearch, leaf_size
from kohort._cpu.trees.merges import WARD, Merges, joined, renamed
from kohort._cpu.trees.neighbours import NOBODY, Neighbours, unknown_neighbours
from kohort._cpu.trees.tournament import keys_of, tournament
from kohort._cpu.trees.triangle import measured_triangle, weigh_for_ward
from kohort._types import Floats

_MOST_LEAVES = 0.025
_ROWS_OF_A_SMALL_MATRIX = 400
_QUERIES_PER_PAIR = 40  # beyond this, as around a hub, rounds repeat too much of their work


def suits_a_matrix(m: int, d: int) -> bool:
    """Whether a triangle is small, and quicker than measuring pairs again."""
    return m <= max(2, _ROWS_OF_A_SMALL_MATRIX * min(1 + d / 20, 10))


def near_the_origin(points: Floats) -> Floats:
    """Means round by their distance from the origin. This shift takes no value farther from it."""
    return points - np.clip(0, points.min(axis=0), points.max(axis=0))


def _lightness(method: int, sizes: Floats) -> Floats:
    return 0.5 / sizes if method == WARD else np.full(len(sizes), 0.5)


def _in_a_matrix(method: int, centres: Floats, sizes: Floats, threads: int) -> Merges:
    triangle = measured_triangle(centres, "euclidean", False, threads)
    if method == WARD and sizes.max() > 1:
        weigh_for_ward(triangle, sizes)
    return merge_by_matrix(method, triangle, sizes, threads)


def _in_a_kd_tree(
    method: int, centres: Floats, sizes: Floats, threads: int, is_narrow: bool = False
) -> Merges:
    """Merge one pair at a time, and rebuild the tree whenever half of its points are gone.

    Unless the data `is_narrow` enough for the tree, the grid finds the first neighbours.
    """
    (n, d), parts = centres.shape, []
    names, tags, places = np.arange(n), np.arange(n), np.full(2 * n, NOBODY)
    found = unknown_neighbours(n)
    while (m := len(names)) > 1:
        order = kd_order(centres, leaf_size(d), threads)
        centres, sizes, names = centres[order], sizes[order], names[order]
        search = KdSearch(centres, _lightness(method, sizes), threads)
        if m == n:
            grid = None if is_narrow else GridSearch(centres, _lightness(method, sizes), threads)
            find_nearest(grid or search, tags, found)
        else:
            tags, found = tags[order], Neighbours(found.points[order], found.costs[order])
        search.tag(tags)
        places[tags], queue = np.arange(m), tournament(found.costs)
        clusters, count = Clusters(sizes, found.points, places), m // 2 if m > 256 else m - 1
        merges = merge_centres(method, search.tree, clusters, queue, 2 * n - m, count)
        parts.append(renamed(merges, names))
        left = np.delete(np.arange(m), merges.gone)
        centres, sizes, names, tags = (
            centres[left],
            sizes[left],
            names[left],
            search.tree.tags[left],
        )
        found = Neighbours(found.points[left], keys_of(queue)[left])
    return joined(parts)


def _ward_in_rounds(centres: Floats, sizes: Floats, threads: int) -> Merges:
    """Overwrites the centres."""
    n, sizes, parts = len(sizes), sizes.copy(), []
    names, found = np.arange(n), Neighbours(np.full(n, UNASKED), np.zeros(n))
    while not suits_a_matrix(*centres.shape):
        queries = np.flatnonzero(found.points == UNASKED)
        find_nearest(GridSearch(centres, _lightness(WARD, sizes), threads), queries, found)
        merges, left, found = reciprocal_round(found)
        parts.append(renamed(merges, names))
        gone, kept, _ = merges
        sizes[kept] += sizes[gone]
        centres[kept] += (centres[gone] - centres[kept]) * (sizes[gone] / sizes[kept])[:, None]
        centres, sizes, names = centres[left], sizes[left], names[left]
        if len(merges.costs) * _QUERIES_PER_PAIR < max(len(queries), len(names) / 20):
            break
    finish = _in_a_matrix if suits_a_matrix(*centres.shape) else _in_a_kd_tree
    return joined([*parts, renamed(finish(WARD, centres, sizes, threads), names)])


def merge_by_centres(method: int, centres: Floats, sizes: Floats, threads: int) -> Merges:
    """All the merges, children before parents. Sizes are at least 1."""
    if suits_a_matrix(*centres.shape):
        return _in_a_matrix(method, centres, sizes, threads)
    centres = near_the_origin(centres)
    is_narrow = suits_a_kd_tree(centres, _MOST_LEAVES, threads)
    if method == WARD and not is_narrow:
        return _ward_in_rounds(centres, sizes, threads)
    return _in_a_kd_tree(method, centres, sizes, threads, is_narrow)
