"""The M step of a Gaussian mixture on one block of rows, in float64.

A component adds up either whole panels or, with a column in each lane, a list of the rows that it
is responsible for, which are few where there are many columns. Sums are of offsets from an anchor,
the first such row: they keep their digits far from the origin, and a constant column has a variance
of exactly 0.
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
    """Sums in a slot for each part and component, with columns padded to pairs of registers."""

    weights: Floats
    anchors: Floats
    firsts: Floats
    seconds: Floats
    """One row of squares, or rows of products that reach at least to the diagonal."""

    def pooled(self, k: int, d: int, *, full: bool) -> tuple[Floats, Floats, Floats]:
        """Each component's weight, mean, and scatter about that mean, over all the parts."""
        weights = self.weights.reshape(-1, k, 1)
        anchors, firsts, seconds = (a.reshape(-1, k, *a.shape[1:])[..., :d] for a in self[1:])
        totals, origins = weights.sum(axis=0), anchors[weights[..., 0].argmax(axis=0), range(k)]
        anchors = np.where(weights > 0, anchors - origins, 0)
        shifts = (firsts + weights * anchors).sum(axis=0) / np.where(totals > 0, totals, 1)
        # About the mean, the scatter gains a f' + f a' + w a a', where a is the anchor's offset.
        anchors -= shifts
        halfway = firsts + weights * anchors / 2
        if full:
            cross = np.einsum("pja,pjb->jab", anchors, halfway)
            lower = seconds[:, :, :d].sum(axis=0) + cross + cross.mT
            scatters = np.where(np.tri(d, dtype=bool), lower, lower.mT)
        else:
            scatters = np.maximum((seconds[:, :, 0] + 2 * anchors * halfway).sum(axis=0), 0)
        return totals[:, 0], origins + shifts, scatters


@inlined
def find_pulls(table: Floats, j: int, used: int, weights: Floats, pulls: Floats) -> Any:
    """Write each row's pull on component `j`. Give the number of rows that pull, and the sum."""
    width = lanes(table, 2)
    count = summed = zeros(table.dtype, width)
    for panel in range(used):
        share = load(table, (panel * table.shape[1] + j) * width, width)
        pull = where(share > _NEGLIGIBLE, share * load(weights, panel * width, width), 0)
        store(pulls, panel * width, pull)
        count, summed = where(pull > 0, count + 1, count), summed + pull
    return int(total(count)), total(summed)


@inlined
def list_members(pulls: Floats, members: Integers) -> None:
    """Fill `members` with the first rows that pull."""
    width, count = lanes(pulls, 2), 0
    for at in range(0, len(pulls), width):
        found = bits(load(pulls, at, width) > 0)
        while found:
            members[np.uint64(count)] = at + lowest_bit(found)
            found, count = found & (found - 1), count + 1
            if count == len(members):
                return


@inlined
def add_panels(panels: Floats, d: int, pulls: Floats, own: int, sums: Moments, full: bool) -> None:
    """Add every row to the moments in slot `own`, a row in each lane."""
    room, depth, width = sums.anchors.shape[1], panels.shape[1], lanes(panels, 2)
    for a in range(d):
        for b in range(0 if full else a, a + 1):
            u, v = peek(sums.anchors, own * room + a), peek(sums.anchors, own * room + b)
            first = second = zeros(panels.dtype, width)
            for panel in range(len(panels)):
                offset = load(panels, (panel * depth + a) * width, width) - u
                pulled = offset * load(pulls, panel * width, width)
                if full:
                    offset = load(panels, (panel * depth + b) * width, width) - v
                first, second = first + pulled, fma(pulled, offset, second)
            sums.seconds[own, a if full else 0, b] += total(second)
        sums.firsts[own, a] += total(first)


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
    room, height, width = rows.shape[1], sums.seconds.shape[1], lanes(rows, 2)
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
