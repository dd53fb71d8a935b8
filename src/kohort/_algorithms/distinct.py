"""Rows without their repeats, so that a weight and as many copies lead to the same search."""

import numpy as np

from kohort._algorithms.seeding import canonical_order
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

_VALUES_AT_ONCE = 1 << 20


def weights_of(rows: MemoryRows) -> Floats:
    """A weight for each row, 1 by default."""
    return np.ones(len(rows)) if rows.weights is None else rows.weights


def distinct(rows: MemoryRows) -> tuple[Integers, Floats]:
    """The first index and summed weight of each run of equal rows in canonical order.

    Rows of weight 0 are left out.
    """
    weights, order = weights_of(rows), canonical_order(rows)
    order = order[weights[order] > 0]
    is_new, step = np.ones(len(order), bool), max(1, _VALUES_AT_ONCE // rows.shape[1])
    for first in range(1, len(order), step):
        X = rows.X[order[first - 1 : first + step]]
        is_new[first : first + step] = (X[1:] != X[:-1]).sum(axis=1) > 0
    starts = np.flatnonzero(is_new)
    return np.minimum.reduceat(order, starts), np.add.reduceat(weights[order], starts)
