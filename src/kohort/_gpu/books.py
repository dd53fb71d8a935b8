"""The kernels that keep each cluster's sums in fixed point. `tally` explains the scheme."""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from kohort._gpu.tiles import clip, enlist, gather, own_block, squared_distances

HEAD = tl.constexpr(4)
"""A cluster's sums start with its count, weight and cost, and a gap; its offsets follow."""


class Books(NamedTuple):
    anchors: Tensor
    scales: Tensor
    """For each cluster, the powers of two that turn a weight, a cost and an offset to integers."""
    peaks: Tensor
    """For each cluster, the bits of the greatest weight and cost since it was summed afresh."""
    sums: Tensor
    """In several copies, so that atomic additions seldom meet."""


@triton.jit(do_not_specialize=["n"])
def list_moves(
    labels: tl.tensor,
    counted: tl.tensor,
    moves: tl.tensor,
    length: tl.tensor,
    n: tl.tensor,
    ROWS: tl.constexpr,
) -> None:
    rows = own_block(ROWS)
    new, old = tl.load(labels + rows, rows < n, 0), tl.load(counted + rows, rows < n, 0)
    moved = new != old
    record = moves + 3 * enlist(length, moved).to(tl.int64)
    tl.store(record, rows, moved)
    tl.store(record + 1, new, moved)
    tl.store(record + 2, old, moved)
    tl.debug_barrier()  # every thread has read the old labels
    tl.store(counted + rows, new, moved)


@triton.jit
def _add(sums: tl.tensor, terms: tl.tensor, sign: tl.tensor, present: tl.tensor) -> None:
    whole = tl.floor(clip(terms, 2.0**62) + 0.5).to(tl.int64)
    tl.atomic_add(sums, sign * whole, present & (whole != 0), sem="relaxed")


@triton.jit
def _raise(peaks: tl.tensor, terms: tl.tensor, present: tl.tensor) -> None:
    bits = terms.to(tl.int64, bitcast=True)  # positive floats are in the order of their bits
    tl.atomic_max(peaks, bits, present & (bits > tl.load(peaks)), sem="relaxed")


@triton.jit(do_not_specialize=["k"])
def book(
    X: tl.tensor,
    weights: tl.tensor,
    moves: tl.tensor,
    length: tl.tensor,
    books: tl.tensor,
    k: tl.tensor,
    COPIES: tl.constexpr,
    D: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """The grid's second axis is 0 for joining and 1 for leaving: both must round alike."""
    count, side = tl.load(length), tl.program_id(1)
    for first in range(tl.program_id(0) * ROWS, count, tl.num_programs(0) * ROWS):
        entries = first + tl.arange(0, ROWS)
        record = moves + 3 * entries.to(tl.int64)
        rows = tl.load(record, entries < count, 0)
        labels = tl.load(record + 1 + side, entries < count, -1)
        weight = tl.full((ROWS,), 1, tl.float64) if weights is None else tl.load(weights + rows)
        present, sign = (labels >= 0) & (weight > 0), 1 - 2 * side
        labels = tl.maximum(labels, 0)
        cost = weight * squared_distances(X, rows, books.anchors, labels, present, D, COLUMNS)
        _raise(books.peaks + 2 * labels, weight, present)
        _raise(books.peaks + 2 * labels + 1, cost, present)

        sums = books.sums + (labels.to(tl.int64) * COPIES + entries % COPIES) * (HEAD + D)
        scales = books.scales + 3 * labels
        _add(sums, tl.full((ROWS,), 1, tl.float64), sign, present)
        _add(sums + 1, weight * tl.load(scales), sign, present)
        _add(sums + 2, cost * tl.load(scales + 1), sign, present)
        factor = (weight * tl.load(scales + 2))[:, None]
        for column in range(0, D, COLUMNS):
            x = gather(X, rows, present, column, D, COLUMNS).to(tl.float64)
            offsets = x - gather(books.anchors, labels, present, column, D, COLUMNS)
            columns = column + tl.arange(0, COLUMNS)[None, :]
            inside = present[:, None] & (columns < D)
            _add(sums[:, None] + HEAD + columns, factor * offsets, sign, inside)


@triton.jit
def _unscaled(total: tl.tensor, scale: tl.tensor) -> tl.tensor:
    return total.to(tl.float64) / tl.where(scale > 0, scale, 1.0)


@triton.jit(do_not_specialize=["k"])
def summarise(
    centres: tl.tensor,
    books: tl.tensor,
    out: tl.tensor,
    k: tl.tensor,
    COPIES: tl.constexpr,
    D: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Fill `out` with the means, then the counts, weights, costs, scatters and both peaks."""
    cluster = tl.program_id(0).to(tl.int64)
    sums = books.sums + (cluster * COPIES + tl.arange(0, COPIES)) * (HEAD + D)
    scales = books.scales + 3 * cluster
    weight = _unscaled(tl.sum(tl.load(sums + 1), 0), tl.load(scales))
    drifts = tl.full((COLUMNS,), 0, tl.float64)
    gaps = drifts
    for first in range(0, D, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        inside, at = columns < D, cluster * D + columns
        total = tl.sum(tl.load(sums[:, None] + HEAD + columns[None, :], inside[None, :], 0), 0)
        offset = _unscaled(total, tl.load(scales + 2)) / tl.where(weight > 0, weight, 1.0)
        anchor, centre = tl.load(books.anchors + at, inside, 0), tl.load(centres + at, inside, 0)
        tl.store(out + at, tl.where(weight > 0, anchor + offset, centre), inside)
        beyond = (anchor - centre) + offset
        drifts += offset * offset
        gaps += beyond * beyond
    cost = _unscaled(tl.sum(tl.load(sums + 2), 0), tl.load(scales + 1))
    scatter = tl.maximum(cost - weight * tl.sum(drifts, 0), 0.0)
    stats = out + k.to(tl.int64) * D + cluster
    tl.store(stats, tl.sum(tl.load(sums), 0).to(tl.float64))
    tl.store(stats + k, weight)
    tl.store(stats + 2 * k, scatter + weight * tl.sum(gaps, 0))
    tl.store(stats + 3 * k, scatter)
    for peak in tl.static_range(2):
        bits = tl.load(books.peaks + 2 * cluster + peak)
        tl.store(stats + (4 + peak) * k, bits.to(tl.float64, bitcast=True))
