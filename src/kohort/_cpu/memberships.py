"""The step of fuzzy c-means from dissimilarities to memberships, with a row in each lane."""

from typing import Any

from kohort._cpu.compiler import inlined
from kohort._cpu.elementary import exp, expm1, log
from kohort._cpu.memory import lanes, load, store
from kohort._cpu.simd import minimum, where, zeros
from kohort._types import Floats

_MOST_FACTORS = 20


@inlined
def kernel_cost(squares: Any, gamma: float) -> Any:
    """``1 - K`` for the Gaussian kernel ``K = exp(-gamma * squares)``."""
    return 0 - expm1(squares * -gamma)


@inlined
def _whole_power(x: Any, exponent: int) -> Any:
    power, exponent = x, exponent - 1
    while exponent:
        if exponent & 1:
            power *= x
        x, exponent = x * x, exponent >> 1
    return power


@inlined
def fuzzify(
    costs: Floats, shares: Floats, powers: Floats, at: int, stride: int, k: int, m: float
) -> Any:
    """Write the memberships ``u`` to `shares` and ``u ** m`` to `powers`; give the rows' objective.

    In all three arrays, centre ``j`` has two registers of rows at ``at + j * stride``. `shares` may
    be `costs`. A row that costs 0 at some centres is shared equally among those.
    """
    width, stop = lanes(costs, 2), at + k * stride
    least, summed = load(costs, at, width), zeros(costs.dtype, width)
    for here in range(at + stride, stop, stride):
        least = minimum(least, load(costs, here, width))
    exponent = 1 / (m - 1)
    whole = int(min(exponent + 0.5, _MOST_FACTORS))
    is_whole = whole > 0 and abs(exponent - whole) < 1e-13  # as for m = 1.5, 1.25, 1.2, 1.1
    for here in range(at, stop, stride):
        cost = load(costs, here, width)
        ratio = where(cost > least, least / cost, 1)  # at most 1, so no power overflows
        if m == 2:
            share = ratio
        elif is_whole:
            share = _whole_power(ratio, whole)
        else:
            share = where(ratio > 0, exp(log(ratio) * exponent), 0)
        store(shares, here, share)
        store(powers, here, share * ratio)  # the m-th power of the share
        summed += share
    scale = 1 / summed
    power = scale * scale if m == 2 else exp(log(summed) * -m)
    for here in range(at, stop, stride):
        store(shares, here, load(shares, here, width) * scale)
        store(powers, here, load(powers, here, width) * power)
    return least * summed * power
