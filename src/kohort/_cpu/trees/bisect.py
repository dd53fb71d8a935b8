"""2-means on a few rows, where a pass takes less time than calling it from Python would."""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel, subroutine
from kohort._cpu.exact import squared_distance
from kohort._cpu.trees.merges import Merges, room_for
from kohort._types import Floats, Integers

_STARTS = 6
_PASSES = 50


class _Scratch(NamedTuple):
    mean: Floats
    centres: Floats
    sums: Floats
    best: Floats
    sides: Integers
    spare: Integers


@subroutine
def _centre(X: Floats, members: Integers, mean: Floats) -> tuple[float, int]:
    """Write the mean. Return the sum of squares about it, and the farthest row."""
    anchor, total, reach, farthest = X[members[0]], 0.0, 0.0, members[0]
    mean[0] = 0
    for row in members:
        for j in range(len(anchor)):
            mean[0, j] += X[row, j] - anchor[j]
    for j in range(len(anchor)):
        mean[0, j] = anchor[j] + mean[0, j] / len(members)
    for row in members:
        cost = squared_distance(X, row, mean, 0)
        total += cost
        if cost > reach:
            reach, farthest = cost, row
    return total, farthest


@inlined
def _descend(X: Floats, members: Integers, scratch: _Scratch) -> float:
    """Lloyd's passes from `scratch.centres`. Return the cost; infinity if a side is empty."""
    mean, centres, sums, sides = scratch.mean, scratch.centres, scratch.sums, scratch.sides
    sums[:], sides[: len(members)], count = 0, 0, 0
    for step in range(_PASSES):
        cost, moved = 0.0, False
        for t, row in enumerate(members):
            left, right = squared_distance(X, row, centres, 0), squared_distance(X, row, centres, 1)
            cost += min(left, right)
            change = (right < left) - sides[t]
            if change:
                sides[t], count, moved = sides[t] + change, count + change, True
                for j in range(len(sums)):
                    sums[j] += change * (X[row, j] - mean[0, j])
        if count == 0 or count == len(members):
            return np.inf
        if not moved or step == _PASSES - 1:
            break
        for j in range(len(sums)):
            centres[0, j] = mean[0, j] - sums[j] / (len(members) - count)
            centres[1, j] = mean[0, j] + sums[j] / count
    return cost


@inlined
def _bisect(X: Floats, members: Integers, farthest: int, scratch: _Scratch) -> int:
    """Put the first side's rows first, and count them. Leave the centres in `scratch.best`.

    One start sets the farthest row apart. The others cut through the mean, facing some row.
    """
    m, least, (mean, centres, _, best, _, spare) = len(members), np.inf, scratch
    for start in range(min(_STARTS, m - 1)):
        row = members[(start - 1) * m // min(_STARTS - 1, m)] if start else farthest
        for j in range(X.shape[1]):
            centres[0, j] = mean[0, j] + (mean[0, j] - X[row, j] if start else 0)
            centres[1, j] = X[row, j]
        cost = _descend(X, members, scratch)
        if cost < least:
            least = cost
            for j in range(X.shape[1]):
                best[0, j], best[1, j] = centres[0, j], centres[1, j]
    if least == np.inf:
        return 1
    size = 0
    for t, row in enumerate(members):
        if squared_distance(X, row, best, 1) < squared_distance(X, row, best, 0):
            spare[t - size] = row
        else:
            members[size], size = row, size + 1
    for t in range(size, m):
        members[t] = spare[t - size]
    return size


@kernel
def _split(X: Floats, order: Integers, runs: Integers, scratch: _Scratch, out: Merges) -> int:
    born = size = 1
    for done in range(len(out.costs)):
        start, end = runs[done, 0], runs[done, 1]
        members = order[start:end]
        out.costs[done], farthest = _centre(X, members, scratch.mean)
        size = _bisect(X, members, farthest, scratch) if out.costs[done] else 1
        out.gone[done], out.kept[done] = members[0], members[size]
        for first, last in ((start, start + size), (start + size, end)):
            if last - first > 1:
                runs[born, 0], runs[born, 1] = first, last
                born += 1
    return size


def _run(X: Floats, count: int) -> tuple[Merges, Integers, Floats, Integers]:
    (m, d), out = X.shape, room_for(count)
    order, runs, centres = np.arange(m), np.tile([0, m], (m, 1)), X[[0, 0]]
    sides, spare = np.zeros((2, m), int)
    scratch = _Scratch(np.zeros((1, d)), np.zeros((2, d)), np.zeros(d), centres, sides, spare)
    size = _split(X, order, runs, scratch, out)
    return out, order[size:], centres, runs[:count, 1] - runs[:count, 0]


def halve(X: Floats) -> tuple[Integers, Floats]:
    """The float64 rows that are nearer to the second of two centres, and the centres."""
    return _run(X, 1)[1:3]


def halve_to_the_end(X: Floats) -> tuple[Merges, Integers]:
    """Every split, parents first, with its cluster's sum of squares; and the clusters' sizes."""
    splits, _, _, sizes = _run(X, len(X) - 1)
    return splits, sizes
