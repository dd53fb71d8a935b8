"""The bookkeeping of one round of Borůvka's algorithm."""

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.trees.merges import Merges, root_of
from kohort._cpu.trees.neighbours import NOBODY, Neighbours
from kohort._types import Floats, Integers


@inlined
def _rank(found: Neighbours, point: int) -> tuple[float, int, int]:
    """Edges in one strict order, so that the groups' choices form no cycle."""
    other = found.points[point]
    return found.costs[point], min(point, other), max(point, other)


@kernel
def join_groups(
    found: Neighbours, groups: Integers, chosen: Integers, parents: Integers, out: Merges
) -> int:
    """Add each group's cheapest edge to `out`, and count them. Numbers the groups anew.

    `chosen` comes as NOBODY for each group, and `parents` as each group's own number.
    """
    for point, group in enumerate(groups):
        best = chosen[group]
        if found.points[point] != NOBODY and (
            best == NOBODY or _rank(found, point) < _rank(found, best)
        ):
            chosen[group] = point
    count = left = 0
    for point in chosen:
        if point != NOBODY:
            other = found.points[point]
            a, b = root_of(parents, groups[point]), root_of(parents, groups[other])
            if a != b:
                parents[max(a, b)] = min(a, b)
                out.gone[count], out.kept[count], out.costs[count] = (
                    point,
                    other,
                    found.costs[point],
                )
                count += 1
    for group, parent in enumerate(parents):
        chosen[group] = left if parent == group else chosen[parent]
        left += parent == group
    for point, group in enumerate(groups):
        groups[point] = chosen[group]
    return count


@kernel
def open_questions(
    found: Neighbours, groups: Integers, idle: int, ceilings: Floats, queries: Integers
) -> int:
    """List the points that may have their group's cheapest edge, and lack a neighbour outside it.

    The edges that are still known set the `ceilings`. The group `idle` chooses no edge.
    """
    for point, other in enumerate(found.points):
        if other != NOBODY:
            own, theirs, cost = groups[point], groups[other], found.costs[point]
            if (own == theirs) | (own == idle):
                found.points[point] = NOBODY
            if own != theirs:
                ceilings[own], ceilings[theirs] = (
                    min(ceilings[own], cost),
                    min(ceilings[theirs], cost),
                )
    count = np.intp(0)
    for point, group in enumerate(groups):
        queries[count] = point
        is_open = (found.points[point] == NOBODY) & (found.costs[point] <= ceilings[group])
        count += is_open & (group != idle)
    return int(count)
