"""Walks over a linkage matrix. Children come before parents, so none needs recursion."""

import numpy as np

from kohort._cpu.compiler import kernel
from kohort._types import Array, Floats, Integers


@kernel
def _cut(tree: Floats, applied: Array, tops: Integers, numbers: Integers, out: Integers) -> None:
    n, found = len(out), 0
    for t in range(n - 2, -1, -1):
        if applied[t]:
            tops[int(tree[t, 0])] = tops[int(tree[t, 1])] = tops[n + t]
    for leaf in range(n):
        if numbers[tops[leaf]] < 0:
            numbers[tops[leaf]], found = found, found + 1
        out[leaf] = numbers[tops[leaf]]


def clusters_after(tree: Floats, applied: Array) -> tuple[Integers, Integers]:
    """The leaves' labels, by first appearance, and the top of each node's cluster.

    `applied` marks whole subtrees of merges.
    """
    n = len(tree) + 1
    tops, labels = np.arange(2 * n - 1), np.empty(n, np.intp)
    _cut(tree, applied, tops, np.full(2 * n - 1, -1), labels)
    return labels, tops


@kernel
def _climb(tree: Floats, highest: Floats) -> None:
    n = len(tree) + 1
    for t in range(n - 1):
        highest[n + t] = max(tree[t, 2], highest[int(tree[t, 0])], highest[int(tree[t, 1])])


def highest_within(tree: Floats) -> Floats:
    """For each merge, the greatest height in its subtree."""
    highest = np.zeros(2 * len(tree) + 1)
    _climb(tree, highest)
    return highest[len(tree) + 1 :]


@kernel
def _descend(tree: Floats, steps: Floats, sums: Floats) -> None:
    n = len(tree) + 1
    for t in range(n - 2, -1, -1):
        for side in range(2):
            sums[int(tree[t, side])] = sums[n + t] + steps[t, side]


def path_sums(tree: Floats, steps: Floats) -> Floats:
    """For each node, the sum of ``steps[merge, side]`` on the way down from the root."""
    sums = np.zeros(2 * len(tree) + 1)
    _descend(tree, np.ascontiguousarray(steps, np.float64), sums)
    return sums
