"""Complete, average and weighted linkage of Euclidean points, with a much smaller matrix.

Writing and rereading a matrix costs more than measuring. So the early merges, which are most of
them, are found in short lists of each point's neighbours, and the matrix holds what is left.
"""

import numpy as np

from kohort._algorithms.trees.by_matrix import merge_by_matrix
from kohort._algorithms.trees.reciprocal import UNASKED, reciprocal_round
from kohort._cpu.trees.members import Members, cluster_triangle, find_listed
from kohort._cpu.trees.merges import COMPLETE, WEIGHTED, Merges, joined, renamed
from kohort._cpu.trees.near_lists import NearLists, near_lists
from kohort._cpu.trees.neighbours import Neighbours
from kohort._types import Floats, Integers

_CLUSTERS_PER_PAIR = 200


def _members(
    points: Floats, clusters: Integers, shares: Floats, method: int, root: bool
) -> Members:
    order, starts = clusters.argsort(kind="stable"), np.r_[0, np.bincount(clusters).cumsum()]
    return Members(points, clusters, shares, order, starts, method == COMPLETE, root)


def merge_by_members(
    method: int, points: Floats, sizes: Floats, root: bool, threads: int
) -> Merges:
    """All the merges, children before parents, by distances or without `root` by their squares."""
    n, lists, parts = len(points), near_lists(points, threads), []
    lists = lists if root else NearLists(lists.points, lists.bounds**2)
    members, names = _members(points, np.arange(n), np.ones(n), method, root), np.arange(n)
    found = Neighbours(np.full(n, UNASKED), np.zeros(n))
    while True:
        find_listed(members, lists, np.flatnonzero(found.points == UNASKED), found, threads)
        pairs, left, found = reciprocal_round(found)
        parts.append(renamed(pairs, names))
        heirs, weights = (
            np.empty(len(names), np.intp),
            np.ones(len(names)) if method == WEIGHTED else sizes,
        )
        heirs[left] = np.arange(len(left))
        heirs[pairs.gone] = heirs[pairs.kept]
        shares = members.shares * (weights / np.bincount(heirs, weights)[heirs])[members.clusters]
        members = _members(points, heirs[members.clusters], shares, method, root)
        names, sizes = names[left], np.bincount(heirs, sizes)
        if len(pairs.costs) * _CLUSTERS_PER_PAIR < len(names):
            break
    rest = merge_by_matrix(method, cluster_triangle(members, threads), sizes, threads)
    return joined([*parts, renamed(rest, names)])
