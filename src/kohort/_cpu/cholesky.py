"""Inverse Cholesky factors. LAPACK's threads would spin on through the pass that follows."""

import math

import numpy as np

from kohort._cpu.compiler import kernel
from kohort._types import Floats, Index


@kernel
def _eliminate(rows: Floats, d: Index) -> bool:
    """Turn ``[S, I]`` into ``[L.T, inverse(L)]`` by row operations, where ``S = L @ L.T``."""
    one = np.uint64(1)
    for i in range(d):
        row = rows[i]
        for p in range(i):
            pivot, multiple = rows[p], rows[p, i]
            for column in range(i, d + p + one):
                row[column] -= multiple * pivot[column]
        if not row[i] > 0:
            return False
        scale = 1 / math.sqrt(row[i])
        for column in range(i, d + i + one):
            row[column] *= scale
    return True


def inverse_factor(covariance: Floats) -> Floats | None:
    """Upper triangular ``U`` with ``U @ U.T`` the inverse; None unless positive definite."""
    d = len(covariance)
    rows = np.eye(d, 2 * d, d)
    rows[:, :d] = covariance
    return rows[:, d:].T if _eliminate(rows, np.uint64(d)) else None
