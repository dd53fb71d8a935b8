"""The step of greedy k-means++ that weighs the candidates for the next centre."""

from typing import Any

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.memory import load_first, peek, store_first
from kohort._cpu.simd import convert, fma, minimum, total, zeros
from kohort._types import Floats, Integers

_WIDTH = 8


@inlined
def _lowered(table: Floats, trial: int, costs: Floats, at: int) -> Any:
    left = len(costs) - at
    offered = convert(load_first(table, trial * len(costs) + at, _WIDTH, left), np.float64)
    return minimum(offered, load_first(costs, at, _WIDTH, left))


@kernel
def adopt_best(
    table: Floats, weights: Floats, order: Integers, costs: Floats, running: Floats
) -> int:
    """Lower `costs` by the line of `table` that lowers their sum most, and say which it is.

    `running` becomes their weighted running sum in `order`. If all are 0, weights alone count.
    """
    n, best, least = len(costs), 0, np.inf
    for trial in range(len(table)):
        sums = zeros(np.float64, _WIDTH)
        for at in range(0, n, _WIDTH):
            weight = load_first(weights, at, _WIDTH, n - at)
            sums = fma(_lowered(table, trial, costs, at), weight, sums)
        if total(sums) < least * (1 - 1e-12):  # rounding must not break ties
            best, least = trial, total(sums)
    for at in range(0, n, _WIDTH):
        store_first(costs, at, _lowered(table, best, costs, at), n - at)
    so_far = 0.0
    for at in range(n):
        row = peek(order, at)
        running[at] = so_far = so_far + peek(weights, row) * (peek(costs, row) if least else 1.0)
    return best
