"""Which rows a pass can skip (Hamerly 2010).

A row's *lead* is a lower bound on how much nearer its centre is than any other. It shrinks by
that centre's move plus the greatest move, and the row is searched again once it is spent. Leads
are float32, in units that suit the rows, and always rounded down.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from kohort._gpu.card import launch
from kohort._gpu.tiles import blocks, enlist, own_block, row_tile, squared_distances

DOWN = tl.constexpr(1 - 2.0**-18)
UP = tl.constexpr(1 + 2.0**-18)
TINY = tl.constexpr(2.0**-60)
"""More than float32 can lose to underflow."""
_ROWS = 1024


@triton.jit(do_not_specialize=["k"])
def _measure_moves(
    centres: tl.tensor,
    previous: tl.tensor,
    scale: tl.tensor,
    moves: tl.tensor,
    greatest: tl.tensor,
    k: tl.tensor,
    D: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    ids = own_block(ROWS)
    move = tl.sqrt(squared_distances(centres, ids, previous, ids, ids < k, D, COLUMNS))
    move = (move * tl.load(scale)).to(tl.float32) * UP + TINY
    tl.store(moves + ids, move, ids < k)
    # Positive floats are in the order of their bits.
    tl.atomic_max(greatest, tl.max(move, 0).to(tl.int32, bitcast=True), sem="relaxed")


@triton.jit(do_not_specialize=["n"])
def _screen(
    labels: tl.tensor,
    leads: tl.tensor,
    moves: tl.tensor,
    greatest: tl.tensor,
    active: tl.tensor,
    length: tl.tensor,
    n: tl.tensor,
    ROWS: tl.constexpr,
) -> None:
    rows = own_block(ROWS)
    own = tl.load(moves + tl.load(labels + rows, rows < n, 0))
    others = tl.load(greatest).to(tl.float32, bitcast=True)
    lead = (tl.load(leads + rows, rows < n, 0) - (own + others)) * DOWN
    spent = (rows < n) & (lead <= 0)
    tl.debug_barrier()  # every thread has read the leads
    tl.store(leads + rows, lead, rows < n)
    tl.store(active + enlist(length, spent), rows, spent)


class Bounds:
    """Each row's label and lead, and the list of rows whose lead is spent."""

    def __init__(self, X: Tensor, k: int, scale: float) -> None:
        self.labels = X.new_zeros(len(X), dtype=torch.int32)
        self.leads = X.new_zeros(len(X), dtype=torch.float32)
        self.active = torch.empty_like(self.labels)
        self.scale = X.new_full((1,), scale, dtype=torch.float64)
        self._counters = X.new_zeros(3, dtype=torch.int32)
        self.active_length, self.doubtful_length, self._greatest = self._counters.split(1)
        self._moves = X.new_empty(k, dtype=torch.float32)
        self._centres: Tensor | None = None

    def move_to(self, centres: Tensor) -> None:
        """List the rows to search. `centres` must stay as they are until the next call."""
        (k, d), n = centres.shape, len(self.labels)
        previous, self._centres = centres if self._centres is None else self._centres, centres
        self._counters.zero_()
        tile, moves = row_tile(d), (self._moves, self._greatest)
        grid = (blocks(k, tile["ROWS"]),)
        launch(_measure_moves, grid, centres, previous, self.scale, *moves, k, **tile)
        arguments = self.labels, self.leads, *moves, self.active, self.active_length, n
        launch(_screen, (blocks(n, _ROWS),), *arguments, ROWS=_ROWS)
