"""Rounding rows and centres to an int16 grid, where distances are fast and exact.

Rounding moves a point by at most half a step along each column, so a distance on the grid is within
`Grid.margin` / 2 of the true one. A centre that leads by the margin is certainly the nearest.

The grid covers a ball around most of the rows. A *stray* row, outside it, is measured exactly. A
stray centre is pulled onto the ball's surface, which only shortens its distances: it can be ruled
out on the grid, but never win there.

A *score* is half a squared distance on the grid, rounded down by at most 1. It fits an int32.
"""

from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.exact import squared_distance
from kohort._cpu.memory import LANES, aligned_zeros, load, load_first, peek, round_up, store
from kohort._cpu.simd import (
    add_pair_products,
    convert,
    fma,
    maximum,
    reinterpret,
    rint,
    sqrt,
    total,
    where,
    zeros,
)
from kohort._types import Array, Floats, Integers

STRAY = -1
NO_SCORE = 2**31 - 1
_RADIUS = 32_000
_SAMPLE = 256
_SAMPLE_VALUES = 1 << 15
_ROOM = 1.3  # for rows beyond the farthest in the sample


class Grid(NamedTuple):
    """Where the grid lies. `origin` is one row in the rows' type, and again in float64."""

    origin: Floats
    wide_origin: Floats
    scale: float
    radius: float
    margin: float


class GridCentres(NamedTuple):
    """Centres on the grid, negated so that a score is ``halves + row's half + dot product``."""

    exact: Floats
    words: Integers
    halves: Integers
    strays: Array


def fit_grid(X: Floats) -> Grid:
    """Fit the ball to a sample, leaving out far rows: they would make the grid coarse."""
    size = min(_SAMPLE, len(X) // 16 + 32, _SAMPLE_VALUES // X.shape[1] + 32)
    sample = X[:: -(-len(X) // size) | 1].astype(np.float64)
    core, usual = sample, len(sample) * 49 // 50
    for _ in range(2):
        origin = (core.sum(axis=0, keepdims=True) / len(core)).astype(X.dtype)
        wide = origin.astype(np.float64)
        offsets = sample - wide
        squares = np.einsum("ij,ij->i", offsets, offsets)
        order = squares.argsort()
        farthest, typical = squares[order[-1]] ** 0.5, squares[order[usual]] ** 0.5
        if farthest < 2 * typical:
            break
        core = sample[order[: usual + 1]]
    reach = min(_ROOM * farthest, 4 * typical)
    root = X.shape[1] ** 0.5
    limit = float(np.finfo(X.dtype).max) ** 0.8
    scale = _RADIUS / min(max(reach, 1 / limit), limit)
    # Two distances, each between two rounded points; 2 more covers scores and float32 roots.
    return Grid(origin, wide, float(X.dtype.type(scale)), _RADIUS - root, 2 * root + 2)


def words_per_row(d: int) -> int:
    """The room that `snap` needs for a row: it writes whole vectors."""
    return round_up(round_up(d, LANES) // 2, LANES)


@inlined
def snap_values(
    X: Floats, first: int, count: int, origin: Floats, scale: float, words: Integers, at: int
) -> tuple[float, int]:
    """Round ``X.flat[first:][:count]`` into `words`, two to a word. NaN goes off the grid.

    Returns the squared length twice: roughly, and exactly if it is on the grid.
    """
    rough, length = zeros(np.float32, LANES), zeros(np.int32, LANES)
    for j in range(0, count, LANES):
        if j + LANES <= count:
            offsets = load(X, first + j, LANES) - load(origin, j, LANES)
        else:
            left = count - j
            offsets = load_first(X, first + j, LANES, left) - load_first(origin, j, LANES, left)
        steps = convert(offsets * scale, np.float32)
        steps = maximum(where(steps < 32767, steps, 32767), -32767)
        rounded = convert(rint(steps), np.int32)
        rough, length = fma(steps, steps, rough), length + rounded * rounded
        store(words, at + j // 2, reinterpret(convert(rounded, np.int16), np.int32))
    return total(rough), total(length)


@inlined
def snap(
    X: Floats, row: int, origin: Floats, scale: float, radius: float, words: Integers, at: int
) -> int:
    """Round a row into `words`. Return half its squared length, or STRAY."""
    rough, length = snap_values(X, row * X.shape[1], X.shape[1], origin, scale, words, at)
    return length >> 1 if rough < radius * radius else STRAY


@kernel
def snap_into(grid: Grid, out: GridCentres) -> None:
    """Round ``out.exact`` into the other fields."""
    for centre in range(len(out.exact)):
        reach = np.sqrt(squared_distance(out.exact, centre, grid.wide_origin, 0))
        out.strays[centre] = reach * grid.scale > grid.radius
        factor = grid.radius / reach if out.strays[centre] else grid.scale
        at = centre * out.words.shape[1]
        out.halves[centre] = snap(
            out.exact, centre, grid.wide_origin, -factor, np.inf, out.words, at
        )


def _room_for_centres(centres: Floats, room: int) -> GridCentres:
    """What `snap_into` fills, padded to `room` with centres that never win."""
    words = aligned_zeros((room, words_per_row(centres.shape[1])), np.int32)
    halves = np.full(room, NO_SCORE - _RADIUS**2 // 2, np.int32)  # a row's half still fits
    return GridCentres(centres, words, halves, np.zeros(room, np.bool_))


def snap_centres(
    grid: Grid, centres: Floats, room: int, spent: GridCentres | None = None
) -> GridCentres:
    """Put centres on the grid, padded to `room`. Overwrites `spent`."""
    out = _room_for_centres(centres, room) if spent is None else GridCentres(centres, *spent[1:])
    snap_into(grid, out)
    return out


@inlined
def as_distance(score: int) -> np.float32:
    """The grid distance that a score stands for."""
    return np.float32(np.sqrt(np.float32(2) * np.float32(max(score, 0))))


@inlined
def distance_to(words: Integers, at: int, half: int, centres: GridCentres, centre: int) -> Any:
    """The grid distance from the row at ``words.flat[at]``, whose half is `half`, to a centre."""
    stride, sums = centres.words.shape[1], zeros(np.int32, LANES)
    for j in range(0, stride, LANES):
        row = load(words, at + j, LANES)
        sums = add_pair_products(sums, row, load(centres.words, centre * stride + j, LANES))
    return as_distance(total(sums) + half + peek(centres.halves, centre))


@inlined
def as_distances(scores: Any) -> Any:
    """`as_distance`, lane by lane."""
    return sqrt(convert(maximum(scores, 0), np.float32) * 2)


@inlined
def coordinates(words: Integers, at: int) -> Any:
    """One register of words, as twice as many floats."""
    return convert(reinterpret(load(words, at, LANES), np.int16), np.float32)


@inlined
def as_score(distance: float | np.float32) -> int:
    """A score at least as high as that of any centre within `distance`."""
    return int(min(0.5 * float(distance) ** 2 + 1, NO_SCORE - 1))
