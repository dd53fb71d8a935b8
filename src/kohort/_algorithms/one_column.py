"""The exact k-means optimum for one column."""

from itertools import pairwise

import numpy as np

from kohort._cpu.line import optimal_cuts
from kohort._rows.base import as_points
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers


def _distinct(rows: MemoryRows) -> tuple[Floats, Floats | None]:
    """The sorted distinct values and their total weights, or None if those are all 1."""
    column = (rows.X if isinstance(rows.X, np.ndarray) else as_points(rows.X))[:, 0]
    weights = rows.weights
    if weights is None:
        column = np.sort(column)
    else:
        order = np.flatnonzero(weights)
        order = order[column[order].argsort()]
        column, weights = column[order], weights[order]
    is_new = np.r_[True, column[1:] != column[:-1]]
    if not is_new.all():
        starts = np.flatnonzero(is_new)
        counts = np.diff(starts, append=len(column)).astype(np.float64)
        weights = counts if weights is None else np.add.reduceat(weights, starts)
        column = column[starts]
    return column, weights


def _means_and_cost(values: Floats, weights: Floats | None, cuts: Integers) -> tuple[Floats, float]:
    means, cost = [], 0.0
    for first, last in pairwise(cuts):
        if first < last:
            offsets = np.subtract(values[first:last], values[first], dtype=np.float64)
            shares = None if weights is None else weights[first:last]
            mean = np.average(offsets, weights=shares)
            offsets -= mean
            cost += np.einsum("i,i->", offsets, offsets if shares is None else offsets * shares)
            means.append(float(values[first]) + mean)
    return np.array(means), cost


def optimal_centres(rows: MemoryRows, k: int) -> Floats:
    """The best k centres, ascending. With fewer distinct values, the greatest is repeated."""
    values, weights = _distinct(rows)
    means, positions = values[:k].astype(np.float64), values
    while len(values) > k:
        means, cost = _means_and_cost(values, weights, optimal_cuts(positions, weights, k))
        # Running sums lose the digits of small clusters beside a huge gap. No good cluster spans a
        # gap this wide, so narrowing those to it keeps the optimum and brings the digits back.
        widest = 2 * np.sqrt(cost / (1 if weights is None else weights.min()))
        span = float(positions[-1]) - float(positions[0])
        if span <= 8 * widest * k or widest == 0:
            break
        narrowed = np.r_[0, np.minimum(np.diff(values.astype(np.float64)), widest).cumsum()]
        if narrowed[-1] > span / 2:
            break
        positions = narrowed
    return np.pad(means, (0, k - len(means)), mode="edge")[:, None]
