"""Neighbours among many columns: every pair on the int16 grid, and the near ones exactly.

Distances on the grid, less its margin, are lower bounds, even for strays.
"""

from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.exact import squared_distance
from kohort._cpu.grid import fit_grid, snap_centres
from kohort._cpu.memory import LANES, load, peek, round_up
from kohort._cpu.simd import bits, convert, fma, lowest_bit
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import ROWS, PairProducts, pack_panels, tile
from kohort._cpu.trees.neighbours import NOBODY, Neighbours, is_better
from kohort._types import Floats, Integers

WIDTH = 2 * LANES
BLOCK = 8 * ROWS
_PAIRS = PairProducts()
_GOLDEN = (5**0.5 - 1) / 2
_SLOPE, _INTERCEPT = range(2)
_OFFSET, _HALF, _GROUP, _HITS = range(4)


class Rounded(NamedTuple):
    """The points on the grid: as rows, and negated in panels. `visits` orders the panels."""

    words: Integers
    panels: Integers
    halves: Integers
    visits: Integers
    scale: float
    margin: float


def rounded_points(points: Floats) -> Rounded:
    """Fit a grid to the points, and put them on it."""
    (m, d), grid = points.shape, fit_grid(points)
    snapped = snap_centres(grid, points, round_up(m + ROWS, WIDTH))
    negated = snapped.words[:, : -(-d // 2)].copy()
    words, panels = (-negated.view(np.int16)).view(np.int32), pack_panels(negated, negated.dtype)
    # In sorted rows, every panel in turn would be nearer than the last.
    visits = (np.arange(-(-m // WIDTH)) * _GOLDEN % 1).argsort()
    return Rounded(words, panels, snapped.halves, visits, grid.scale, grid.margin / 2 + 1)


@inlined
def scores_against(rounded: Rounded, panel: int, offsets: Any, halves: Integers, at: int) -> Any:
    """The scores of six rows, whose halves begin at ``halves.flat[at]``, against a panel."""
    half = load(rounded.halves, panel * WIDTH, WIDTH)
    start = (
        half + peek(halves, at), half + peek(halves, at + 1), half + peek(halves, at + 2),
        half + peek(halves, at + 3), half + peek(halves, at + 4), half + peek(halves, at + 5),
    )  # fmt: skip
    return tile(_PAIRS, start, rounded.words, offsets, rounded.panels, panel)


@inlined
def _set_limit(rounded: Rounded, cost: float, lightness: float, limits: Floats, t: int) -> None:
    """A line in a neighbour's lightness, above the score of any that costs up to `cost`."""
    slope = min(cost * rounded.scale * rounded.scale, 1e30)
    slack = rounded.margin * (2 * np.sqrt(slope * (lightness + 0.5)) + rounded.margin)
    limits[_SLOPE, t], limits[_INTERCEPT, t] = slope / 2, (slope * lightness + slack) / 2


@inlined
def _shortlist(
    rounded: Rounded, traits: Any, panel: int, limits: Floats, asked: Integers, top: int
) -> int:
    """For six queries, mark the points of a panel that may cost less. Return all their marks."""
    offsets = (
        peek(asked, top), peek(asked, top + 1), peek(asked, top + 2),
        peek(asked, top + 3), peek(asked, top + 4), peek(asked, top + 5),
    )  # fmt: skip
    scores, marks = scores_against(rounded, panel, offsets, asked, _HALF * BLOCK + top), 0
    lightness, theirs = load(traits[0], panel * WIDTH, WIDTH), load(traits[1], panel * WIDTH, WIDTH)
    for r in range(ROWS):
        t = top + r
        limit = fma(lightness, peek(limits, t), peek(limits, _INTERCEPT * BLOCK + t))
        is_near = convert(scores[r], np.float32) <= limit
        hits = bits(is_near & (theirs != peek(asked, _GROUP * BLOCK + t)))
        asked[_HITS, np.uintp(t)] = hits
        marks |= hits
    return marks


@kernel
def _find(
    tickets: Integers,
    worker: int,
    points: Floats,
    lightness: Floats,
    rounded: Rounded,
    queries: Integers,
    traits: tuple[Floats, Integers],
    ceilings: Floats,
    scratch: tuple[Floats, Integers],
    out: Neighbours,
) -> None:
    limits, asked, groups = scratch[0][worker], scratch[1][worker], traits[1]
    for first in claimed(tickets, len(queries), BLOCK):
        block = queries[first : first + BLOCK]
        limits[_INTERCEPT] = -np.inf
        for t, i in enumerate(block):
            asked[_OFFSET, t], asked[_HALF, t] = i * rounded.words.shape[1], rounded.halves[i]
            asked[_GROUP, t], out.points[i], out.costs[i] = groups[i], NOBODY, ceilings[groups[i]]
            _set_limit(rounded, out.costs[i], lightness[i], limits, t)
        for panel in rounded.visits:
            for top in range(0, len(block), ROWS):
                if not _shortlist(rounded, traits, panel, limits, asked, top):
                    continue
                for t in range(top, min(top + ROWS, len(block))):
                    i, hits = block[t], asked[_HITS, t]
                    while hits:
                        j, hits = panel * WIDTH + lowest_bit(hits), hits & (hits - 1)
                        if j >= len(points):
                            break
                        cost = squared_distance(points, i, points, j) / (
                            lightness[i] + lightness[j]
                        )
                        if is_better(cost, j, out.costs[i], out.points[i]):
                            out.points[i], out.costs[i] = j, cost
                            _set_limit(rounded, cost, lightness[i], limits, t)
        for i in block:
            ceilings[groups[i]] = min(ceilings[groups[i]], out.costs[i])


class GridSearch:
    """A `NeighbourSearch` by brute force. No lightness may exceed 1/2."""

    def __init__(self, points: Floats, lightness: Floats, threads: int) -> None:
        self.points, self.lightness, self.threads = points, lightness, threads
        self.rounded = rounded_points(points)

    def find(self, queries: Integers, groups: Integers, ceilings: Floats, out: Neighbours) -> None:
        room = len(self.rounded.halves)
        traits = np.zeros(room, np.float32), np.zeros(room, np.int32)
        traits[0][: len(groups)], traits[1][: len(groups)] = self.lightness, groups
        limits = np.zeros((self.threads, 2, BLOCK), np.float32)
        scratch = limits, np.zeros((self.threads, 4, BLOCK), np.int64)
        args = self.points, self.lightness, self.rounded, queries, traits, ceilings, scratch, out
        work = len(queries) * (self.rounded.panels.size / LANES + 1000)
        share(_find, *args, threads=self.threads, work=work)
