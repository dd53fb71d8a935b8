"""The optimal k-means partition of values on a line, by dynamic programming over its cuts.

The plain programme visits every value for every cut. Here each cut has a *window* of possible
positions, divided into cells. Leaving out the values inside the cells that hold the cuts gives a
lower bound on any partition through a cell; cells whose bound exceeds a known partition's cost are
dropped, and the rest divided more finely, down to single positions.
"""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._types import Floats, Integers

_FIRST_CELLS = 32  # for each cluster
_REFINEMENT = 4


class _Cells(NamedTuple):
    """The cells of all windows in a row: cut j owns ``starts[j]:starts[j + 1]``."""

    low: Integers
    high: Integers
    starts: Integers


@kernel
def _accumulate(values: Floats, weights: Floats, running: Floats) -> None:
    weight = first = second = 0.0
    for i in range(len(values)):
        share = weights[i] if len(weights) else 1.0
        x = np.float64(values[i]) - np.float64(values[len(values) // 2])
        weight, first, second = weight + share, first + share * x, second + share * x * x
        running[i + 1, 0], running[i + 1, 1], running[i + 1, 2] = weight, first, second


@inlined
def _scatter(running: Floats, a: int, b: int) -> float:
    """The cost of making one cluster of the values from position `a` up to `b`."""
    weight = running[b, 0] - running[a, 0]
    if weight <= 0:
        return 0.0
    return float(running[b, 2] - running[a, 2] - (running[b, 1] - running[a, 1]) ** 2 / weight)


@kernel
def _sweep(running: Floats, cells: _Cells, backwards: bool, best: Floats, via: Integers) -> None:
    """For each cell, the least cost of the clusters on one side of it, and the next cell there.

    That next cell never moves left as this one moves right, so halving strides narrow the search.
    """
    k = len(cells.starts) - 2
    for step in range(1, k + 1):
        cut, known = (k - step, k - step + 1) if backwards else (step, step - 1)
        first, count = cells.starts[cut], cells.starts[cut + 1] - cells.starts[cut]
        stride = 1
        while 2 * stride <= count:
            stride *= 2
        while stride:
            for cell in range(first + stride - 1, first + count, 2 * stride):
                left = via[cell - stride] if cell - stride >= first else cells.starts[known]
                at_end = cell + stride >= first + count
                right = cells.starts[known + 1] - 1 if at_end else via[cell + stride]
                least, choice = np.inf, left
                for other in range(left, right + 1):
                    before, after = (cell, other) if backwards else (other, cell)
                    cost = best[other] + _scatter(running, cells.high[before], cells.low[after])
                    if cost < least:
                        least, choice = cost, other
                best[cell], via[cell] = least, choice
            stride //= 2


def _divide(low: Integers, high: Integers, size: int) -> _Cells:
    counts = (high - low) // size + 1
    starts = np.r_[0, counts.cumsum()]
    cell_low = np.repeat(low - size * starts[:-1], counts) + size * np.arange(starts[-1])
    return _Cells(cell_low, np.minimum(cell_low + size - 1, np.repeat(high, counts)), starts)


def _solve(running: Floats, cells: _Cells, *, backwards: bool) -> tuple[Floats, Integers]:
    best, via = np.zeros(len(cells.low)), np.zeros(len(cells.low), np.intp)
    _sweep(running, cells, backwards, best, via)
    return best, via


def optimal_cuts(values: Floats, weights: Floats | None, k: int) -> Integers:
    """The k + 1 positions that bound the best k clusters of sorted values."""
    n = len(values)
    running = np.zeros((n + 1, 3))
    _accumulate(values, np.empty(0) if weights is None else weights, running)
    rounding = 1e-13 * running[-1, 2]
    low, high = np.r_[0, np.arange(1, k), n], np.r_[0, n - np.arange(k - 1, 0, -1), n]
    size = n // (_FIRST_CELLS * k)
    while size > 1:
        cells = _divide(low, high, size)
        known = _solve(running, cells._replace(high=cells.low), backwards=False)[0][-1]
        bounds = sum(_solve(running, cells, backwards=way)[0] for way in (False, True))
        possible = bounds <= known + rounding
        low = np.minimum.reduceat(np.where(possible, cells.low, n), cells.starts[:-1])
        high = np.maximum.reduceat(np.where(possible, cells.high, 0), cells.starts[:-1])
        size //= _REFINEMENT
    cells = _divide(low, high, 1)
    via, path = _solve(running, cells, backwards=True)[1], [0]
    for _ in range(k):
        path.append(via[path[-1]])
    return np.maximum.accumulate(cells.low[path])
