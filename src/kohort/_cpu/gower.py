"""Gower's distance (1971) between coded rows.

Numbers are scaled to a range of 1, and categories are whole numbers, so that every column adds
``min(|a - b|, 1)``. The distance is the mean over the columns that both rows have.
"""

from dataclasses import dataclass

import numpy as np

from kohort._cpu.compiler import kernel
from kohort._cpu.memory import lanes, load, store_first
from kohort._cpu.simd import absolute, maximum, minimum, where, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import pack_panels
from kohort._metrics import TableMetric
from kohort._types import Floats, Integers

GAP = -2.0
"""The code of a missing value. Every other code is at least -1."""
_BLOCK = 32


@kernel
def _fill(tickets: Integers, worker: int, X: Floats, panels: Floats, out: Floats) -> None:
    (n, k), d, width = out.shape, X.shape[1], lanes(panels, 2)
    for first in claimed(tickets, n, _BLOCK):
        for panel in range(len(panels)):
            for row in range(first, min(first + _BLOCK, n)):
                summed = shared = zeros(out.dtype, width)
                for j in range(d):
                    if X[row, j] != GAP:
                        column = load(panels, (panel * d + j) * width, width)
                        difference = minimum(absolute(column - X[row, j]), 1)
                        summed = where(column != GAP, summed + difference, summed)
                        shared = where(column != GAP, shared + 1, shared)
                distances = where(shared > 0, summed / maximum(shared, 1), 1)
                store_first(out, row * k + panel * width, distances, k - panel * width)


@dataclass(frozen=True)
class Gower(TableMetric):
    """Rows with no column in common are 1 apart."""

    threads: int

    def table(self, X: Floats, points: Floats) -> Floats:
        out = np.empty((len(X), len(points)))
        panels = pack_panels(points, out.dtype)
        share(_fill, X, panels, out, threads=self.threads, work=len(X) * panels.size / 2)
        return out
