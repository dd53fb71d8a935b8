"""Coordinates in the part of feature space that some landmarks span (Williams & Seeger 2001)."""

import numpy as np

from kohort._algorithms.kernels import Kernel, Means, kernel_table
from kohort._cpu.gram import Expansion
from kohort._types import Floats

_VALUES_AT_ONCE = 1 << 21


class Landmarks:
    """The span is affine, about the landmarks' mean, so that shifted kernels do as well."""

    def __init__(self, kernel: Kernel, points: Floats) -> None:
        self.kernel, self.points = kernel, points
        self._gram = kernel_table(kernel, points, points)
        self._mean = self._gram.mean(axis=1, keepdims=True)
        values, vectors = np.linalg.eigh(self._gram - self._mean - self._mean.T + self._mean.mean())
        # Dividing by an eigenvalue that is only rounding would blow it up.
        kept = values > max(values[-1], 0) * np.finfo(points.dtype).eps ** 0.75
        axes = vectors[:, kept] / np.sqrt(values[kept]) if kept.any() else 0 * self._mean
        self._axes = axes - axes.mean(axis=0)

    def coordinates(self, X: Floats) -> Floats:
        """Where rows project to."""
        out = np.empty((len(X), self._axes.shape[1]))
        step = max(256, _VALUES_AT_ONCE // len(self.points))
        for span in (slice(first, first + step) for first in range(0, len(X), step)):
            table = kernel_table(self.kernel, self.points, X[span]) - self._mean
            np.matmul(table.T, self._axes, out=out[span])
        return out

    def means(self, centres: Floats) -> Means:
        """Centres with these coordinates, as sums over the landmarks."""
        coefficients = self._axes @ centres.T + 1 / len(self.points)
        targets = np.tile(np.arange(len(centres)), (len(self.points), 1))
        norms = np.einsum("ij,ij->j", coefficients, self._gram @ coefficients)
        return Means(Expansion(self.points, targets, coefficients), norms)
