"""The pass of fuzzy c-means, on as many rows as one table of pulls can cover."""

from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from kohort._gpu.card import download_all, launch, upload
from kohort._gpu.moments import pulled_means
from kohort._gpu.pairwise import ROWS, cost_tile, point_tile, table_cells
from kohort._gpu.tiles import blocks, own_block
from kohort._passes import Fuzziness, FuzzySums
from kohort._types import Floats


@triton.jit
def _kernel_cost(t: tl.tensor) -> tl.tensor:
    """``1 - exp(-t)``, by its series where the subtraction would lose digits."""
    small = tl.minimum(t, 0.125)
    series = 1 - small / 11
    for order in tl.static_range(10, 1, -1):
        series = 1 - small * series / order
    return tl.where(t < 0.125, small * series, 1 - tl.exp(-t))


@triton.jit
def _shares(costs: tl.tensor, least: tl.tensor, power: tl.tensor, PLAIN: tl.constexpr) -> tl.tensor:
    """The least cost over each cost, and that ratio to the `power`. Both are 0 for inf."""
    is_least = costs == least[None, :]
    ratios = tl.where(is_least, 1.0, least[None, :] / tl.where(is_least, 1.0, costs))
    return ratios, ratios if PLAIN else tl.exp(power * tl.log(ratios))


@triton.jit(do_not_specialize=["n", "k"])
def _fuzzify(
    X: tl.tensor,
    weights: tl.tensor,
    centres: tl.tensor,
    constants: tl.tensor,
    table: tl.tensor,
    objectives: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    PLAIN: tl.constexpr,
    KERNEL: tl.constexpr,
    D: tl.constexpr,
    ROWS: tl.constexpr,
    POINTS: tl.constexpr,
) -> None:
    """Fill `table` with the pulls, or with the memberships if `objectives` is None."""
    dtype: tl.constexpr = table.dtype.element_ty
    rows, places = own_block(ROWS), tl.arange(0, POINTS)
    m, power, gamma = tl.load(constants), tl.load(constants + 1), tl.load(constants + 2)
    real, least = tl.minimum(rows, n - 1), tl.full((ROWS,), float("inf"), dtype)
    for first in range(0, k, POINTS):
        costs = cost_tile(X, real, None, centres, first + places, k, "euclidean", D)
        if KERNEL:
            costs = _kernel_cost(gamma * costs)
        at, inside = table_cells(first + places, k, rows, n)
        tl.store(table + at, costs, inside)
        least = tl.minimum(least, tl.min(costs, 0))
    tl.debug_barrier()  # a thread may read what another wrote

    total = tl.full((ROWS,), 0, dtype)
    for first in range(0, k, POINTS):
        at, inside = table_cells(first + places, k, rows, n)
        total += tl.sum(
            _shares(tl.load(table + at, inside, float("inf")), least, power, PLAIN)[1], 0
        )
    total = tl.maximum(total, 1.0)
    factor = 1 / total
    if objectives is not None:
        factor = factor * factor if PLAIN else tl.exp(-m * tl.log(total))
        if weights is not None:
            factor *= tl.load(weights + real).to(dtype)
        objective = tl.where(rows < n, least * total * factor, 0.0)
        tl.store(objectives + tl.program_id(0), tl.sum(objective.to(tl.float64), 0))

    for first in range(0, k, POINTS):
        at, inside = table_cells(first + places, k, rows, n)
        costs = tl.load(table + at, inside, float("inf"))
        ratios, shares = _shares(costs, least, power, PLAIN)
        if objectives is not None:  # a share to the power m is the share times its ratio
            shares *= ratios * (1 - tl.minimum(costs, 1.0)) if KERNEL else ratios
        tl.debug_barrier()  # every thread has read the costs
        tl.store(table + at, shares * factor[None, :], inside)


class FuzzyPass:
    """Centres on the card, ready for sweeps in `dtype`."""

    def __init__(
        self, centres: Floats, fuzziness: Fuzziness, dtype: np.dtype[Any], card: torch.device
    ) -> None:
        m, sigma = fuzziness
        self.variant = bool(m == 2), sigma is not None
        numbers = np.r_[centres.ravel(), m, 1 / (m - 1), float(sigma or 1) ** -2].astype(dtype)
        both = upload(numbers, card)
        self.centres, self.constants = both[:-3].view(centres.shape), both[-3:]

    def sums(self, X: Tensor, weights: Tensor | None, unit: float) -> FuzzySums:
        """The objective and the pulls of rows whose weights are `unit` times `weights`."""
        objectives = X.new_empty(blocks(len(X), ROWS), dtype=torch.float64)
        pulled = pulled_means(X, self._table(X, weights, objectives), self.centres)
        objective, totals, means = download_all(objectives.sum(), *pulled)
        return FuzzySums(float(objective) * unit, totals * unit, means)

    def memberships(self, X: Tensor) -> Tensor:
        """The rows-by-centres table."""
        return self._table(X, None, None).T

    def _table(self, X: Tensor, weights: Tensor | None, objectives: Tensor | None) -> Tensor:
        (n, d), k = X.shape, len(self.centres)
        table = self.centres.new_empty((k, n))
        arguments = X, weights, self.centres, self.constants, table, objectives, n, k
        launch(_fuzzify, (blocks(n, ROWS),), *arguments, *self.variant, d, ROWS, point_tile(k))
        return table
