"""Blocks of rows turned so that each lane holds a row, for passes that weigh every centre."""

import math
from typing import Any

import numpy as np
from numba import types

from kohort._cpu.compiler import inlined
from kohort._cpu.memory import (
    aligned_zeros,
    intrinsic,
    lanes,
    load,
    load_first,
    peek,
    round_up,
    store,
)
from kohort._cpu.simd import convert, lane_numbers, where, zeros
from kohort._cpu.vector import shuffle
from kohort._types import Array, Floats

BLOCK = 256
_MOST_PARTS = 64
_FEWEST_PARTS = 4
_PARTIAL_VALUES = 1 << 19
_USUAL_ROWS = 2048
_GAP_BYTES = 8192


def rows_per_part(n: int, values: int) -> int:
    """Whole blocks that share one partial sum of `values` numbers. Threads play no part in it."""
    parts = max(_FEWEST_PARTS, min(_MOST_PARTS, _PARTIAL_VALUES // values, n // _USUAL_ROWS + 8))
    return round_up(-(-n // parts), BLOCK)


def private(threads: int, shape: tuple[int, ...], dtype: Any) -> Array:
    """Scratch for each thread, with `shape[0]` lengthened to leave a gap.

    Without it, the processor reads ahead into the next thread's share and takes its cache lines.
    """
    item = math.prod(shape[1:]) * np.dtype(dtype).itemsize
    spare = -(-_GAP_BYTES // item) if item and threads > 1 else 0
    return aligned_zeros((threads, shape[0] + spare, *shape[1:]), dtype)


@intrinsic
def _zip(_: Any, a: Any, b: Any) -> Any:
    """The lanes of two vectors in turns, as two vectors."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = [lane + side for lane in range(a.count) for side in (0, a.count)]
        halves = [
            shuffle(builder, args[0], args[1], half)
            for half in (order[: a.count], order[a.count :])
        ]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(a, 2)(a, b), emit


@inlined
def turn_four_rows(X: Floats, row: int, left: int, panel: Floats, lane: int) -> None:
    """Copy four columns of four rows into a panel."""
    d, width = X.shape[1], lanes(panel, 2)
    at, to = row * d + left, left * width + lane
    a, b = _zip(load(X, at, 4), load(X, at + 2 * d, 4))
    c, e = _zip(load(X, at + d, 4), load(X, at + 3 * d, 4))
    for column, values in enumerate(_zip(a, c) + _zip(b, e)):
        store(panel, to + column * width, convert(values, panel.dtype))


@inlined
def turn(X: Floats, first: int, count: int, panels: Floats) -> int:
    """Copy rows into panels by columns by lanes, and give the number of panels that they reach.

    Lanes past the last row keep what they held, so they need a weight of 0.
    """
    d, width = X.shape[1], lanes(panels, 2)
    for t in range(0, count, width):
        panel, row = panels[t // width], first + t
        if count - t < width:
            for lane in range(count - t):
                for column in range(d):
                    panel[column, lane] = peek(X, (row + lane) * d + column)
        elif d < 4:
            for column in range(d):
                for lane in range(width):
                    panel[column, lane] = peek(X, (row + lane) * d + column)
        else:
            for left in range(0, d, 4):
                for lane in range(0, width, 4):
                    turn_four_rows(X, row + lane, min(left, d - 4), panel, lane)
    return -(-count // width)


@inlined
def weigh(weights: Floats, unit: float, first: int, count: int, staged: Floats) -> None:
    """A block's weights in multiples of `unit`: 1 if `weights` is empty, 0 past the last row."""
    width = lanes(staged, 1)
    for t in range(0, BLOCK, width):
        own = zeros(weights.dtype, width) + 1
        if len(weights) and t < count:
            own = load_first(weights, first + t, width, count - t) / unit
        store(staged, t, convert(where(lane_numbers(own) < count - t, own, 0), staged.dtype))
