"""k-means for the pixels of an image: a long search on coarse cells of colour, then finer ones."""

import numpy as np

from kohort._algorithms.breathing import breathe_in, breathe_out
from kohort._algorithms.kmeans import kmeans
from kohort._algorithms.lloyd import Objective, hard_sums
from kohort._algorithms.octree import Octree
from kohort._algorithms.seeding import greedy_plus_plus
from kohort._rows.memory import MemoryRows
from kohort._types import Floats

_OVERSHOOT = 1.8  # any step short of 2 lowers the cost, and a long one saves passes
_FINE_PASSES = 16


def relax(rows: MemoryRows, centres: Floats, passes: int) -> tuple[Floats, float]:
    """The centres after some over-relaxed Lloyd passes, and their cost."""
    for _ in range(passes):
        sums = hard_sums(rows, centres, "euclidean")
        moves = sums.means - centres
        centres = centres + _OVERSHOOT * moves
    return sums.means, sums.costs.sum() - np.einsum("i,ij,ij->", sums.weights, moves, moves)


def _search(rows: MemoryRows, centres: Floats) -> Floats:
    """Breathe ever less deeply. Colours form no clear groups, so every round finds a little."""
    k, objective = len(centres), Objective()
    rounds, deepest = min(3 + k // 3, 2 + 2560 // k), min(0.6 * k, 8 + 0.2 * k)
    best, least = centres, np.inf
    for share in np.linspace(1, 0, rounds, endpoint=False):
        grown = breathe_in(rows, centres, objective, max(2, int(share * deepest)))
        if len(grown) == k:
            return centres
        grown, _ = relax(rows, grown, 4)
        centres, cost = relax(rows, breathe_out(rows, grown, objective, k), 6)
        if cost < least:
            best, least = centres, cost
    return best


def fit_palette(colours: Octree, k: int, rng: np.random.Generator, threads: int) -> Floats:
    """k colours, not yet rounded; or the colours themselves if there are no more than k."""

    def rows(cells: Octree) -> MemoryRows:
        return MemoryRows(cells.means(), cells.counts.astype(float), np.dtype(float), 255, threads)

    fine = colours.merged(max(min(80 * k * k, 200_000), 16_000, 8 * k))
    if len(colours) <= k:
        return fine.means()
    if len(colours.sums) == 1 or k == 1:
        return kmeans(rows(fine), k, rng).centres
    middle = fine.merged(max(1536, 64 * k))
    start = greedy_plus_plus(rows(middle.merged(max(1536, 8 * k))), k, "euclidean", rng)
    return relax(rows(fine), _search(rows(middle), start), _FINE_PASSES)[0]
