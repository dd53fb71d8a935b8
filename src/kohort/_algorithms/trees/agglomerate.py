"""Bottom-up trees: choosing the way to build one, and putting its merges in order."""

import numpy as np

from kohort._algorithms.trees.by_centres import merge_by_centres, suits_a_matrix
from kohort._algorithms.trees.by_matrix import merge_by_matrix, require_matrix
from kohort._algorithms.trees.by_members import merge_by_members
from kohort._algorithms.trees.measure import Measure
from kohort._algorithms.trees.spanning import euclidean_edges, prim_edges
from kohort._cpu.trees.merges import (
    CENTROID,
    SINGLE,
    WARD,
    Merges,
    by_height,
    joined,
    linkage_matrix,
    renamed,
    selected,
)
from kohort._cpu.trees.repeats import first_equal_rows
from kohort._cpu.trees.triangle import copied_triangle, measured_triangle, triangle_bytes
from kohort._types import Floats

_FEW_ROWS = 400
_ROWS_WORTH_LISTING = 2500
_SPANNING_ROWS = 4000


def _with_heights(merges: Merges, heights: Floats) -> Merges:
    return Merges(merges.gone, merges.kept, heights)


def _in_order(merges: Merges, method: int, n: int) -> Merges:
    return merges if method >= CENTROID else by_height(merges, n)


def _from_distances(method: int, distances: Floats, sizes: Floats, threads: int) -> Merges:
    n = len(sizes)
    require_matrix(triangle_bytes(n), method, n)
    triangle, order = copied_triangle(distances, n, threads)
    if method >= WARD:
        np.square(triangle.values, out=triangle.values)
    merges = renamed(merge_by_matrix(method, triangle, sizes[order], threads), order)
    merges = _in_order(merges, method, n)
    return _with_heights(merges, np.sqrt(merges.costs)) if method >= WARD else merges


def _by_cost(edges: Merges) -> Merges:
    order = edges.costs.argsort()
    costs = edges.costs[order]
    if (costs[1:] == costs[:-1]).any():  # the quick sort's ties differ between processors
        order = edges.costs.argsort(kind="stable")
    return selected(edges, order)


def _from_points(method: int, points: Floats, sizes: Floats, measure: Measure) -> Merges:
    (n, d), threads = points.shape, measure.threads
    is_euclidean = measure.metric in ("euclidean", "cosine")
    if method == SINGLE and n > _SPANNING_ROWS and not (is_euclidean or measure.takes_a_table):
        return _by_cost(prim_edges(points, measure))
    if not measure.is_compiled:
        copies = 3 if measure.takes_a_table else 2  # what the metric returns, then the triangle
        require_matrix(copies * triangle_bytes(n), method, n)
        return _from_distances(method, measure.among(points), sizes, threads)
    points, metric, divisor = measure.on_the_tile(points)
    root = measure.metric == "euclidean"
    if method >= WARD:
        merges = _in_order(merge_by_centres(method, points, sizes, threads), method, n)
    elif method == SINGLE and is_euclidean and not suits_a_matrix(n, min(d, 16)):
        merges = _by_cost(euclidean_edges(points, threads))
    elif is_euclidean and method != SINGLE and n > _ROWS_WORTH_LISTING:
        require_matrix(triangle_bytes(n), method, n)
        merges, root = by_height(merge_by_members(method, points, sizes, root, threads), n), False
    else:
        require_matrix(triangle_bytes(n), method, n)
        triangle, root = measured_triangle(points, metric, root, threads), False
        merges = by_height(merge_by_matrix(method, triangle, sizes, threads), n)
    return _with_heights(merges, np.sqrt(merges.costs) if root else merges.costs / divisor)


def agglomerate(
    method: int, points: Floats, measure: Measure, sizes: Floats | None = None
) -> Floats:
    """The linkage matrix of float64 points. A point of some size stands for that many rows."""
    n = len(points)
    sizes = np.ones(n) if sizes is None else sizes
    if n == 1:
        return np.empty((0, 4))
    # Equal rows would all be each other's nearest neighbours, and make one merge a round.
    if n > _FEW_ROWS and measure.is_compiled:
        firsts = first_equal_rows(points)
        if (is_repeat := firsts != np.arange(n)).any():
            repeats, distinct = np.flatnonzero(is_repeat), np.flatnonzero(~is_repeat)
            merges = _from_points(
                method, points[distinct], np.bincount(firsts, sizes)[distinct], measure
            )
            at_zero = Merges(repeats, firsts[repeats], np.zeros(len(repeats)))
            return linkage_matrix(joined([at_zero, renamed(merges, distinct)]), n)
    return linkage_matrix(_from_points(method, points, sizes, measure), n)


def agglomerate_distances(method: int, distances: Floats, n: int, threads: int) -> Floats:
    """The linkage matrix of square or condensed distances."""
    return linkage_matrix(_from_distances(method, distances, np.ones(n), threads), n)
