"""Cutting a linkage matrix, and the order of its leaves."""

from typing import NamedTuple

import numpy as np

from kohort._cpu.trees.walks import clusters_after, highest_within, path_sums
from kohort._types import Floats, Integers


class Cut(NamedTuple):
    """The leaves' labels, by first appearance, and for each node the top of its cluster."""

    labels: Integers
    tops: Integers


def cut_by_count(tree: Floats, k: int) -> Cut:
    """Undo the last k - 1 merges."""
    return Cut(*clusters_after(tree, np.arange(len(tree)) <= len(tree) - k))


def cut_by_height(tree: Floats, height: float) -> Cut:
    """Keep the largest subtrees that have no merge above `height`."""
    return Cut(*clusters_after(tree, highest_within(tree) <= height))


def children_of(tree: Floats) -> Integers:
    """The two nodes of each merge."""
    return tree[:, :2].astype(np.intp)


def node_sizes(tree: Floats) -> Floats:
    """How many leaves are under each node."""
    return np.r_[np.ones(len(tree) + 1), tree[:, 3]]


def first_positions(tree: Floats, widths: Floats) -> Floats:
    """Where each node begins, when nodes of these widths lie with the first child on the left."""
    return path_sums(tree, np.c_[np.zeros(len(tree)), widths[children_of(tree)[:, 0]]])


def by_first_appearance(labels: Integers) -> Integers:
    """The new number of each old label, counting from 0 as they appear."""
    firsts = np.full(labels.max() + 1, len(labels))
    np.minimum.at(firsts, labels, np.arange(len(labels)))
    return firsts.argsort(kind="stable").argsort()
