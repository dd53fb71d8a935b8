"""The question that the matrix-free linkages ask: which point of another group costs least?

The cost of a pair is its squared distance over the sum of the two points' `lightness`. With half
the inverse of a cluster's size, that is Ward's cost; with 1/2, the squared distance itself.
Ties go to the lowest index.
"""

from typing import NamedTuple, Protocol

import numpy as np

from kohort._cpu.compiler import inlined
from kohort._types import Floats, Integers

NOBODY = -1


class Neighbours(NamedTuple):
    """For each point, its cheapest neighbour and that cost; or NOBODY and a lower bound."""

    points: Integers
    costs: Floats


def unknown_neighbours(m: int) -> Neighbours:
    """Before any search."""
    return Neighbours(np.full(m, NOBODY), np.zeros(m))


class NeighbourSearch(Protocol):
    """Answers the question for one set of points."""

    def find(self, queries: Integers, groups: Integers, ceilings: Floats, out: Neighbours) -> None:
        """Update `out` at `queries`, looking no higher than the ceiling of each one's group.

        Whatever is found lowers that ceiling. Threads race to do so, which changes how much is
        found, but never a group's cheapest pair.
        """


@inlined
def is_better(cost: float, point: int, least: float, best: int) -> bool:
    """Whether a candidate displaces the best so far. NOBODY loses every tie."""
    return bool((cost < least) | ((cost == least) & (np.uintp(point) < np.uintp(best))))
