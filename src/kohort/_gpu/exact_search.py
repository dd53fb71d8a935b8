"""The search for few columns: float64 differences cost no more there than filtering would."""

import triton
import triton.language as tl
from torch import Tensor

from kohort._gpu.bounds import DOWN, Bounds
from kohort._gpu.card import launch
from kohort._gpu.pairwise import ROWS, point_tile, two_cheapest
from kohort._gpu.rounding import NEVER, frame_scale
from kohort._gpu.tiles import PROGRAMS, blocks, clip
from kohort._types import Floats


@triton.jit(do_not_specialize=["k"])
def _search(
    X: tl.tensor,
    centres: tl.tensor,
    active: tl.tensor,
    length: tl.tensor,
    scale: tl.tensor,
    labels: tl.tensor,
    leads: tl.tensor,
    k: tl.tensor,
    D: tl.constexpr,
    ROWS: tl.constexpr,
    POINTS: tl.constexpr,
) -> None:
    count = tl.load(length)
    for first in range(tl.program_id(0) * ROWS, count, tl.num_programs(0) * ROWS):
        entries = first + tl.arange(0, ROWS)
        rows = tl.load(active + entries, entries < count, 0)
        label, least, _, second = two_cheapest(X, rows, None, centres, k, "euclidean", D, POINTS)
        lead = (tl.sqrt(second) * DOWN - tl.sqrt(least)) * tl.load(scale)
        tl.store(labels + rows, label, entries < count)
        tl.store(leads + rows, clip(lead, NEVER).to(tl.float32), entries < count)


class ExactSearch:
    """Measures each unsettled row against every centre."""

    def __init__(self, X: Tensor, box: Floats, k: int) -> None:
        self.X, self.k, self.bounds = X, k, Bounds(X, k, frame_scale(box))

    def assign(self, centres: Tensor) -> Tensor:
        """Each row's nearest centre. The next call overwrites the result."""
        (n, d), bounds = self.X.shape, self.bounds
        bounds.move_to(centres)
        work = bounds.active, bounds.active_length, bounds.scale, bounds.labels, bounds.leads
        grid, points = (min(blocks(n, ROWS), PROGRAMS),), point_tile(self.k)
        launch(_search, grid, self.X, centres, *work, self.k, D=d, ROWS=ROWS, POINTS=points)
        return bounds.labels
