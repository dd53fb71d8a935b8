"""A round of reciprocal nearest neighbours (de Rham 1980; Murtagh 1983).

Where a union is never nearer to a third cluster than both its parts were, two clusters that are
each other's nearest will merge whatever else does. Only their neighbours need look again.
"""

import numpy as np

from kohort._cpu.trees.merges import Merges
from kohort._cpu.trees.neighbours import NOBODY, Neighbours
from kohort._types import Integers

UNASKED = -2


def reciprocal_round(found: Neighbours) -> tuple[Merges, Integers, Neighbours]:
    """The pairs; the clusters that are left; and their neighbours, UNASKED where out of date."""
    every, partners = np.arange(len(found.points)), found.points
    gone = np.flatnonzero((partners[partners] == every) & (partners > every))
    kept, left = partners[gone], np.delete(every, gone)
    places = np.full(len(every), UNASKED)
    places[left] = np.arange(len(left))
    places[kept] = UNASKED
    still = np.where(partners[left] == NOBODY, NOBODY, places[partners[left]])
    return Merges(gone, kept, found.costs[gone]), left, Neighbours(still, found.costs[left])
