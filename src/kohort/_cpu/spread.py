"""How widely each cluster's rows lie about its centre."""

import numpy as np

from kohort._cpu.compiler import kernel
from kohort._cpu.memory import lanes, load, load_first, round_up, store
from kohort._cpu.simd import convert, fma, total, zeros
from kohort._cpu.vector import REGISTER_BYTES
from kohort._types import Floats, Integers


@kernel
def _add(
    X: Floats,
    labels: Integers,
    weights: Floats,
    centres: Floats,
    squares: Floats,
    distances: Floats,
) -> None:
    d, stride, width = X.shape[1], centres.shape[1], lanes(centres, 1)
    for row, label in enumerate(labels):
        length = zeros(np.float64, width)
        for j in range(0, d, width):
            at = label * stride + j
            x = convert(load_first(X, row * d + j, width, d - j), np.float64)
            gap = x - load(centres, at, width)
            length = fma(gap, gap, length)
            store(squares, at, fma(gap * gap, weights[row], load(squares, at, width)))
        distances[label] += weights[row] * np.sqrt(total(length))


def spread_sums(X: Floats, labels: Integers, weights: Floats, centres: Floats) -> Floats:
    """For each cluster, the weighted sum of squares in each column, and then that of distances."""
    k, d = centres.shape
    padded, squares = np.zeros((2, k, round_up(d, REGISTER_BYTES // 8)))
    padded[:, :d], distances = centres, np.zeros(k)
    _add(X, labels, weights, padded, squares, distances)
    return np.c_[squares[:, :d], distances]
