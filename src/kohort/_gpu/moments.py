"""Sums of the rows' offsets from each centre, weighted by a centres-by-rows table of pulls.

The rows are cut into parts by their shape alone, and each program writes its own partial sum, so
the order of the additions never varies.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from kohort._gpu.card import launch
from kohort._gpu.pairwise import point_tile, table_cells
from kohort._gpu.tiles import blocks, cells, gather, power_of_two

_THREADS = 128
_LEAST_PART = 2048
_PRODUCT_ROWS = 32


@triton.jit(do_not_specialize=["n", "k"])
def _powers(
    X: tl.tensor,
    pulls: tl.tensor,
    centres: tl.tensor,
    parts: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    SQUARED: tl.constexpr,
    PART: tl.constexpr,
    D: tl.constexpr,
    POINTS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Unless `SQUARED`, the sums have a column more than `X`, for the pulls themselves."""
    WIDTH: tl.constexpr = D if SQUARED else D + 1
    SPANS: tl.constexpr = (WIDTH + COLUMNS - 1) // COLUMNS
    part, left = tl.program_id(1), tl.program_id(0) % SPANS * COLUMNS
    ids = tl.program_id(0) // SPANS * POINTS + tl.arange(0, POINTS)
    anchors = gather(centres, ids, ids < k, left, D, COLUMNS)
    anchors = tl.where((left + tl.arange(0, COLUMNS) == D)[None, :], -1.0, anchors)
    sums = tl.full((POINTS, ROWS, COLUMNS), 0, anchors.dtype)
    for first in range(part * PART, tl.minimum(part * PART + PART, n), ROWS):
        rows = first + tl.arange(0, ROWS)
        x = gather(X, rows, rows < n, left, D, COLUMNS).to(anchors.dtype)
        at, inside = table_cells(ids, k, rows, n)
        offsets = x[None, :, :] - anchors[:, None, :]
        pulled = tl.load(pulls + at, inside, 0)[:, :, None] * offsets
        sums += pulled * offsets if SQUARED else pulled
    at, inside = cells(part * k + ids, ids < k, left, WIDTH, COLUMNS)
    tl.store(parts + at, tl.sum(sums.to(tl.float64), 1), inside)


@triton.jit(do_not_specialize=["n", "k"])
def _products(
    X: tl.tensor,
    pulls: tl.tensor,
    centres: tl.tensor,
    parts: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    PART: tl.constexpr,
    D: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Fill the tiles on and above the diagonal."""
    SPANS: tl.constexpr = (D + COLUMNS - 1) // COLUMNS
    part, own = tl.program_id(1), (tl.program_id(0) // (SPANS * SPANS)).to(tl.int64)
    top, left = tl.program_id(0) // SPANS % SPANS * COLUMNS, tl.program_id(0) % SPANS * COLUMNS
    if top <= left:
        down, across = top + tl.arange(0, COLUMNS), left + tl.arange(0, COLUMNS)
        centre_down = tl.load(centres + own * D + down, down < D, 0)[None, :]
        centre_across = tl.load(centres + own * D + across, across < D, 0)[None, :]
        sums = tl.full((COLUMNS, COLUMNS), 0, tl.float64)
        for first in range(part * PART, tl.minimum(part * PART + PART, n), ROWS):
            rows = first + tl.arange(0, ROWS)
            pull = tl.load(pulls + own * n + rows, rows < n, 0)[:, None]
            a = gather(X, rows, rows < n, top, D, COLUMNS) - centre_down
            b = gather(X, rows, rows < n, left, D, COLUMNS) - centre_across
            sums = tl.dot(tl.trans(pull * a), b, sums, out_dtype=tl.float64)
        at, inside = cells((part * k + own) * D + down, down < D, left, D, COLUMNS)
        tl.store(parts + at, sums, inside)


def _part(values: int) -> int:
    """Enough rows that the partial sums take no more room than the table."""
    return power_of_two(values, _LEAST_PART)


def _summed_powers(X: Tensor, pulls: Tensor, centres: Tensor, *, squared: bool) -> Tensor:
    (n, d), k = X.shape, len(centres)
    width = d if squared else d + 1
    part, points, columns = _part(width), point_tile(k), power_of_two(width, 4, 16)
    parts = X.new_empty((blocks(n, part), k, width), dtype=torch.float64)
    grid = blocks(k, points) * blocks(width, columns), len(parts)
    tile = points, _THREADS // columns, columns
    launch(_powers, grid, X, pulls, centres, parts, n, k, squared, part, d, *tile)
    return parts.sum(dim=0)


def pulled_means(X: Tensor, pulls: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    """Each centre's total pull, and the rows' mean under it: the centre, where nothing pulls."""
    sums = _summed_powers(X, pulls, centres, squared=False)
    totals = sums[:, -1:]
    return totals[:, 0], centres + sums[:, :-1] / totals.masked_fill(totals == 0, 1)


def squared_offsets(X: Tensor, pulls: Tensor, centres: Tensor) -> Tensor:
    """The diagonals of `outer_products`."""
    return _summed_powers(X, pulls, centres, squared=True)


def outer_products(X: Tensor, pulls: Tensor, centres: Tensor) -> Tensor:
    """For each centre, the sum of the pulls times the offsets' outer products. All in float64."""
    (n, d), k = X.shape, len(centres)
    part, columns = _part(d * d), power_of_two(d, 16, 32)
    parts = X.new_zeros((blocks(n, part), k, d, d))
    grid = k * blocks(d, columns) ** 2, len(parts)
    shape = part, d, _PRODUCT_ROWS, columns
    launch(_products, grid, X, pulls, centres, parts, n, k, *shape, num_warps=columns // 16)
    sums = parts.sum(dim=0)
    return sums.triu() + sums.triu(1).mT
