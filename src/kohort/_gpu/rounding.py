"""Rows and centres in half precision, with a bound on what that does to their products.

Both are first moved into a *frame*: centred, and scaled by a power of two. A row x is nearest to
the centre c with the least *score* |c|²/2 - x·c. With x' and c' the rounded vectors, the tensor
cores' product differs from x·c by at most

    |x - x'| |c|  +  |x'| (|c - c'| + γ |c'|)  ≤  row's reach × centre's reach,

where γ covers the float32 sum. The rounding errors are measured, not assumed, so values that
overflow or vanish in half precision only widen the margin.
"""

import math
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from kohort._gpu.card import launch
from kohort._gpu.tiles import blocks, cells, clip, gather, own_block, row_tile
from kohort._types import Floats

NEVER = tl.constexpr(2.0**120)
"""A score that no real centre reaches."""
_FAR = tl.constexpr(2.0**40)  # centres are pulled in to here, so that scores fit float32
_GREATEST_HALF = tl.constexpr(65504.0)
_LEAST_NORMAL_HALF = tl.constexpr(2.0**-14)
_SAMPLE = 255


def frame_scale(box: Floats) -> float:
    """The power of two that makes the box's longest side nearly 2**14."""
    return 2.0 ** min(14 - math.frexp((box[1] - box[0]).max())[1], 460)


def _summing_error(d: int) -> float:
    """γ. Tensor cores truncate as they add: allow two units in the last place for each term."""
    return (d + 16) * 2.0**-22


@triton.jit
def _round(
    table: tl.tensor,
    rows: tl.tensor,
    present: tl.tensor,
    frame: tl.tensor,
    halves: tl.tensor,
    D: tl.constexpr,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """Store rounded rows, unless `halves` is None. Returns their lengths and their errors'."""
    squares = tl.full((rows.shape[0], COLUMNS), 0, tl.float64)
    errors = squares
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        origin = tl.load(frame + columns, columns < D, 0)[None, :]
        values = gather(table, rows, present, first, D, COLUMNS).to(tl.float64)
        values = clip((values - origin) * tl.load(frame + D), _FAR)
        rounded = clip(values.to(tl.float32), _GREATEST_HALF).to(tl.float16)
        # Counting a subnormal as lost is right whether or not the tensor cores keep it.
        lost = tl.abs(values) < _LEAST_NORMAL_HALF
        error = tl.where(lost, values, values - rounded.to(tl.float64))
        squares += values * values
        errors += error * error
        if halves is not None:
            offsets, inside = cells(rows, present, first, WIDTH, COLUMNS)
            tl.store(halves + offsets, rounded, inside)
    return tl.sqrt(tl.sum(squares, 1)), tl.sqrt(tl.sum(errors, 1))


@triton.jit(do_not_specialize=["n"])
def _round_rows(
    X: tl.tensor,
    frame: tl.tensor,
    halves: tl.tensor,
    squares: tl.tensor,
    reaches: tl.tensor,
    n: tl.tensor,
    TYPICAL: tl.constexpr,
    D: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    rows = own_block(ROWS)
    length, error = _round(X, rows, rows < n, frame, halves, D, WIDTH, COLUMNS)
    tl.store(squares + rows, (length * length).to(tl.float32), rows < n)
    tl.store(reaches + rows, (error + TYPICAL * (length + error)).to(tl.float32), rows < n)


@triton.jit(do_not_specialize=["k"])
def _round_centres(
    centres: tl.tensor,
    frame: tl.tensor,
    halves: tl.tensor,
    biases: tl.tensor,
    reaches: tl.tensor,
    spares: tl.tensor,
    k: tl.tensor,
    TYPICAL: tl.constexpr,
    SUMMING: tl.constexpr,
    SCORING: tl.constexpr,
    D: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    ids = own_block(ROWS)
    length, error = _round(centres, ids, ids < k, frame, halves, D, WIDTH, COLUMNS)
    reach = tl.maximum(length, (error + (SUMMING + SCORING) * (length + error)) / TYPICAL)
    bias = length * length / 2
    # A centre that was pulled in is no nearer than it seems, but may be any amount farther.
    spare = tl.where(length < _FAR, SCORING * bias, float("inf"))
    tl.store(biases + ids, (bias - SCORING * bias).to(tl.float32), ids < k)
    tl.store(reaches + ids, (reach + 4 * SCORING * reach).to(tl.float32), ids < k)
    tl.store(spares + ids, spare.to(tl.float32), ids < k)


class RoundedCentres(NamedTuple):
    """Centres padded to whole tiles.

    A score is at least ``bias - product - reaches``, and at most twice ``reaches + spare`` more.
    """

    halves: Tensor
    biases: Tensor
    reaches: Tensor
    spares: Tensor

    @classmethod
    def padding(cls, count: int, width: int, card: torch.device) -> "RoundedCentres":
        """Room for centres, filled with ones that never win."""
        terms = torch.zeros((3, count), dtype=torch.float32, device=card)
        terms[0] = NEVER.value
        return cls(terms.new_zeros((count, width), dtype=torch.float16), *terms)


class RoundedRows:
    """A block's rows in half precision. Rows that are float16 already are read where they lie."""

    def __init__(self, X: Tensor, box: Floats) -> None:
        n, d = X.shape
        self.frame = X.new_zeros(d + 1, dtype=torch.float64)  # the origin, then the scale
        self.halves, self.scale, copy = X, 1.0, None
        if X.dtype != torch.float16:
            ranked = X[:: blocks(n, _SAMPLE)].sort(dim=0).values
            self.frame[:d], self.scale = ranked[len(ranked) // 2], frame_scale(box)
            # Rows that start on 16 bytes are fetched in wide, asynchronous loads.
            self.halves = copy = X.new_empty((n, 8 * blocks(d, 8)), dtype=torch.float16)
        self.frame[d] = self.scale
        self.squares, self.reaches = (X.new_empty(n, dtype=torch.float32) for _ in range(2))
        # Any ratio of error to length gives a true bound; the usual one gives the tightest.
        self._shape = {"TYPICAL": 2.0**-12 + _summing_error(d), **row_tile(d)}
        self._step = row_tile(d)["ROWS"]
        arguments = X, self.frame, copy, self.squares, self.reaches, n
        width = self.halves.shape[1]
        launch(_round_rows, (blocks(n, self._step),), *arguments, WIDTH=width, **self._shape)

    def round_centres(self, centres: Tensor, out: RoundedCentres, scoring_error: float) -> None:
        """Round into the rows' frame. The search may change a score by `scoring_error` of it."""
        k, d = centres.shape
        errors = {"SUMMING": _summing_error(d), "SCORING": scoring_error}
        grid, shape = (blocks(k, self._step),), {"WIDTH": out.halves.shape[1], **self._shape}
        launch(_round_centres, grid, centres, self.frame, *out, k, **errors, **shape)
