"""The leading axes that maps start from."""

from collections.abc import Callable

import numpy as np

from kohort._types import Floats

_EXACT_SIZE = 128
_SPARE = 10
_ROUNDS = 6
_ROUNDING = 1e-13


def leading_axes(times: Callable[[Floats], Floats], size: int, count: int) -> Floats:
    """Eigenvectors of the greatest eigenvalues, as `count` rows, each times its value's root.

    `times` multiplies by a symmetric matrix. A large one is solved by subspace iteration, which is
    close enough for a start. Rows beyond the positive eigenvalues are 0.
    """
    if size <= max(_EXACT_SIZE, count + _SPARE):
        basis = np.eye(size)
    else:
        basis = np.random.default_rng(0).standard_normal((size, count + _SPARE))
        for _ in range(_ROUNDS):
            basis = np.linalg.qr(times(basis)).Q
    values, vectors = np.linalg.eigh(basis.T @ times(basis))
    values, vectors = values[::-1][:count], (basis @ vectors[:, ::-1][:, :count]).T
    lengths = np.sqrt(np.where(values > _ROUNDING * abs(values[0]), values, 0))
    signs = np.sign(vectors[np.arange(len(vectors)), np.abs(vectors).round(9).argmax(axis=1)])
    return np.r_[vectors * (signs * lengths)[:, None], np.zeros((count - len(values), size))]
