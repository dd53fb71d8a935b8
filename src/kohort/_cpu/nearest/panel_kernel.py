"""The kernel of the search with bounds (after Ding et al.'s Yinyang k-means, 2015).

Centres sit in the lanes, neighbours together, in *groups* of whole panels. Each row keeps an upper
bound on the distance to its centre and a lower bound for each group, both on the grid. Bounds only
choose the work; the tile does it. They are stored relative to how far the centres have travelled
in all, so a settled row is only read.
"""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.exact import nearest_of, prefetch_row
from kohort._cpu.grid import (
    NO_SCORE,
    STRAY,
    Grid,
    GridCentres,
    as_distance,
    as_score,
    distance_to,
    snap,
)
from kohort._cpu.memory import LANES, load, peek, store
from kohort._cpu.simd import (
    append_lanes,
    bits,
    lane_numbers,
    minimum,
    smallest,
    splat,
    where,
    zeros,
)
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import ROWS, PairProducts, six, tile
from kohort._types import Floats, Integers

WIDTH = 2 * LANES
_PAIRS = PairProducts()


class Layout(NamedTuple):
    """The centres in their seats, and how far they have travelled."""

    panels: Integers
    halves: Integers
    occupants: Integers
    """The centre in each seat."""
    seats: Integers
    """The seat of each centre."""
    group_size: int
    travel: Floats
    erosion: Floats
    """For each group, the sum over passes of its fastest centre's move."""
    margins: Floats
    """For each centre, the lead that settles a row: infinite for a stray."""


class Bounds(NamedTuple):
    """What each row remembers. `lower` is blocks by groups by rows."""

    labels: Integers
    upper: Floats
    lower: Floats


class Block(NamedTuple):
    """One thread's space for a block of rows."""

    words: Integers
    scores: Integers
    halves: Integers
    reach: Floats
    """Only a centre within this distance can be the row's nearest."""
    rival: Floats
    """The least distance measured to a centre other than its own."""
    active: Integers
    todo: Integers
    candidates: Integers


@inlined
def _unsettled(lower: Floats, erosion: Floats, block: Block) -> int:
    """List the rows that some group may be within reach of."""
    (groups, size), count = lower.shape, 0
    for first in range(0, size, LANES):
        floor = load(lower, first, LANES) - peek(erosion, 0)
        for group in range(1, groups):
            floor = minimum(floor, load(lower, group * size + first, LANES) - peek(erosion, group))
        count = append_lanes(
            bits(floor <= load(block.reach, first, LANES)), first, block.active, count
        )
    return count


@inlined
def _own_distance(block: Block, t: int, centres: GridCentres, own: int) -> np.float32:
    return distance_to(block.words, t * block.words.shape[1], block.halves[t], centres, own)


@inlined
def _group_distance(block: Block, t: int, layout: Layout, group: int, without: int) -> np.float32:
    """The least distance from a row to a scored group, leaving out one seat."""
    least = splat(NO_SCORE, zeros(np.int32, WIDTH))
    first = group * layout.group_size
    for seat in range(first, min(first + layout.group_size, len(layout.halves)), WIDTH):
        scores = load(block.scores, t * block.scores.shape[1] + seat, WIDTH)
        least = minimum(least, where(lane_numbers(scores) == without - seat, NO_SCORE, scores))
    return as_distance(smallest(least))


@inlined
def _score_group(group: int, layout: Layout, labels: Integers, lower: Floats, block: Block) -> None:
    """Measure a group against the rows that it may be within reach of, and renew their bounds."""
    size, erosion, count = lower.shape[1], layout.erosion[group], 0
    for first in range(0, size, LANES):
        near = load(lower, group * size + first, LANES) - erosion <= load(block.reach, first, LANES)
        count = append_lanes(bits(near), first, block.todo, count)
    block.todo[count : count + ROWS] = size  # a spare row fills the last tile
    stride, first = block.words.shape[1], group * layout.group_size
    for seat in range(first, min(first + layout.group_size, len(layout.halves)), WIDTH):
        halves = six(load(layout.halves, seat, WIDTH))
        for start in range(0, count, ROWS):
            rows = block.todo[start:]
            at = (
                rows[0] * stride, rows[1] * stride, rows[2] * stride,
                rows[3] * stride, rows[4] * stride, rows[5] * stride,
            )  # fmt: skip
            sums = tile(_PAIRS, halves, block.words, at, layout.panels, seat // WIDTH)
            for r in range(ROWS):
                scores = sums[r] + peek(block.halves, rows[r])
                store(block.scores, rows[r] * block.scores.shape[1] + seat, scores)
    for t in block.todo[:count]:
        distance = _group_distance(block, t, layout, group, peek(layout.seats, peek(labels, t)))
        lower[group, t] = distance + erosion
        block.rival[t] = min(block.rival[t], distance)


@inlined
def _shortlist(t: int, own: int, margin: float, layout: Layout, lower: Floats, block: Block) -> int:
    """List the centres within the margin of a row's best on the grid."""
    reach, count = min(block.reach[t], block.rival[t] + margin), 0
    limit = as_score(reach)
    for group in range(len(lower)):
        if lower[group, t] - layout.erosion[group] <= reach:
            first = group * layout.group_size
            for seat in range(first, min(first + layout.group_size, len(layout.halves)), WIDTH):
                scores = load(block.scores, t * block.scores.shape[1] + seat, WIDTH)
                count = append_lanes(bits(scores <= limit), seat, block.candidates, count)
    kept = 0
    for seat in block.candidates[:count]:
        if seat < len(layout.occupants) and layout.occupants[seat] != own:
            block.candidates[kept] = layout.occupants[seat]
            kept += 1
    block.candidates[kept] = own
    return kept + (block.reach[t] <= reach + margin or block.reach[t] == np.inf)


@inlined
def _settle(X: Floats, row: int, centres: GridCentres, candidates: Integers, count: int) -> int:
    """The nearest centre, given all that are within the margin of the best on the grid."""
    for t in range(count):
        if centres.strays[candidates[t]]:
            count = 0  # a stray's score understates its distance, so nothing was ruled out
            break
    return candidates[0] if count == 1 else nearest_of(X, row, centres.exact, candidates, count)


@inlined
def _move(
    t: int, own: int, new: int, centres: GridCentres, layout: Layout, lower: Floats, block: Block
) -> np.float32:
    """Mend a row's lower bounds for its change of centre, and return its new upper bound."""
    joined, left = layout.seats[new] // layout.group_size, layout.seats[own] // layout.group_size
    distance = _group_distance(block, t, layout, joined, layout.seats[new])
    lower[joined, t] = distance + layout.erosion[joined]
    distance = _own_distance(block, t, centres, own)
    lower[left, t] = min(lower[left, t], distance + layout.erosion[left])
    return np.float32(_own_distance(block, t, centres, new) - layout.travel[new])


@kernel
def assign(
    tickets: Integers,
    worker: int,
    X: Floats,
    grid: Grid,
    centres: GridCentres,
    layout: Layout,
    bounds: Bounds,
    spaces: Block,
) -> None:
    """Bring every row's label and bounds up to date. `spaces` holds a `Block` for each thread."""
    block = Block(
        spaces.words[worker], spaces.scores[worker], spaces.halves[worker], spaces.reach[worker],
        spaces.rival[worker], spaces.active[worker], spaces.todo[worker], spaces.candidates[worker],
    )  # fmt: skip
    n, size, stride = len(X), bounds.lower.shape[2], block.words.shape[1]
    for first in claimed(tickets, n, size):
        labels, upper = bounds.labels[first : first + size], bounds.upper[first : first + size]
        lower = bounds.lower[first // size]
        block.reach[len(labels) :] = -np.inf
        for t in range(len(labels)):
            own = peek(labels, t)
            block.reach[t] = upper[t] + peek(layout.travel, own) + peek(layout.margins, own)
        active = block.active[: _unsettled(lower, layout.erosion, block)]
        for position, t in enumerate(active):
            prefetch_row(X, first + active[min(position + 3, len(active) - 1)])
            half = snap(X, first + t, grid.origin, grid.scale, grid.radius, block.words, t * stride)
            block.halves[t], block.rival[t], own = half, np.inf, labels[t]
            if half == STRAY:
                labels[t] = nearest_of(X, first + t, centres.exact, block.candidates, np.intp(0))
                block.reach[t] = -np.inf
            else:
                distance = _own_distance(block, t, centres, own)
                upper[t] = distance - layout.travel[own]
                block.reach[t] = distance + layout.margins[own]
        for group in range(len(lower)):
            _score_group(group, layout, labels, lower, block)
        for t in active:
            if block.rival[t] <= block.reach[t]:
                own = labels[t]
                count = _shortlist(t, own, grid.margin, layout, lower, block)
                labels[t] = _settle(X, first + t, centres, block.candidates, count)
                if labels[t] != own:
                    upper[t] = _move(t, own, labels[t], centres, layout, lower, block)
