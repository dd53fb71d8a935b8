"""Trees in the Newick format, which phylogenetic software reads."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from kohort._algorithms.trees.cuts import children_of
from kohort.estimators._trees import checked_tree, leaf_names

_PLAIN = re.compile(r"[A-Za-z0-9.+\-]+")  # unquoted, an underscore would be read as a blank


def _label(name: str) -> str:
    if _PLAIN.fullmatch(name):
        return name
    return "'" + "".join(c if c.isprintable() else " " for c in name).replace("'", "''") + "'"


def to_newick(tree: Any, labels: Iterable[object] | None = None) -> str:
    """A linkage matrix or a fitted tree estimator as Newick text.

    A branch's length is the difference between the heights at its ends. `labels` name the leaves,
    which are otherwise numbered from 0.

    Examples
    --------
    >>> from kohort import linkage, to_newick
    >>> to_newick(linkage([[0], [1], [5]], "single"), ["a", "b", "far away"])
    "('far away':4.0,(a:1.0,b:1.0):3.0);"
    """
    tree = checked_tree(tree)
    n, children = len(tree) + 1, children_of(tree)
    names, heights = leaf_names(labels, n), np.r_[np.zeros(n), tree[:, 2]]
    lengths, pairs = (tree[:, 2:3] - heights[children]).tolist(), children.tolist()
    pieces: list[str] = []
    waiting: list[int | str] = [";", 2 * n - 2]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif node < n:
            pieces.append(_label(names[node]))
        else:
            (left, right), (to_left, to_right) = pairs[node - n], lengths[node - n]
            waiting += f":{to_right})", right, f":{to_left},", left, "("
    return "".join(pieces)
