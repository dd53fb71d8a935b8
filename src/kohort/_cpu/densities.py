"""The E step of a Gaussian mixture on one panel of rows, a row in each lane, in float64.

A panel's `table` holds two registers for each component: first the squared Mahalanobis distances,
then the responsibilities. Differences come first, so that the origin does not matter.
"""

from typing import Any

from kohort._cpu.compiler import inlined
from kohort._cpu.elementary import exp, log
from kohort._cpu.memory import lanes, load, peek, store
from kohort._cpu.simd import fma, maximum, minimum, where, zeros
from kohort._types import Floats

QUAD = 4
"""Components and rows of a factor come in multiples of this, padded with zeros."""
_FARTHEST = 1e300


@inlined
def products(left: Floats, at: int, steps: Any, right: Floats, start: int, span: Any) -> Any:
    """Four rows of a matrix product, two registers wide.

    `left` is read from `at`, by ``steps = (between the four rows, along the sum)``, and `right`
    from `start`, by ``span = (step along the sum, number of terms)``.
    """
    (across, along), (step, depth), width = steps, span, lanes(right, 2)
    a = b = c = d = zeros(right.dtype, width)
    for term in range(depth):
        values, here = load(right, start + term * step, width), at + term * along
        a = fma(values, peek(left, here), a)
        b = fma(values, peek(left, here + across), b)
        c = fma(values, peek(left, here + 2 * across), c)
        d = fma(values, peek(left, here + 3 * across), d)
    return a, b, c, d


@inlined
def measure_full(
    panel: Floats, means: Floats, factors: Floats, offsets: Floats, table: Floats
) -> None:
    """Distances under lower triangular `factors`. `offsets` is scratch, shaped like `panel`."""
    (k, height, d), width = factors.shape, lanes(panel, 2)
    for j in range(k):
        for column in range(d):
            at = column * width
            store(offsets, at, load(panel, at, width) - peek(means, j * d + column))
        squares = zeros(table.dtype, width)
        for top in range(0, height, QUAD):
            span = width, min(top + QUAD, d)
            a, b, c, e = products(factors, (j * height + top) * d, (d, 1), offsets, 0, span)
            squares += fma(a, a, b * b) + fma(c, c, e * e)
        store(table, j * width, squares)


@inlined
def _add_square(so_far: Any, x: Any, means: Floats, factors: Floats, at: int) -> Any:
    standardised = (x - peek(means, at)) * peek(factors, at)
    return fma(standardised, standardised, so_far)


@inlined
def measure_diagonal(panel: Floats, means: Floats, factors: Floats, table: Floats) -> None:
    """Distances under `factors` that are inverse standard deviations."""
    (room, d), width = means.shape, lanes(panel, 2)
    for j in range(0, room, QUAD):
        a = b = c = e = zeros(table.dtype, width)
        for column in range(d):
            x, at = load(panel, column * width, width), j * d + column
            a = _add_square(a, x, means, factors, at)
            b = _add_square(b, x, means, factors, at + d)
            c = _add_square(c, x, means, factors, at + 2 * d)
            e = _add_square(e, x, means, factors, at + 3 * d)
        for r, squares in enumerate((a, b, c, e)):
            store(table, (j + r) * width, squares)


@inlined
def normalise(table: Floats, peaks: Floats) -> Any:
    """Turn distances into responsibilities. Give each row's log density and likeliest component."""
    width = lanes(table, 2)
    labels = summed = zeros(table.dtype, width)
    best = summed - _FARTHEST
    for j in range(len(peaks)):
        score = fma(minimum(load(table, j * width, width), _FARTHEST), -0.5, peek(peaks, j))
        labels, best = where(score > best, j, labels), maximum(best, score)
        store(table, j * width, score)
    for j in range(len(peaks)):
        odds = exp(load(table, j * width, width) - best)
        store(table, j * width, odds)
        summed += odds
    scale = 1 / summed
    for j in range(len(peaks)):
        store(table, j * width, load(table, j * width, width) * scale)
    return best + log(summed), labels
