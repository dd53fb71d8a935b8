"""Choosing between a k-d tree and brute force on the grid."""

import numpy as np

from kohort._cpu.grid import fit_grid
from kohort._cpu.trees.grid_search import GridSearch
from kohort._cpu.trees.kd_order import kd_order
from kohort._cpu.trees.kd_search import KdSearch, leaf_size
from kohort._cpu.trees.neighbours import Neighbours, unknown_neighbours
from kohort._types import Floats, Integers

_ROWS_PER_CORNER = 200
_ROWS_WORTH_A_TRIAL = 8000
_TRIALS = 24


def find_nearest(search: GridSearch | KdSearch, queries: Integers, found: Neighbours) -> None:
    """Update `found` at `queries`, with each point a group of its own."""
    m = len(found.costs)
    search.find(queries, np.arange(m), np.full(m, np.inf), found)


def suits_a_kd_tree(points: Floats, most_leaves: float, threads: int) -> bool:
    """Whether a search would visit at most this share of the leaves, or the grid is too coarse.

    With few columns it would, even in noise. With more, that depends on the data's own dimension.
    """
    m, d = points.shape
    if m > _ROWS_PER_CORNER * 2.5 ** min(d, 40):
        return True
    if m < _ROWS_WORTH_A_TRIAL:
        return False
    in_order = points.take(kd_order(points, leaf_size(d), threads), 0)
    search, found = KdSearch(in_order, np.full(m, 0.5), threads), unknown_neighbours(m)
    trials, grid = np.arange(_TRIALS) * m // _TRIALS, fit_grid(points)
    find_nearest(search, trials, found)
    is_coarse = np.median(found.costs[trials]) ** 0.5 * grid.scale < grid.margin / 2
    return bool(is_coarse or search.leaves_within(trials, found.costs[trials]) <= most_leaves)
