"""The register tile under every distance kernel: six rows against one panel of points.

A panel holds as many points as two registers have lanes, column by column. The six rows are read
where they lie, one value at a time. Twelve accumulators stay in registers on every processor.
A tag's type chooses what is accumulated, so each variant is compiled and cached on its own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba.extending import overload

from kohort._cpu.compiler import inlined
from kohort._cpu.memory import aligned_zeros, lanes, load, peek
from kohort._cpu.simd import absolute, add_pair_products, fma, maximum, where
from kohort._cpu.vector import REGISTER_BYTES
from kohort._types import Array

ROWS = 6


class Squares(NamedTuple):
    """Tag: the sum of squared differences."""


class Magnitudes(NamedTuple):
    """Tag: the sum of absolute differences."""


class Widest(NamedTuple):
    """Tag: the greatest absolute difference."""


class Mismatches(NamedTuple):
    """Tag: the number of unequal values."""


class Products(NamedTuple):
    """Tag: the dot product."""


class PairProducts(NamedTuple):
    """Tag: the dot product of int16 values, packed two to an int32."""


_STEPS: dict[type, Callable[..., Any]] = {
    Squares: lambda tag, so_far, x, panel: fma(panel - x, panel - x, so_far),
    Magnitudes: lambda tag, so_far, x, panel: so_far + absolute(panel - x),
    Widest: lambda tag, so_far, x, panel: maximum(so_far, absolute(panel - x)),
    Mismatches: lambda tag, so_far, x, panel: where(panel != x, so_far + 1, so_far),
    Products: lambda tag, so_far, x, panel: fma(panel, x, so_far),
    PairProducts: lambda tag, so_far, x, panel: add_pair_products(so_far, panel, x),
}


def step(tag: Any, so_far: Any, x: Any, panel: Any) -> Any:
    """Accumulate one column. Only kernels can call this."""
    raise NotImplementedError


overload(step, strict=False, jit_options={"forceinline": True, "_nrt": False})(
    lambda tag, so_far, x, panel: _STEPS[tag.instance_class]
)


@inlined
def tile(tag: Any, start: Any, rows: Array, at: Any, panels: Array, panel: int) -> Any:
    """Six vectors: what each row accumulates against ``panels[panel]``, beginning at `start`.

    `start` holds a vector for each row, and `at` their flat offsets into `rows`.
    """
    depth, width = panels.shape[1], lanes(panels, 2)
    a, b, c, d, e, f = start
    for j in range(depth):
        column = load(panels, (panel * depth + j) * width, width)
        a = step(tag, a, peek(rows, at[0] + j), column)
        b = step(tag, b, peek(rows, at[1] + j), column)
        c = step(tag, c, peek(rows, at[2] + j), column)
        d = step(tag, d, peek(rows, at[3] + j), column)
        e = step(tag, e, peek(rows, at[4] + j), column)
        f = step(tag, f, peek(rows, at[5] + j), column)
    return a, b, c, d, e, f


@inlined
def six(start: Any) -> Any:
    """The same start for every row."""
    return start, start, start, start, start, start


@inlined
def consecutive(first: int, stride: int) -> Any:
    """The offsets of six consecutive rows."""
    at = first * stride
    return at, at + stride, at + 2 * stride, at + 3 * stride, at + 4 * stride, at + 5 * stride


def pack_panels(points: Array, dtype: Any) -> Array:
    """Lay points out as panels by columns by lanes. The last panel is padded with zeros."""
    (n, d), width = points.shape, 2 * REGISTER_BYTES // dtype.itemsize
    whole, rest = divmod(n, width)
    panels = aligned_zeros((whole + (rest > 0), d, width), dtype)
    panels[:whole] = points[: whole * width].reshape(whole, width, d).transpose(0, 2, 1)
    panels[whole:, :, :rest] = points[whole * width :].T
    return panels
