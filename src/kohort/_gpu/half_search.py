"""The search for many columns: tensor cores rule centres out, and float64 decides the rest.

Centre j belongs to *lane* j % 32. For each row, the filter keeps the two least scores in each
lane; the low bits of a score say which centre it came from. A row whose runner-up is within the
margin is *doubtful*: its two best centres are then measured exactly, and so is every centre of a
*crowded* lane, which holds a further score within the margin.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from kohort._gpu.bounds import DOWN, TINY, UP, Bounds
from kohort._gpu.card import launch
from kohort._gpu.rounding import NEVER, RoundedCentres, RoundedRows
from kohort._gpu.tiles import (
    PROGRAMS,
    blocks,
    enlist,
    gather,
    own_block,
    power_of_two,
    squared_distances,
)

_LANES = tl.constexpr(32)
_INFINITY_BITS = tl.constexpr(0x7F800000)
_AT_ONCE = tl.constexpr(4)
_ROWS = 128


@triton.jit
def _tagged(scores: tl.tensor, tags: tl.tensor, TAGS: tl.constexpr) -> tl.tensor:
    """The bits of float32 scores, the lowest replaced by a tag below `TAGS`."""
    return (scores.to(tl.int32, bitcast=True) & -TAGS) | tags


@triton.jit
def _least_in_lanes(
    halves: tl.tensor,
    rows: tl.tensor,
    present: tl.tensor,
    reach: tl.tensor,
    centres: tl.tensor,
    k: tl.tensor,
    WIDTH: tl.constexpr,
    CENTRES: tl.constexpr,
    COLUMNS: tl.constexpr,
    GROUPS: tl.constexpr,
) -> tl.tensor:
    """The least and the second least lower bound on a score, for each row and lane."""
    ROWS: tl.constexpr = rows.shape[0]
    PADDED: tl.constexpr = (WIDTH + COLUMNS - 1) // COLUMNS * COLUMNS
    best = tl.full((ROWS, _LANES), NEVER, tl.float32)
    hidden = best
    if PADDED == COLUMNS:
        whole = gather(halves, rows, present, 0, WIDTH, COLUMNS)
    for first in range(0, k, CENTRES):
        ids = first + tl.arange(0, CENTRES)
        tile = centres.halves + ids.to(tl.int64)[None, :] * PADDED + tl.arange(0, COLUMNS)[:, None]
        if PADDED == COLUMNS:
            products = tl.dot(whole, tl.load(tile))
        else:
            products = tl.full((ROWS, CENTRES), 0, tl.float32)
            for column in range(0, PADDED, COLUMNS):
                part = gather(halves, rows, present, column, WIDTH, COLUMNS)
                products = tl.dot(part, tl.load(tile + column), products)
        margins = reach[:, None] * tl.load(centres.reaches + ids)[None, :]
        scores = tl.load(centres.biases + ids)[None, :] - margins - products
        scores = _tagged(scores, (ids // _LANES)[None, :], GROUPS).to(tl.float32, bitcast=True)
        scores = tl.reshape(scores, (ROWS, CENTRES // _LANES, _LANES))
        least = tl.min(scores, 1)
        if CENTRES == 2 * _LANES:
            second = tl.max(scores, 1)
        else:
            second = tl.min(tl.where(scores == least[:, None, :], NEVER, scores), 1)
        hidden = tl.minimum(tl.minimum(hidden, second), tl.maximum(best, least))
        best = tl.minimum(best, least)
    return best, hidden


@triton.jit(do_not_specialize=["k"])
def _filter(
    halves: tl.tensor,
    squares: tl.tensor,
    reaches: tl.tensor,
    centres: tl.tensor,
    active: tl.tensor,
    active_length: tl.tensor,
    labels: tl.tensor,
    leads: tl.tensor,
    doubtful: tl.tensor,
    doubtful_length: tl.tensor,
    k: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    CENTRES: tl.constexpr,
    COLUMNS: tl.constexpr,
    GROUPS: tl.constexpr,
) -> None:
    IDS: tl.constexpr = GROUPS * _LANES
    count = tl.load(active_length)
    if tl.program_id(0) * ROWS < count:
        entries, lanes = own_block(ROWS), tl.arange(0, _LANES)[None, :]
        present = entries < count
        rows = tl.load(active + entries, present, 0)
        reach, square = tl.load(reaches + rows), tl.load(squares + rows)
        best, hidden = _least_in_lanes(
            halves, rows, present, reach, centres, k, WIDTH, CENTRES, COLUMNS, GROUPS
        )
        # Gaps above the least score are positive, so their bits keep their order; and they are
        # small where it matters, so a whole index fits in at no cost to the margin.
        least = tl.min(best, 1)
        ids = (best.to(tl.int32, bitcast=True) & (GROUPS - 1)) * _LANES + lanes
        keys, hidden = _tagged(best - least[:, None], ids, IDS), hidden - least[:, None]
        winner = tl.min(keys, 1)
        keys = tl.where(keys == winner[:, None], _INFINITY_BITS, keys)
        rival, label = tl.min(keys, 1), winner & (IDS - 1)
        gaps = (keys & -IDS).to(tl.float32, bitcast=True)
        gap = tl.min(tl.minimum(gaps, hidden), 1)

        error = reach * tl.load(centres.reaches + label) + tl.load(centres.spares + label)
        margin = 2 * UP * error + 2.0**-40 * square + TINY  # float64 has its ties too
        runner_up = tl.sqrt(tl.maximum(square * UP + 2 * (least + gap), TINY))
        tl.store(labels + rows, label, present)
        tl.store(leads + rows, tl.maximum(gap * DOWN - margin, 0.0) / runner_up * DOWN, present)

        further = tl.minimum(hidden, tl.where(keys > rival[:, None], gaps, NEVER))
        crowded = tl.sum(tl.where(further <= margin[:, None], 1 << lanes, 0), 1)
        in_doubt = present & (gap <= margin)
        record = doubtful + 4 * enlist(doubtful_length, in_doubt).to(tl.int64)
        tl.store(record, rows, in_doubt)
        tl.store(record + 1, label, in_doubt)
        tl.store(record + 2, rival & (IDS - 1), in_doubt)
        tl.store(record + 3, crowded, in_doubt)


@triton.jit
def _nearer(
    X: tl.tensor,
    row: tl.tensor,
    centres: tl.tensor,
    ids: tl.tensor,
    k: tl.tensor,
    least: tl.tensor,
    label: tl.tensor,
    D: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """The cost and the index of the nearest among `label` and `ids`, the lowest on a tie."""
    rows = tl.full(ids.shape, 0, tl.int32) + row
    costs = squared_distances(X, rows, centres, ids, ids < k, D, COLUMNS)
    costs = tl.where(ids < k, costs, float("inf"))
    cost = tl.minimum(tl.min(costs, 0), least)
    fresh = tl.min(tl.where(costs == cost, ids, k), 0)
    return cost, tl.minimum(fresh, tl.where(least == cost, label, k))


@triton.jit(do_not_specialize=["k"])
def _settle(
    X: tl.tensor,
    centres: tl.tensor,
    doubtful: tl.tensor,
    length: tl.tensor,
    labels: tl.tensor,
    k: tl.tensor,
    D: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    places = tl.arange(0, _AT_ONCE)
    for entry in range(tl.program_id(0), tl.load(length), tl.num_programs(0)):
        record = doubtful + 4 * tl.cast(entry, tl.int64)
        row, crowded = tl.load(record), tl.load(record + 3)
        pair = tl.where(places < 2, tl.load(record + 1 + places % 2), k)
        least = tl.full((), float("inf"), tl.float64)
        least, label = _nearer(X, row, centres, pair, k, least, k, D, COLUMNS)
        if crowded != 0:
            for lane in range(_LANES):
                if (crowded >> lane) & 1 != 0:
                    for first in range(lane, k, _AT_ONCE * _LANES):
                        ids = first + places * _LANES
                        least, label = _nearer(X, row, centres, ids, k, least, label, D, COLUMNS)
        tl.store(labels + row, label)


class HalfSearch:
    """Gives the labels of brute force in float64, at nearly the speed of half precision."""

    def __init__(self, X: Tensor, rounded: RoundedRows, k: int) -> None:
        self.X, self.rounded, self.k = X, rounded, k
        self.bounds = Bounds(X, k, rounded.scale)
        self.doubtful = X.new_empty((len(X), 4), dtype=torch.int32)  # row, label, rival, lanes
        width = rounded.halves.shape[1]
        # Three stages of either shape fit the 99 KB of shared memory that the smallest cards have.
        is_narrow = width <= 128
        span = power_of_two(k, _LANES.value, 64 if is_narrow else 128)
        columns = power_of_two(width, 16) if is_narrow else 64
        count = blocks(k, span) * span
        self.centres = RoundedCentres.padding(count, blocks(width, columns) * columns, X.device)
        self.groups = power_of_two(count // _LANES.value)
        self.shape = {
            "WIDTH": width,
            "ROWS": _ROWS,
            "CENTRES": span,
            "COLUMNS": columns,
            "GROUPS": self.groups,
            "num_warps": 8 if span == 128 else 4,
            "num_stages": 3,
        }

    def assign(self, centres: Tensor) -> Tensor:
        """Each row's nearest centre. The next call overwrites the result."""
        (n, d), bounds, rounded = self.X.shape, self.bounds, self.rounded
        bounds.move_to(centres)
        # A tag spoils `groups` units in a score's last place, and its arithmetic under four.
        rounded.round_centres(centres, self.centres, (self.groups + 4) * 2.0**-23)
        rows = rounded.halves, rounded.squares, rounded.reaches
        work = bounds.active, bounds.active_length, bounds.labels, bounds.leads
        doubts = self.doubtful, bounds.doubtful_length
        grid = (blocks(n, _ROWS),)
        launch(_filter, grid, *rows, self.centres, *work, *doubts, self.k, **self.shape)
        grid, shape = (min(blocks(n, 32), PROGRAMS),), {"D": d, "COLUMNS": power_of_two(d, 32, 128)}
        launch(_settle, grid, self.X, centres, *doubts, bounds.labels, self.k, num_warps=1, **shape)
        return bounds.labels
