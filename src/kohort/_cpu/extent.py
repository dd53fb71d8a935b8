"""One pass over an array that finds NaN, infinity and values too large to square."""

import numpy as np

from kohort._cpu.compiler import kernel
from kohort._cpu.memory import lanes, load_first
from kohort._cpu.simd import largest, maximum, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._types import Floats, Integers

_PART = 1 << 15


@kernel
def _greatest_bits(
    tickets: Integers, worker: int, bits: Integers, mask: int, out: Integers
) -> None:
    width = lanes(bits, 1)
    greatest = zeros(bits.dtype, width)
    for first in claimed(tickets, len(bits), _PART):
        for at in range(first, min(first + _PART, len(bits)), width):
            greatest = maximum(greatest, load_first(bits, at, width, len(bits) - at) & mask)
    out[worker] = largest(greatest)


def greatest_magnitude(values: Floats, threads: int) -> float:
    """``abs(values).max()`` of a C-ordered array; NaN if it holds one."""
    # Without the sign, floats order as their bits do, and NaN comes last.
    bits = values.reshape(-1).view(f"i{values.itemsize}")
    out = np.zeros(threads, bits.dtype)
    unsigned = (1 << (8 * values.itemsize - 1)) - 1
    share(_greatest_bits, bits, unsigned, out, threads=threads, work=values.nbytes / 16)
    return float(out.max().view(values.dtype))
