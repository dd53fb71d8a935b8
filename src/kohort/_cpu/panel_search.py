"""The nearest centre with bounds, for many columns and centres: seats and follows them."""

import numpy as np

from kohort._cpu.compiler import kernel
from kohort._cpu.exact import label_type
from kohort._cpu.grid import fit_grid, snap_centres, words_per_row
from kohort._cpu.memory import LANES, aligned_zeros, load, round_up, store
from kohort._cpu.panel_kernel import WIDTH, Block, Bounds, Layout, assign
from kohort._cpu.simd import convert, fma, reinterpret, total, zeros
from kohort._cpu.threads import share
from kohort._cpu.tile import ROWS
from kohort._types import Floats, Integers

_BLOCK_BYTES = 1 << 20


def _neighbourly_order(points: Integers, size: int) -> Integers:
    """An order in which each run of `size` points lies together: halve along the widest axis."""
    if len(points) <= size:
        return np.arange(len(points))
    centred = points - points.mean(axis=0, dtype=np.float32)
    axis = centred[0]
    for _ in range(4):
        axis = np.einsum("ij,i->j", centred, np.einsum("ij,j->i", centred, axis))
        axis /= np.abs(axis).max() or 1
    order = np.argsort(np.einsum("ij,j->i", centred, axis))
    del centred
    halves = np.split(order, [round_up(len(points), 2 * size) // 2])
    return np.concatenate([half[_neighbourly_order(points[half], size)] for half in halves])


@kernel
def _follow(before: Integers, words: Integers, halves: Integers, layout: Layout) -> None:
    """Move each centre's seat to its new place, and add the way to its travel and its group's."""
    k, stride = len(layout.occupants), words.shape[1]
    for group in range(len(layout.erosion)):
        fastest = 0.0
        for seat in range(group * layout.group_size, min((group + 1) * layout.group_size, k)):
            centre, squares = layout.occupants[seat], zeros(np.float32, WIDTH)
            for at in range(centre * stride, (centre + 1) * stride, LANES):
                old = convert(reinterpret(load(before, at, LANES), np.int16), np.float32)
                new = convert(reinterpret(load(words, at, LANES), np.int16), np.float32)
                squares = fma(new - old, new - old, squares)
                store(before, at, load(words, at, LANES))
            layout.halves[seat] = halves[centre]
            if total(squares) > 0:
                # Rounded up to whole steps, so that float32 adds them exactly.
                way = np.ceil(np.sqrt(total(squares)) * 1.001)
                layout.travel[centre] += way
                fastest = max(fastest, way)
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
        snapped = snap_centres(self.grid, centres, room)
        occupants = _neighbourly_order(snapped.words[:k].view(np.int16), group_size)
        self.snapped, self.words = snapped, np.zeros_like(snapped.words)
        self.layout = Layout(
            panels=aligned_zeros((room // WIDTH, -(-d // 2), WIDTH), np.int32),
            halves=snapped.halves.copy(),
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
        layout = self.layout
        snapped = self.snapped = snap_centres(self.grid, centres, self.k, self.snapped)
        _follow(self.words, snapped.words, snapped.halves, layout)
        # Bounds are stored with the erosion added, which costs them digits.
        grid = self.grid._replace(margin=self.grid.margin + 1e-6 * float(layout.erosion.max()))
        layout.margins[:] = np.where(snapped.strays[: self.k], np.inf, grid.margin)
        args = self.X, grid, snapped, layout, self.bounds, self.spaces
        share(assign, *args, threads=self.threads, work=self.X.size * (1 + self.k / (8 * LANES)))
        return self.bounds.labels
