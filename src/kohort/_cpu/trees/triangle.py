"""The distances between clusters as a lower triangle: row i holds those to clusters 0 to i - 1."""

from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.compiler import kernel
from kohort._cpu.memory import LANES, aligned_zeros, lanes, peek, store
from kohort._cpu.pairwise import TAGS
from kohort._cpu.simd import sqrt, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import ROWS, consecutive, pack_panels, six, tile
from kohort._types import Floats, Integers

_BLOCK = 4 * ROWS


class Triangle(NamedTuple):
    """Row i begins at ``values[starts[i]]``, and has room to the end of the panel that holds i."""

    values: Floats
    starts: Integers


def triangle_bytes(n: int) -> int:
    """The memory that n clusters take."""
    return 4 * n * (n + 2 * LANES)


def whole_tiles(points: Floats) -> Floats:
    """The points, padded so that a tile may begin at any of them."""
    return np.concatenate([points, np.zeros((ROWS, points.shape[1]))])


def empty_triangle(n: int) -> Triangle:
    """Zeros, for n clusters."""
    room = (np.arange(n) // LANES + 1) * LANES
    ends = room.cumsum()
    return Triangle(aligned_zeros((int(ends[-1]),), np.float64), ends - room)


@kernel
def _measure(
    tickets: Integers, _: int, tag: Any, rows: Floats, panels: Floats, root: bool, out: Triangle
) -> None:
    n, d, width = len(out.starts), rows.shape[1], lanes(panels, 2)
    nothing = six(zeros(np.float64, width))
    for first in claimed(tickets, n, _BLOCK):
        last = min(first + _BLOCK, n)
        for panel in range((last - 1) // width + 1):
            for top in range(first, last, ROWS):
                sums = tile(tag, nothing, rows, consecutive(top, d), panels, panel)
                for r in range(ROWS):
                    if panel * width <= top + r < n:
                        at = peek(out.starts, top + r) + panel * width
                        store(out.values, at, sqrt(sums[r]) if root else sums[r])


def measured_triangle(points: Floats, metric: str, root: bool, threads: int) -> Triangle:
    """What the metric's tile adds up for each pair of points or, with `root`, its square root."""
    (n, d), out = points.shape, empty_triangle(len(points))
    rows, panels = whole_tiles(points), pack_panels(points, points.dtype)
    work = n * n * (d / LANES + 2) / 2
    share(_measure, TAGS[metric], rows, panels, root, out, threads=threads, work=work)
    return out


@kernel
def _copy(
    tickets: Integers, _: int, source: Floats, firsts: Integers, step: int, out: Triangle
) -> None:
    for first in claimed(tickets, len(firsts), _BLOCK):
        for i in range(first, min(first + _BLOCK, len(firsts))):
            row = out.values[out.starts[i] :]
            for j in range(i):
                row[j] = peek(source, firsts[i] + step * j)


def copied_triangle(distances: Floats, n: int, threads: int) -> tuple[Triangle, Integers]:
    """Square or condensed distances, and the row that each cluster of the triangle is.

    Condensed distances are an upper triangle, so they are read backwards.
    """
    out, order = empty_triangle(n), np.arange(n)
    firsts, step = order * n, 1
    if distances.ndim == 1:
        firsts, step, order = len(distances) - 1 - order * (order - 1) // 2, -1, order[::-1]
    share(_copy, distances.reshape(-1), firsts, step, out, threads=threads, work=n * n)
    return out, order


@kernel
def weigh_for_ward(triangle: Triangle, sizes: Floats) -> None:
    """Turn squared distances between centres into Ward's costs."""
    for i in range(len(sizes)):
        row = triangle.values[triangle.starts[i] :]
        for j in range(i):
            row[j] *= 2 * sizes[i] * sizes[j] / (sizes[i] + sizes[j])
