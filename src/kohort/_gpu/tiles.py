"""The steps that several kernels share, and the sizes of their tiles."""

import triton
import triton.language as tl

PROGRAMS = 4096
"""The most programs that share a list whose length only the card knows."""


def power_of_two(size: int, least: int = 1, most: int = 1 << 30) -> int:
    """The side of a tile that covers `size`, within limits."""
    return min(max(1 << max(size - 1, 0).bit_length(), least), most)


def blocks(size: int, step: int) -> int:
    """How many steps cover `size`."""
    return -(-size // step)


def row_tile(d: int, values: int = 1024) -> dict[str, int]:
    """The shape of a tile of about `values` numbers that sweeps along rows of `d` columns."""
    columns = power_of_two(d, most=128)
    return {"D": d, "ROWS": values // columns, "COLUMNS": columns}


@triton.jit
def own_block(SIZE: tl.constexpr) -> tl.tensor:
    """The indices that this program owns."""
    return tl.program_id(0) * SIZE + tl.arange(0, SIZE)


@triton.jit
def cells(
    rows: tl.tensor, present: tl.tensor, first: tl.tensor, D: tl.constexpr, COLUMNS: tl.constexpr
) -> tl.tensor:
    """The offsets of a tile in a table of `D` columns, and which of them exist."""
    columns = first + tl.arange(0, COLUMNS)
    offsets = rows.to(tl.int64)[:, None] * D + columns[None, :]
    return offsets, present[:, None] & (columns < D)[None, :]


@triton.jit
def gather(
    table: tl.tensor,
    rows: tl.tensor,
    present: tl.tensor,
    first: tl.tensor,
    D: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """A tile of a table, with 0 outside it."""
    offsets, inside = cells(rows, present, first, D, COLUMNS)
    return tl.load(table + offsets, inside, 0)


@triton.jit
def squared_distances(
    X: tl.tensor,
    rows: tl.tensor,
    centres: tl.tensor,
    labels: tl.tensor,
    present: tl.tensor,
    D: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """From each of ``X[rows]`` to its ``centres[labels]``, by direct differences in float64."""
    sums = tl.full((rows.shape[0], COLUMNS), 0, tl.float64)
    for first in range(0, D, COLUMNS):
        x = gather(X, rows, present, first, D, COLUMNS).to(tl.float64)
        differences = x - gather(centres, labels, present, first, D, COLUMNS)
        sums = tl.fma(differences, differences, sums)
    return tl.sum(sums, 1)


@triton.jit
def enlist(length: tl.tensor, chosen: tl.tensor) -> tl.tensor:
    """Places at the end of a list for the chosen. Their order varies, so nothing may rest on it."""
    flags = chosen.to(tl.int32)
    return tl.atomic_add(length, tl.sum(flags, 0), sem="relaxed") + tl.cumsum(flags, 0) - flags


@triton.jit
def clip(values: tl.tensor, LIMIT: tl.constexpr) -> tl.tensor:
    """Keep values between ``-LIMIT`` and `LIMIT`."""
    return tl.minimum(tl.maximum(values, -LIMIT), LIMIT)
