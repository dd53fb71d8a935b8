"""Costs between rows and points under any named metric, from direct differences.

A tile has a point in each row and a data row in each column, so that a thread keeps one data row
and finds its cheapest point without talking to the others.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from kohort._gpu.card import launch
from kohort._gpu.tiles import blocks, own_block, power_of_two, row_tile, squared_distances

ROWS = 128


def point_tile(k: int) -> int:
    """How many points a thread compares its row with at once."""
    return power_of_two(k, 8, 16)


@triton.jit
def table_cells(ids: tl.tensor, k: tl.tensor, rows: tl.tensor, n: tl.tensor) -> tl.tensor:
    """The offsets of a tile in a points-by-rows table, and which of them exist."""
    return ids.to(tl.int64)[:, None] * n + rows[None, :], (ids < k)[:, None] & (rows < n)[None, :]


@triton.jit
def cost_tile(
    X: tl.tensor,
    rows: tl.tensor,
    factors: tl.tensor,
    points: tl.tensor,
    ids: tl.tensor,
    k: tl.tensor,
    METRIC: tl.constexpr,
    D: tl.constexpr,
) -> tl.tensor:
    """The costs from ``points[ids]`` to ``X[rows]``, in the points' type; inf past the last.

    `factors` scale each row for ``"cosine"``, and each point's differences for ``"whitened"``.
    """
    dtype: tl.constexpr = points.dtype.element_ty
    row_starts = X + rows.to(tl.int64) * D
    point_starts = tl.minimum(ids, k - 1).to(tl.int64) * D
    costs = tl.full((ids.shape[0], rows.shape[0]), 0, dtype)
    for column in range(D):
        x = tl.load(row_starts + column)
        if METRIC == "cosine":
            x = x.to(tl.float64) * tl.load(factors + rows)
        differences = x.to(dtype)[None, :] - tl.load(points + point_starts + column)[:, None]
        if METRIC == "whitened":
            differences *= tl.load(factors + point_starts + column)[:, None]
        if METRIC == "manhattan":
            costs += tl.abs(differences)
        elif METRIC == "chebyshev":
            costs = tl.maximum(costs, tl.abs(differences))
        elif METRIC == "hamming":
            costs += (differences != 0).to(dtype)
        else:
            costs = tl.fma(differences, differences, costs)
    if METRIC == "cosine":  # between unit vectors, this is 1 - cos without the cancellation
        costs *= 0.5
    elif METRIC == "hamming":
        costs = (costs.to(tl.float64) / D).to(dtype)
    return tl.where((ids < k)[:, None], costs, float("inf"))


@triton.jit
def two_cheapest(
    X: tl.tensor,
    rows: tl.tensor,
    factors: tl.tensor,
    points: tl.tensor,
    k: tl.tensor,
    METRIC: tl.constexpr,
    D: tl.constexpr,
    POINTS: tl.constexpr,
) -> tl.tensor:
    """Each row's cheapest point and its cost, then the runner-up and its cost."""
    least = tl.full(rows.shape, float("inf"), points.dtype.element_ty)
    label = tl.full(rows.shape, 0, tl.int32)
    second, rival = least, label
    for first in range(0, k, POINTS):
        places = tl.arange(0, POINTS)
        costs = cost_tile(X, rows, factors, points, first + places, k, METRIC, D)
        for _ in tl.static_range(2):
            cost, place = tl.min(costs, 0, return_indices=True)
            rival = tl.where(cost < least, label, tl.where(cost < second, first + place, rival))
            label = tl.where(cost < least, first + place, label)
            second = tl.minimum(second, tl.maximum(least, cost))
            least = tl.minimum(least, cost)
            costs = tl.where(places[:, None] == place[None, :], float("inf"), costs)
    return label, least, rival, second


@triton.jit(do_not_specialize=["n", "k"])
def _fill(
    X: tl.tensor,
    factors: tl.tensor,
    points: tl.tensor,
    out: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    METRIC: tl.constexpr,
    D: tl.constexpr,
    ROWS: tl.constexpr,
    POINTS: tl.constexpr,
) -> None:
    spans = (k + POINTS - 1) // POINTS
    rows = tl.program_id(0) // spans * ROWS + tl.arange(0, ROWS)
    ids = tl.program_id(0) % spans * POINTS + tl.arange(0, POINTS)
    costs = cost_tile(X, tl.minimum(rows, n - 1), factors, points, ids, k, METRIC, D)
    offsets, inside = table_cells(ids, k, rows, n)
    tl.store(out + offsets, costs, inside)


@triton.jit(do_not_specialize=["n", "k"])
def _rank(
    X: tl.tensor,
    factors: tl.tensor,
    points: tl.tensor,
    labels: tl.tensor,
    costs: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    METRIC: tl.constexpr,
    D: tl.constexpr,
    ROWS: tl.constexpr,
    POINTS: tl.constexpr,
) -> None:
    rows = own_block(ROWS)
    found = two_cheapest(X, tl.minimum(rows, n - 1), factors, points, k, METRIC, D, POINTS)
    label, least, rival, second = found
    at = 2 * rows.to(tl.int64)
    tl.store(labels + at, label, rows < n)
    tl.store(labels + at + 1, rival, rows < n)
    tl.store(costs + at, least, rows < n)
    tl.store(costs + at + 1, second, rows < n)


@triton.jit(do_not_specialize=["n"])
def _measure(
    X: tl.tensor,
    centres: tl.tensor,
    labels: tl.tensor,
    costs: tl.tensor,
    n: tl.tensor,
    D: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    rows = own_block(ROWS)
    own = tl.load(labels + rows, rows < n, 0)
    tl.store(costs + rows, squared_distances(X, rows, centres, own, rows < n, D, COLUMNS), rows < n)


def own_costs(X: Tensor, centres: Tensor, labels: Tensor) -> Tensor:
    """Each row's squared distance to the centre that `labels` gives it."""
    (n, d), costs = X.shape, X.new_empty(len(X), dtype=torch.float64)
    tile = row_tile(d)
    launch(_measure, (blocks(n, tile["ROWS"]),), X, centres, labels, costs, n, **tile)
    return costs


def squared_lengths(X: Tensor) -> Tensor:
    """Of each row, in float64, with no wide copy of the rows."""
    origin = X.new_zeros((1, X.shape[1]), dtype=torch.float64)
    return own_costs(X, origin, X.new_zeros(len(X), dtype=torch.int32))


def _tile(X: Tensor, points: Tensor, metric: str) -> dict[str, Any]:
    return {"METRIC": metric, "D": X.shape[1], "ROWS": ROWS, "POINTS": point_tile(len(points))}


def _inverse_lengths(X: Tensor, metric: str) -> Tensor | None:
    return 1 / squared_lengths(X).sqrt() if metric == "cosine" else None


def cost_table(X: Tensor, points: Tensor, metric: str, factors: Tensor | None = None) -> Tensor:
    """The points-by-rows table, in the points' type. For ``"cosine"`` they must be unit vectors."""
    n, k, tile = len(X), len(points), _tile(X, points, metric)
    out, grid = points.new_empty((k, n)), (blocks(n, ROWS) * blocks(k, tile["POINTS"]),)
    factors = _inverse_lengths(X, metric) if factors is None else factors
    launch(_fill, grid, X, factors, points, out, n, k, **tile)
    return out


def rank(X: Tensor, points: Tensor, metric: str) -> tuple[Tensor, Tensor]:
    """The labels and the costs of each row's two cheapest points."""
    n, k, tile = len(X), len(points), _tile(X, points, metric)
    out = X.new_empty((n, 2), dtype=torch.int32), points.new_empty((n, 2))
    launch(_rank, (blocks(n, ROWS),), X, _inverse_lengths(X, metric), points, *out, n, k, **tile)
    return out
