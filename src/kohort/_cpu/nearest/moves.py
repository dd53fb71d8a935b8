"""Following the centres from pass to pass, for the searches that keep bounds."""

import numpy as np

from kohort._cpu.compiler import kernel
from kohort._cpu.grid import Grid, GridCentres, coordinates, snap_centres
from kohort._cpu.memory import LANES, load, store
from kohort._cpu.simd import fma, total, zeros
from kohort._types import Floats, Integers

_WIDTH = 2 * LANES


@kernel
def _measure(before: Integers, words: Integers, moves: Floats) -> None:
    stride = words.shape[1]
    for centre in range(len(words)):
        squares = zeros(np.float32, _WIDTH)
        for at in range(centre * stride, (centre + 1) * stride, LANES):
            steps = coordinates(words, at) - coordinates(before, at)
            squares = fma(steps, steps, squares)
            store(before, at, load(words, at, LANES))
        moves[centre] = np.ceil(np.sqrt(total(squares)) * 1.001)


class MovingCentres:
    """Centres on a grid, padded to `room`, and the length of each one's latest move.

    Moves are rounded up to whole steps, so that float32 adds and subtracts them exactly.
    """

    def __init__(self, grid: Grid, centres: Floats, room: int) -> None:
        self.grid, self.snapped = grid, snap_centres(grid, centres, room)
        self.before, self.moves = np.zeros_like(self.snapped.words), np.zeros(room, np.float32)

    def move_to(self, centres: Floats) -> GridCentres:
        """The centres on the grid, in the arrays of the last call."""
        self.snapped = snap_centres(self.grid, centres, len(self.moves), self.snapped)
        _measure(self.before, self.snapped.words, self.moves)
        return self.snapped

    def margins(self, travel: float) -> Floats:
        """The lead that settles a row at each centre, where bounds have lost digits to `travel`."""
        margin = np.float32(self.grid.margin + 1e-6 * travel)
        return np.where(self.snapped.strays, np.float32(np.inf), margin)
