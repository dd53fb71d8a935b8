"""Between two of Lloyd's passes: how much the centres have changed, and where they go next."""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.memory import load_first, store_first
from kohort._cpu.simd import fma, total, zeros
from kohort._types import Floats

_WIDTH = 8
_OVERSHOOT = 1.85


class Pace(NamedTuple):
    """What a descent remembers."""

    moves: Floats
    """The last pass's, if means that keep creeping are to overshoot; otherwise empty."""
    variance: Floats
    """One number, negative before the first pass."""
    is_euclidean: bool


def starting_pace(centres: Floats, *, hasten: bool, is_euclidean: bool) -> Pace:
    """For a descent from these centres."""
    return Pace(np.zeros(centres.size * hasten), np.array([-1.0]), is_euclidean)


@kernel
def mean_variance(weights: Floats, means: Floats, cost: float, centres: Floats) -> float:
    """The columns' mean variance: between the clusters and, by the `cost` at `centres`, within."""
    (k, d), weight = means.shape, 0.0
    for c in range(k):
        weight += weights[c]
    between = astray = zeros(np.float64, _WIDTH)
    for j in range(0, d, _WIDTH):
        middle = zeros(np.float64, _WIDTH)
        for c in range(k):
            middle = fma(load_first(means, c * d + j, _WIDTH, d - j), weights[c] / weight, middle)
        for c in range(k):
            mean = load_first(means, c * d + j, _WIDTH, d - j)
            gap = mean - load_first(centres, c * d + j, _WIDTH, d - j)
            between = fma((mean - middle) * (mean - middle), weights[c] / weight, between)
            astray = fma(gap * gap, weights[c] / weight, astray)
    return float(total(between) + max(cost / weight - total(astray), 0.0)) / d


@inlined
def _moves(centres: Floats, updated: Floats, last: Floats) -> tuple[float, float]:
    """The squared length of the move, and its product with the `last`, which it replaces."""
    squares = products = zeros(np.float64, _WIDTH)
    for at in range(0, centres.size, _WIDTH):
        left = centres.size - at
        move = load_first(updated, at, _WIDTH, left) - load_first(centres, at, _WIDTH, left)
        squares = fma(move, move, squares)
        if len(last):
            products = fma(move, load_first(last, at, _WIDTH, left), products)
            store_first(last, at, move, left)
    return total(squares), total(products)


@kernel
def stride(
    pace: Pace,
    centres: Floats,
    used: Floats,
    updated: Floats,
    sums: tuple[Floats, Floats, Floats],
    following: Floats,
) -> tuple[float, float, bool]:
    """The cost, the change, and whether the means overshoot: if so, to `following`.

    `sums` holds the clusters' weights, costs and means at `used`: the `centres`, refilled.
    The change is scikit-learn's: the centres' squared movement over the columns' mean variance. A
    step of less than twice the way to the mean still lowers the cost, and halves the passes.
    """
    (weights, costs, means), cost, weight = sums, 0.0, 0.0
    for c in range(len(centres)):
        cost, weight = cost + costs[c], weight + weights[c]
    movement, agreement = _moves(centres, updated, pace.moves)
    if pace.variance[0] < 0:
        pace.variance[0] = mean_variance(weights, means, cost * pace.is_euclidean, used)
        movement = movement or np.inf  # only a second pass can confirm the labels
    # One far group can make up nearly all the variance, and would stop the others too soon.
    ceiling = 10 * len(centres) * cost / weight if pace.is_euclidean else np.inf
    change = movement / min(pace.variance[0], ceiling) if movement else 0.0
    if agreement <= 0:  # creeping means go on the same way; settled ones step back
        return cost, change, False
    for at in range(0, centres.size, _WIDTH):
        left = centres.size - at
        centre = load_first(centres, at, _WIDTH, left)
        move = load_first(updated, at, _WIDTH, left) - centre
        store_first(following, at, fma(move, _OVERSHOOT, centre), left)
    return cost, change * _OVERSHOOT**2, True
