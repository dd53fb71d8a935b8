"""Merges as the tree builders record them, and how they become SciPy's linkage matrix."""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._types import Floats, Integers

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
SINGLE, COMPLETE, AVERAGE, WEIGHTED, WARD, CENTROID, MEDIAN = range(len(METHODS))


class Merges(NamedTuple):
    """Each merge names its two clusters by a row of each. `kept` goes on to name their union."""

    gone: Integers
    kept: Integers
    costs: Floats


def room_for(count: int) -> Merges:
    """Merges for a kernel to fill in."""
    return Merges(np.empty(count, np.intp), np.empty(count, np.intp), np.empty(count))


def renamed(merges: Merges, names: Integers) -> Merges:
    """The same merges, where row i is called ``names[i]``."""
    return Merges(names[merges.gone], names[merges.kept], merges.costs)


def selected(merges: Merges, which: Integers | slice) -> Merges:
    """Some of the merges."""
    return Merges(merges.gone[which], merges.kept[which], merges.costs[which])


def joined(parts: list[Merges]) -> Merges:
    """One list of merges after another."""
    return parts[0] if len(parts) == 1 else Merges(*map(np.concatenate, zip(*parts, strict=True)))


@inlined
def share_of(method: int, size: float, other_size: float) -> float:
    """How much a cluster of `size` counts in its union with another."""
    return 0.5 if (method == WEIGHTED) | (method == MEDIAN) else size / (size + other_size)


@inlined
def blend(method: int, to_gone: float, to_kept: float, share: float) -> float:
    """A union's distance to a third cluster, by complete, average or weighted linkage."""
    return max(to_gone, to_kept) if method == COMPLETE else to_kept + share * (to_gone - to_kept)


@inlined
def root_of(parents: Integers, row: int) -> int:
    """Find, of union-find, halving the path."""
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@kernel
def _lift(merges: Merges, tops: Floats) -> None:
    for t in range(len(merges.costs)):
        gone, kept = merges.gone[t], merges.kept[t]
        merges.costs[t] = tops[kept] = max(merges.costs[t], tops[gone], tops[kept])


def by_height(merges: Merges, n: int) -> Merges:
    """Sort the merges of a linkage whose heights fall only by rounding. Children stay first."""
    _lift(merges, np.zeros(n))
    return selected(merges, merges.costs.argsort(kind="stable"))


@kernel
def _number(merges: Merges, parents: Integers, nodes: Integers, out: Floats) -> None:
    n, made = len(parents), 0
    for t in range(len(merges.costs)):
        a, b = root_of(parents, merges.gone[t]), root_of(parents, merges.kept[t])
        if a == b:
            continue
        first, second = min(nodes[a], nodes[b]), max(nodes[a], nodes[b])
        size = (out[first - n, 3] if first >= n else 1) + (out[second - n, 3] if second >= n else 1)
        out[made, 0], out[made, 1], out[made, 2], out[made, 3] = (
            first,
            second,
            merges.costs[t],
            size,
        )
        older, newer = (a, b) if nodes[a] == first else (b, a)
        parents[older], nodes[newer] = newer, n + made
        made += 1


def linkage_matrix(merges: Merges, n: int) -> Floats:
    """Apply the merges in order, passing over any that lies within one cluster."""
    out = np.empty((n - 1, 4))
    _number(merges, np.arange(n), np.arange(n), out)
    return out
