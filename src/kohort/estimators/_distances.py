"""Checks of the distances that users give with ``metric="precomputed"``."""

import math

import numpy as np

from kohort._types import Floats, MatrixLike
from kohort.estimators._input import memory_rows

_BLOCK = 256
_ROUNDING = 1e-5  # of the greatest value: what single precision and expanded squares leave


def _refuse_negative(D: Floats, name: str, rounding: float) -> None:
    if D.min() < -rounding:
        at = tuple(map(int, np.unravel_index(D.argmin(), D.shape)))
        raise ValueError(
            f"Negative values in data passed as distances: {name}{list(at)} is negative "
            f"({D[at]:.6g}). Turn similarities into distances first."
        )


def _non_negative(D: MatrixLike, name: str, shape: tuple[int, ...] = ()) -> tuple[Floats, float]:
    """The values as C-ordered floats, and how much of a value may be rounding."""
    rows = memory_rows(D, name=name)
    values, rounding = np.asarray(rows.X), _ROUNDING * rows.magnitude
    if values.min() < 0:
        _refuse_negative(values.reshape(shape or values.shape), name, rounding)
        values = np.maximum(values, 0)
    return values, rounding


def require_symmetric(M: Floats, name: str = "X", what: str = "distances") -> None:
    """Refuse a matrix of `what` between rows that is not square or, beyond rounding, symmetric."""
    if M.shape[0] != M.shape[1]:
        raise ValueError(
            f"{name} has shape {M.shape}, which is not square: precomputed {what} need a row and "
            "a column for each sample."
        )
    rounding = _ROUNDING * max(M.max(), -M.min())
    for top in range(0, len(M), _BLOCK):
        for left in range(0, top + 1, _BLOCK):
            rows, columns = slice(top, top + _BLOCK), slice(left, left + _BLOCK)
            gaps = np.abs(M[rows, columns] - M[columns, rows].T)
            if gaps.max() > rounding:
                i, j = np.add(np.unravel_index(gaps.argmax(), gaps.shape), (top, left))
                raise ValueError(
                    f"The precomputed {what} are not symmetric: {name}[{i}, {j}] is {M[i, j]:.6g} "
                    f"but {name}[{j}, {i}] is {M[j, i]:.6g}. Average {name} with its transpose."
                )


def distances_to(D: MatrixLike, name: str = "X") -> Floats:
    """A table of distances from new rows to known ones. May be `D` itself: never write to it."""
    return _non_negative(D, name)[0]


def square_distances(D: MatrixLike, name: str = "X") -> Floats:
    """A C-ordered float matrix, symmetric with a diagonal of 0 up to rounding.

    May be `D` itself: never write to it.
    """
    values, rounding = _non_negative(D, name)
    require_symmetric(values, name)
    if values.diagonal().max() > rounding:
        i = values.diagonal().argmax()
        raise ValueError(
            f"The diagonal of precomputed distances must be 0, but {name}[{i}, {i}] is "
            f"{values[i, i]:.6g}. Turn similarities into distances first."
        )
    return values


def condensed_distances(D: MatrixLike, name: str = "X") -> tuple[Floats, int]:
    """The upper triangle as ``scipy.spatial.distance.pdist`` lists it, and the number of rows.

    May be `D` itself: never write to it.
    """
    D = np.asanyarray(D)
    n = (1 + math.isqrt(1 + 8 * D.size)) // 2
    if D.ndim != 1 or n * (n - 1) // 2 != D.size:
        raise ValueError(
            f"{name} has shape {D.shape}, but condensed distances between n rows are a vector of "
            "n(n - 1)/2 values. For one column of observations, pass X.reshape(-1, 1)."
        )
    return (_non_negative(D[:, None], name, D.shape)[0].ravel() if D.size else np.empty(0)), n
