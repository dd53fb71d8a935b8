"""The M step of a Gaussian mixture on one block of rows, a column in each lane, in float64.

A component adds up only the rows that it is responsible for, which are few where there are many
columns. Sums are of offsets from an anchor, the first such row: they keep their digits far from the
origin, and a constant column has a variance of exactly 0.
"""

from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined
from kohort._cpu.densities import QUAD, products
from kohort._cpu.memory import lanes, load, peek, store
from kohort._cpu.simd import bits, fma, lowest_bit, total, where, zeros
from kohort._types import Floats, Integers

_NEGLIGIBLE = 1e-14


class Moments(NamedTuple):
    """Sums by part and component. Columns are padded to whole pairs of registers."""

    weights: Floats
    anchors: Floats
    firsts: Floats
    seconds: Floats
    """One row of squares, or rows of products that reach at least to the diagonal."""

    def pooled(self, d: int, *, full: bool) -> tuple[Floats, Floats, Floats]:
        """Each component's weight, mean, and scatter about that mean, over all the parts."""
        each, weights = np.arange(self.weights.shape[1]), self.weights.sum(axis=0)
        origins = self.anchors[self.weights.argmax(axis=0), each, :d]
        anchors = np.where(self.weights[..., None] > 0, self.anchors[..., :d] - origins, 0)
        firsts = self.firsts[..., :d]
        moved = firsts + self.weights[..., None] * anchors
        shifts = moved.sum(axis=0) / np.where(weights > 0, weights, 1)[:, None]
        # About the mean, the scatter gains a f' + f a' + w a a', where a is the anchor's offset.
        anchors -= shifts
        halfway = firsts + self.weights[..., None] * anchors / 2
        if not full:
            squares = (self.seconds[:, :, 0, :d] + 2 * anchors * halfway).sum(axis=0)
            return weights, origins + shifts, np.maximum(squares, 0)
        cross = np.einsum("pja,pjb->jab", anchors, halfway)
        lower = np.tril(self.seconds[:, :, :d, :d].sum(axis=0) + cross + cross.mT)
        return weights, origins + shifts, lower + np.tril(lower, -1).mT


@inlined
def find_members(
    table: Floats, j: int, used: int, weights: Floats, members: Integers, pulls: Floats
) -> Any:
    """List component `j`'s rows, and write each row's pull on it. Give their count and sum."""
    width, count = lanes(table, 2), 0
    summed = zeros(table.dtype, width)
    for panel in range(used):
        share = load(table, (panel * table.shape[1] + j) * width, width)
        pull = where(share > _NEGLIGIBLE, share * load(weights, panel * width, width), 0)
        store(pulls, panel * width, pull)
        summed += pull
        found = bits(pull > 0)
        while found:
            members[np.uint64(count)] = panel * width + lowest_bit(found)
            found, count = found & (found - 1), count + 1
    return count, total(summed)


@inlined
def _add(sums: Floats, at: int, values: Any) -> None:
    store(sums, at, load(sums, at, lanes(sums, 2)) + values)


@inlined
def add_squares(rows: Floats, members: Integers, pulls: Floats, own: int, sums: Moments) -> None:
    """Add the listed rows to the diagonal moments in slot `own`."""
    room, width = rows.shape[1], lanes(rows, 2)
    for left in range(0, room, width):
        anchor = load(sums.anchors, own * room + left, width)
        first = second = zeros(rows.dtype, width)
        for t in members:
            offset = load(rows, t * room + left, width) - anchor
            pulled = offset * peek(pulls, t)
            first, second = first + pulled, fma(pulled, offset, second)
        _add(sums.firsts, own * room + left, first)
        _add(sums.seconds, own * room + left, second)


@inlined
def add_products(
    rows: Floats, members: Integers, pulls: Floats, own: int, sums: Moments, scratch: Floats
) -> None:
    """Add the listed rows to the full moments in slot `own`. `scratch` is twice `rows` in size."""
    room, height, width = rows.shape[1], sums.seconds.shape[2], lanes(rows, 2)
    offsets, pulled, strip = scratch[0], scratch[1], len(members) * width
    for left in range(0, room, width):  # each strip of columns is packed on its own
        anchor, at = load(sums.anchors, own * room + left, width), left * len(members)
        first = zeros(rows.dtype, width)
        for t in members:
            offset = load(rows, t * room + left, width) - anchor
            store(offsets, at, offset)
            store(pulled, at, offset * peek(pulls, t))
            first, at = first + offset * peek(pulls, t), at + width
        _add(sums.firsts, own * room + left, first)
    for left in range(0, room, width):
        for top in range(left, height, QUAD):
            at, span = top // width * strip + top % width, (width, len(members))
            block = products(pulled, at, (1, width), offsets, left * len(members), span)
            for r in range(QUAD):
                _add(sums.seconds, (own * height + top + r) * room + left, block[r])
