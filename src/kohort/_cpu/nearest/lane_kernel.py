"""The steps of a search with a row in each lane, where no lane talks to another.

A *panel* is two registers of rows on the grid. A *line* is six centres, which one tile measures.
"""

from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.blocks import turn_four_rows
from kohort._cpu.compiler import inlined
from kohort._cpu.grid import NO_SCORE, STRAY, Grid, GridCentres, as_distances, as_score
from kohort._cpu.memory import LANES, load, peek, store
from kohort._cpu.simd import (
    add_pair_products,
    bits,
    convert,
    in_lane,
    maximum,
    minimum,
    reinterpret,
    splat,
    where,
    zeros,
)
from kohort._cpu.tile import ROWS, PairProducts, consecutive, tile
from kohort._types import Floats, Integers

WIDTH: int = 2 * LANES
_PAIRS = PairProducts()


class Packed(NamedTuple):
    """Rows on the grid. Holds them all, or one panel for each thread."""

    panels: Integers
    halves: Integers
    holds_all: bool
    origins: Floats
    """The grid's origin for each of a panel's rows, if they are to be rounded as one run."""


class Scratch(NamedTuple):
    """A slice of each for each thread."""

    words: Integers
    values: Integers
    """`words` as int16."""
    leasts: Integers
    lines: Integers
    candidates: Integers
    strays: Integers


@inlined
def pack(words: Integers, grid: Grid, panel: Integers, halves: Integers) -> None:
    """Turn rows that `snap` has rounded into a panel, and measure them."""
    depth, stride = len(panel), words.shape[1]
    if depth < 4:
        for j in range(depth):
            for t in range(WIDTH):
                panel[j, t] = peek(words, t * stride + j)
    else:
        for j in range(0, depth, 4):
            for t in range(0, WIDTH, 4):
                turn_four_rows(words, t, min(j, depth - 4), panel, t)
    _measure(panel, grid, halves)


@inlined
def pack_short(values: Integers, d: int, grid: Grid, panel: Integers, halves: Integers) -> None:
    """`pack` for rows that were rounded as one run of int16 values."""
    for j in range(len(panel)):
        kept = 0xFFFF if 2 * j + 1 == d else -1
        for t in range(WIDTH):
            panel[j, t] = in_lane(reinterpret(load(values, t * d + 2 * j, 2), np.int32), 0) & kept
    _measure(panel, grid, halves)


@inlined
def _measure(panel: Integers, grid: Grid, halves: Integers) -> None:
    # `snap` measures each row too, but adding up across lanes would be most of its cost.
    lengths, rough = zeros(np.int32, WIDTH), zeros(np.float32, WIDTH)
    for j in range(len(panel)):
        pairs = load(panel, j * WIDTH, WIDTH)
        lengths = add_pair_products(lengths, pairs, pairs)
        rough += convert(add_pair_products(splat(0, pairs), pairs, pairs), np.float32)
    store(halves, 0, where(rough < (grid.radius - grid.margin) ** 2, lengths >> 1, STRAY))


@inlined
def _ranked(ranking: Any, score: Any, name: int) -> Any:
    """A ranking is the best one's name, its score, and the next best score."""
    winner, best, second = ranking
    winner = where(score < best, name, winner)
    return winner, minimum(best, score), minimum(second, maximum(best, score))


@inlined
def _scores(panels: Integers, slot: int, centres: GridCentres, first: int) -> Any:
    """A panel of rows against six centres, without the rows' halves."""
    like, halves = zeros(np.int32, WIDTH), centres.halves
    start = (
        splat(peek(halves, first), like), splat(peek(halves, first + 1), like),
        splat(peek(halves, first + 2), like), splat(peek(halves, first + 3), like),
        splat(peek(halves, first + 4), like), splat(peek(halves, first + 5), like),
    )  # fmt: skip
    at = consecutive(first, centres.words.shape[1])
    return tile(_PAIRS, start, centres.words, at, panels, slot)


@inlined
def two_best(
    panels: Integers, slot: int, centres: GridCentres, lines: Integers, leasts: Integers
) -> Any:
    """The ranking, for a panel of rows, of the centres in the lines that begin at `lines`.

    The tiles form a table six wide. The runner-up lies in another line or another column than the
    winner, so ranking the lines' minima and the columns' finds both, at two operations a score.
    `leasts` keeps those minima, the columns' first.
    """
    a = b = c = d = e = f = worst = splat(NO_SCORE, zeros(np.int32, WIDTH))
    by_line = by_column = worst, worst, worst
    for position in range(len(lines)):
        p, q, r, s, t, u = _scores(panels, slot, centres, peek(lines, position))
        a, b, c = minimum(a, p), minimum(b, q), minimum(c, r)
        d, e, f = minimum(d, s), minimum(e, t), minimum(f, u)
        least = minimum(minimum(minimum(p, q), minimum(r, s)), minimum(t, u))
        store(leasts, (ROWS + position) * WIDTH, least)
        by_line = _ranked(by_line, least, peek(lines, position))
    for column in range(ROWS):
        least = (a, b, c, d, e, f)[column]
        store(leasts, column * WIDTH, least)
        by_column = _ranked(by_column, least, column)
    return by_line[0] + by_column[0], by_line[1], minimum(by_line[2], by_column[2])


@inlined
def list_strays(centres: GridCentres, out: Integers) -> int:
    """List the centres that lie outside the grid."""
    count = 0
    for centre in range(len(centres.exact)):
        out[count] = centre
        count += centres.strays[centre]
    return count


@inlined
def doubtful(ranking: Any, halves: Any, margin: float, strays: Integers) -> tuple[int, Any]:
    """The lanes that the grid cannot decide, and their reach: infinite where it says nothing."""
    winner, best, second = ranking
    reach = where(halves == STRAY, np.inf, as_distances(best + halves) + margin)
    for stray in strays:
        reach = where(winner == stray, np.inf, reach)
    return bits(as_distances(second + halves) <= reach), reach


@inlined
def shortlist(
    lane: int, reach: Any, halves: Any, k: int, lines: Integers, leasts: Integers, out: Integers
) -> int:
    """List the centres whose line and column both come within a row's reach; none means all."""
    if in_lane(reach, lane) == np.inf:
        return 0
    limit, near, count = as_score(in_lane(reach, lane)) - in_lane(halves, lane), 0, 0
    for position in range(len(lines)):
        out[-1 - near] = peek(lines, position)
        near += peek(leasts, (ROWS + position) * WIDTH + lane) <= limit
    for first in out[len(out) - near :]:
        for column in range(min(ROWS, k - first)):
            out[count] = first + column
            count += peek(leasts, column * WIDTH + lane) <= limit
    return count
