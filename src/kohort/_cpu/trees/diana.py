"""DIANA's splits, with running sums: a split costs its splinter group times its cluster.

Each cluster is a run of `order`, ascending. Each row keeps the sum of its distances within its
cluster, and its farthest row, which is sought again only when the diameter depends on it.
"""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel, subroutine
from kohort._cpu.memory import peek
from kohort._cpu.trees.merges import Merges, room_for
from kohort._types import Floats, Integers

_WORK_PER_CALL = 1 << 27
_FRESH = 1e-3  # a sum that has fallen to this share of itself has lost three digits


class _Rows(NamedTuple):
    """By row. `clusters` holds where each row's run starts."""

    clusters: Integers
    sums: Floats
    measured_sums: Floats
    farthest: Integers
    reaches: Floats


class _Runs(NamedTuple):
    """The runs that wait to be split, in order of birth, and scratch space by position."""

    order: Integers
    waiting: Integers
    spare: Integers
    to_splinter: Floats
    to_all: Floats


@subroutine
def _measure(D: Floats, members: Integers, rows: _Rows, row: int) -> None:
    total, reach, farthest = 0.0, 0.0, row
    for other in members:
        distance = peek(D, row * len(D) + other) if other != row else 0.0
        total += distance
        if distance > reach:
            reach, farthest = distance, other
    rows.sums[row] = rows.measured_sums[row] = total
    rows.reaches[row], rows.farthest[row] = reach, farthest


@inlined
def _diameter(D: Floats, members: Integers, rows: _Rows) -> float:
    diameter = 0.0
    for row in members:
        if not rows.sums[row] >= _FRESH * rows.measured_sums[row]:
            _measure(D, members, rows, row)
        if rows.clusters[rows.farthest[row]] == rows.clusters[row]:
            diameter = max(diameter, rows.reaches[row])
    for row in members:
        if rows.reaches[row] > diameter:
            _measure(D, members, rows, row)
            diameter = max(diameter, rows.reaches[row])
    return diameter


@inlined
def _grow_splinter(D: Floats, members: Integers, rows: _Rows, runs: _Runs) -> int:
    """Count the splinter group, whose rows are marked by a `to_all` of minus infinity."""
    m, mover, to_splinter, to_all = len(members), 0, runs.to_splinter, runs.to_all
    for t, row in enumerate(members):
        to_splinter[t], to_all[t] = 0.0, rows.sums[row]
        if to_all[t] > to_all[mover]:
            mover = t
    for size in range(1, m):
        to_all[mover], offset, gain, others = -np.inf, members[mover] * len(D), 0.0, m - size - 1
        for t in range(m):
            to_splinter[t] = near = to_splinter[t] + peek(D, offset + members[t])
            # The mean distance to the others less that to the splinter, times both counts.
            pull = (to_all[t] - near) * size - near * others
            if pull > gain:
                gain, mover = pull, t
        if gain == 0 or others == 0:
            return size
    return m - 1


@inlined
def _separate(members: Integers, start: int, size: int, rows: _Rows, runs: _Runs) -> None:
    """Put the splinter group first, and leave each row the sum for its own side."""
    moved = stayed = 0
    for t, row in enumerate(members):
        if runs.to_all[t] == -np.inf:
            members[moved], rows.sums[row] = row, runs.to_splinter[t]
            moved += 1
        else:
            runs.spare[stayed], rows.clusters[row] = row, start + size
            rows.sums[row] -= runs.to_splinter[t]
            stayed += 1
    for t in range(stayed):
        members[size + t] = runs.spare[t]


@kernel
def _split(
    D: Floats, rows: _Rows, runs: _Runs, done: int, born: int, out: Merges
) -> tuple[int, int]:
    work = 0
    while done < born and work < _WORK_PER_CALL:
        start, end = runs.waiting[done, 0], runs.waiting[done, 1]
        members = runs.order[start:end]
        out.costs[done] = _diameter(D, members, rows)
        size = _grow_splinter(D, members, rows, runs)
        _separate(members, start, size, rows, runs)
        out.gone[done], out.kept[done] = members[0], members[size]
        for first, last in ((start, start + size), (start + size, end)):
            if last - first > 1:
                runs.waiting[born, 0], runs.waiting[born, 1] = first, last
                born += 1
        done, work = done + 1, work + (size + 4) * len(members)
    return done, born


def diana_splits(D: Floats) -> Merges:
    """Every split of a square matrix of distances, parents first. Its cost is the diameter."""
    n, out = len(D), room_for(len(D) - 1)
    rows = _Rows(np.zeros(n, int), np.full(n, np.nan), np.zeros(n), np.arange(n), np.zeros(n))
    runs = _Runs(np.arange(n), np.tile([0, n], (n, 1)), np.empty(n, int), *np.empty((2, n)))
    done, born = 0, min(1, n - 1)
    while done < born:
        done, born = _split(D, rows, runs, done, born, out)
    return out
