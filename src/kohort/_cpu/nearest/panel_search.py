"""The nearest centre with bounds, for many columns and centres: seats and follows them."""

import numpy as np

from kohort._cpu.compiler import kernel
from kohort._cpu.exact import label_type
from kohort._cpu.grid import fit_grid, words_per_row
from kohort._cpu.memory import LANES, aligned_zeros, round_up
from kohort._cpu.nearest.moves import MovingCentres
from kohort._cpu.nearest.panel_kernel import WIDTH, Block, Bounds, Layout, assign
from kohort._cpu.nearest.seats import neighbourly_order
from kohort._cpu.threads import share
from kohort._cpu.tile import ROWS
from kohort._types import Floats, Integers

_BLOCK_BYTES = 1 << 20


@kernel
def _follow(words: Integers, halves: Integers, moves: Floats, layout: Layout) -> None:
    """Move each centre's seat to its new place, and add the way to its travel and its group's."""
    k = len(layout.occupants)
    for group in range(len(layout.erosion)):
        fastest = 0.0
        for seat in range(group * layout.group_size, min((group + 1) * layout.group_size, k)):
            centre = layout.occupants[seat]
            layout.halves[seat] = halves[centre]
            if moves[centre] > 0:
                layout.travel[centre] += moves[centre]
                fastest = max(fastest, moves[centre])
                for j in range(layout.panels.shape[1]):
                    layout.panels[seat // WIDTH, j, seat % WIDTH] = words[centre, j]
        layout.erosion[group] += fastest


class PanelSearch:
    """For a fixed number of centres. The bounds take at most a quarter of the rows' size."""

    def __init__(self, X: Floats, threads: int, centres: Floats) -> None:
        (n, d), k = X.shape, len(centres)
        self.X, self.threads, self.k, self.grid = X, threads, k, fit_grid(X)
        room = round_up(k, WIDTH)
        group_size = WIDTH * -(-room // WIDTH // (d * X.itemsize // 16 + 2))
        groups = -(-k // group_size)
        self.moving = MovingCentres(self.grid, centres, room)
        occupants = neighbourly_order(self.moving.snapped.words[:k], group_size)
        self.layout = Layout(
            panels=aligned_zeros((room // WIDTH, -(-d // 2), WIDTH), np.int32),
            halves=self.moving.snapped.halves.copy(),
            occupants=occupants,
            seats=occupants.argsort(),
            group_size=group_size,
            travel=np.zeros(k, np.float32),
            erosion=np.zeros(groups, np.float32),
            margins=np.empty(k, np.float32),
        )
        size = min(_BLOCK_BYTES, X.nbytes // 32) // (2 * d + 4 * room)
        size = round_up(min(max(size, 48), 512), LANES)
        lower = aligned_zeros((-(-n // size), groups, size), np.float32)
        self.bounds = Bounds(np.zeros(n, label_type(k)), np.full(n, np.inf, np.float32), lower)
        self.spaces = Block(
            words=aligned_zeros((threads, size + 1, words_per_row(d)), np.int32),
            scores=aligned_zeros((threads, size + 1, room + LANES), np.int32),
            halves=np.zeros((threads, size + WIDTH), np.int32),
            reach=aligned_zeros((threads, size), np.float32),
            rival=aligned_zeros((threads, size), np.float32),
            active=np.zeros((threads, size + LANES), np.intp),
            todo=np.zeros((threads, size + ROWS + LANES), np.intp),
            candidates=np.zeros((threads, room + WIDTH), np.int32),
        )

    def assign(self, centres: Floats) -> Integers:
        """Each row's nearest centre. The next call overwrites the result."""
        layout, snapped = self.layout, self.moving.move_to(centres)
        _follow(snapped.words, snapped.halves, self.moving.moves, layout)
        layout.margins[:] = self.moving.margins(float(layout.erosion.max()))[: self.k]
        grid = self.grid._replace(margin=float(layout.margins.min()))
        args = self.X, grid, snapped, layout, self.bounds, self.spaces
        share(assign, *args, threads=self.threads, work=self.X.size * (1 + self.k / (8 * LANES)))
        return self.bounds.labels
