"""The pass of a Gaussian mixture, in float64, on as many rows as one table can cover."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from kohort._gpu.card import download_all, launch, upload
from kohort._gpu.moments import outer_products, pulled_means, squared_offsets
from kohort._gpu.pairwise import ROWS, cost_table, point_tile, table_cells
from kohort._gpu.tiles import blocks, gather, own_block, power_of_two
from kohort._passes import Gaussians, GaussianSums, Posterior

_WHITENED_ROWS = 64
_FARTHEST = tl.constexpr(2.0**1000)  # so that a row has a likeliest component, however far it is


@triton.jit(do_not_specialize=["n", "k"])
def _whiten(
    X: tl.tensor,
    means: tl.tensor,
    factors: tl.tensor,
    table: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    D: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """The squared lengths of ``(x - mean) @ factor``, skipping the factors' lower triangles."""
    rows, own = (
        tl.program_id(0) // k * ROWS + tl.arange(0, ROWS),
        (tl.program_id(0) % k).to(tl.int64),
    )
    squares = tl.full((ROWS, COLUMNS), 0, tl.float64)
    for left in range(0, D, COLUMNS):
        whitened = tl.full((ROWS, COLUMNS), 0, tl.float64)
        for top in range(0, left + COLUMNS, COLUMNS):
            down = top + tl.arange(0, COLUMNS)
            mean = tl.load(means + own * D + down, down < D, 0)
            offsets = gather(X, rows, rows < n, top, D, COLUMNS) - mean[None, :]
            factor = gather(factors, own * D + down, down < D, left, D, COLUMNS)
            whitened = tl.dot(offsets, factor, whitened, out_dtype=tl.float64)
        squares += whitened * whitened
    tl.store(table + own * n + rows, tl.sum(squares, 1), rows < n)


@triton.jit
def _log_joints(
    table: tl.tensor, peaks: tl.tensor, ids: tl.tensor, k: tl.tensor, rows: tl.tensor, n: tl.tensor
) -> tl.tensor:
    at, inside = table_cells(ids, k, rows, n)
    squares = tl.minimum(tl.load(table + at, inside, 0), _FARTHEST)
    return tl.load(peaks + ids, ids < k, float("-inf"))[:, None] - squares / 2


@triton.jit(do_not_specialize=["n", "k"])
def _normalise(
    table: tl.tensor,
    peaks: tl.tensor,
    weights: tl.tensor,
    labels: tl.tensor,
    log_densities: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    ROWS: tl.constexpr,
    POINTS: tl.constexpr,
) -> None:
    """Turn squared lengths into responsibilities. Weights multiply them and the log densities."""
    rows, places = own_block(ROWS), tl.arange(0, POINTS)
    greatest = tl.full((ROWS,), float("-inf"), tl.float64)
    total, label = tl.full((ROWS,), 0, tl.float64), tl.full((ROWS,), 0, tl.int32)
    for first in range(0, k, POINTS):
        joints = _log_joints(table, peaks, first + places, k, rows, n)
        top, place = tl.max(joints, 0, return_indices=True)
        label = tl.where(top > greatest, first + place, label)
        top = tl.maximum(top, greatest)
        total = total * tl.exp(greatest - top) + tl.sum(tl.exp(joints - top[None, :]), 0)
        greatest = top
    weight = 1.0 if weights is None else tl.load(weights + rows, rows < n, 0)
    tl.store(labels + rows, label, rows < n)
    tl.store(log_densities + rows, weight * (greatest + tl.log(total)), rows < n)
    for first in range(0, k, POINTS):
        shares = tl.exp(_log_joints(table, peaks, first + places, k, rows, n) - greatest[None, :])
        at, inside = table_cells(first + places, k, rows, n)
        tl.debug_barrier()  # every thread has read the squares
        tl.store(table + at, shares * (weight / total)[None, :], inside)


class MixturePass:
    """Components on the card, ready for sweeps."""

    def __init__(self, gaussians: Gaussians, card: torch.device) -> None:
        fields = gaussians.peaks, gaussians.means, gaussians.factors
        self.peaks, self.means, self.factors = (upload(field, card) for field in fields)
        self.full = self.factors.ndim == 3

    def sums(self, X: Tensor, weights: Tensor | None, unit: float) -> GaussianSums:
        """What rows add up to whose weights are `unit` times `weights`."""
        X = self._widened(X)
        _, log_densities, pulls = self._expect(X, weights)
        totals, means = pulled_means(X, pulls, self.means)
        scatters = (outer_products if self.full else squared_offsets)(X, pulls, means)
        found = download_all(log_densities.sum(), totals, means, scatters)
        return GaussianSums(float(found[0]) * unit, found[1] * unit, found[2], found[3] * unit)

    def by_row(self, X: Tensor, wanted: Posterior) -> Tensor:
        """One thing for each row."""
        labels, log_densities, table = self._expect(self._widened(X), None)
        return {"labels": labels, "log_densities": log_densities}.get(wanted, table.T)

    def _widened(self, X: Tensor) -> Tensor:
        """The tensor cores' float64 product takes operands that are float64 in memory too."""
        return X.double() if self.full else X

    def _expect(self, X: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        (n, d), k = X.shape, len(self.means)
        if self.full:
            table, grid = X.new_empty((k, n)), (blocks(n, _WHITENED_ROWS) * k,)
            shape = d, _WHITENED_ROWS, power_of_two(d, 16, 32)
            launch(_whiten, grid, X, self.means, self.factors, table, n, k, *shape, num_stages=2)
        else:
            table = cost_table(X, self.means, "whitened", self.factors)
        by_row = X.new_empty(n, dtype=torch.int32), table.new_empty(n)
        arguments = table, self.peaks, weights, *by_row, n, k
        launch(_normalise, (blocks(n, ROWS),), *arguments, ROWS, point_tile(k))
        return *by_row, table
