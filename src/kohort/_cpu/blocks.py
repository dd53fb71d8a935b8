"""Blocks of rows turned so that each lane holds a row, for passes that weigh every centre."""

from kohort._cpu.compiler import inlined
from kohort._cpu.memory import lanes, peek, round_up
from kohort._types import Floats

BLOCK = 256
_MOST_PARTS = 64
_FEWEST_PARTS = 4
_PARTIAL_VALUES = 1 << 19


def rows_per_part(n: int, values: int) -> int:
    """Whole blocks that share one partial sum of `values` numbers. Threads play no part in it."""
    parts = min(_MOST_PARTS, max(_FEWEST_PARTS, _PARTIAL_VALUES // values))
    return round_up(-(-n // parts), BLOCK)


@inlined
def turn(X: Floats, first: int, count: int, panels: Floats) -> int:
    """Copy rows into panels by columns by lanes, and give the number of panels that they reach.

    Lanes past the last row keep what they held, so they need a weight of 0.
    """
    d, width = X.shape[1], lanes(panels, 2)
    for t in range(0, count, width):
        panel = panels[t // width]
        for lane in range(min(width, count - t)):
            for column in range(d):
                panel[column, lane] = peek(X, (first + t + lane) * d + column)
    return -(-count // width)


@inlined
def weigh(weights: Floats, unit: float, first: int, count: int, staged: Floats) -> None:
    """A block's weights in multiples of `unit`: 1 if `weights` is empty, 0 past the last row."""
    for t in range(count):
        staged[t] = peek(weights, first + t) / unit if len(weights) else 1
    for t in range(count, BLOCK):
        staged[t] = 0
