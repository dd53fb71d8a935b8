"""Passes over each pixel's 3 × 3 or 3 × 3 × 3 window, with a pixel in each lane.

A plane is a flat float32 copy of one band with a margin of zeros, so a neighbour is a fixed offset
away and no pass tests for the border.
"""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.elementary import exp, log
from kohort._cpu.memberships import fuzzify, kernel_cost
from kohort._cpu.memory import LANES, aligned_zeros, load, round_up, store
from kohort._cpu.simd import absolute, fma, total, where, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._passes import Fuzziness, FuzzySums
from kohort._types import Array, Floats, Integers

_WIDTH = 2 * LANES
_PART = 128  # runs


class _Layout(NamedTuple):
    inside: Floats  # the mask as a plane
    runs: Integers  # where each vector that holds some of the mask starts
    offsets: Integers


@kernel
def _average(
    tickets: Integers,
    worker: int,
    layout: _Layout,
    closeness: Floats,
    planes: Floats,
    guide: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    (inside, runs, offsets), size, weights = layout, planes.shape[1], scratch[worker]
    for first in claimed(tickets, len(runs), _PART):
        for at in runs[first : first + _PART]:
            summed = zeros(np.float32, _WIDTH)
            for r in range(len(offsets)):
                weight = load(inside, at + offsets[r], _WIDTH) * closeness[r]
                if len(guide):
                    squares = zeros(np.float32, _WIDTH)
                    for own in range(at, guide.size, size):
                        gap = load(guide, own + offsets[r], _WIDTH) - load(guide, own, _WIDTH)
                        squares = fma(gap, gap, squares)
                    weight *= where(squares < 30, exp(0 - squares), 0)  # subnormals are slow
                store(weights, r * _WIDTH, weight)
                summed += weight
            scale = where(summed > 0, load(inside, at, _WIDTH) / summed, 0)
            for own in range(at, planes.size, size):
                here, shift = load(planes, own, _WIDTH), zeros(np.float32, _WIDTH)
                for r in range(len(offsets)):
                    gap = load(planes, own + offsets[r], _WIDTH) - here
                    shift = fma(load(weights, r * _WIDTH, _WIDTH), gap, shift)
                store(out, own, fma(shift, scale, here))


class _Fuzzy(NamedTuple):
    planes: Floats
    centres: Floats
    m: float
    gamma: float
    penalties: Floats  # the weight of the neighbours' mean, over their number
    strangeness: Floats  # (1 - u) ** m from the last pass


@inlined
def _price(layout: _Layout, job: _Fuzzy, at: int, own: Floats, costs: Floats) -> None:
    """``1 - K`` for each centre, and the same with the neighbours' penalty."""
    size = job.planes.shape[1]
    for j in range(len(job.centres)):
        squares = penalty = zeros(np.float32, _WIDTH)
        for c in range(len(job.planes)):
            gap = load(job.planes, c * size + at, _WIDTH) - job.centres[j, c]
            squares = fma(gap, gap, squares)
        for offset in layout.offsets:
            penalty += load(job.strangeness, j * size + at + offset, _WIDTH)
        cost = kernel_cost(squares, job.gamma)
        store(own, j * _WIDTH, cost)
        store(costs, j * _WIDTH, fma(penalty, load(job.penalties, at, _WIDTH), cost))


@kernel
def _fuzzy_sweep(
    tickets: Integers,
    worker: int,
    layout: _Layout,
    job: _Fuzzy,
    scratch: Floats,
    memberships: Floats,
    strangeness: Floats,
    moments: Floats,
    totals: Floats,
) -> None:
    own, shares, powers = scratch[worker, 0], scratch[worker, 1], scratch[worker, 2]
    (k, d), size = job.centres.shape, job.planes.shape[1]
    for first in claimed(tickets, len(layout.runs), _PART):
        part = first // _PART
        objective = moved = zeros(np.float32, _WIDTH)
        for at in layout.runs[first : first + _PART]:
            inside = load(layout.inside, at, _WIDTH)
            _price(layout, job, at, own, shares)
            objective += inside * fuzzify(shares, shares, powers, 0, _WIDTH, k, job.m)
            for j in range(k):
                u = load(shares, j * _WIDTH, _WIDTH) * inside
                moved += absolute(u - load(memberships, j * size + at, _WIDTH))
                store(memberships, j * size + at, u)
                rest = absolute(inside - u)
                rest = rest * rest if job.m == 2 else exp(log(rest) * job.m)
                store(strangeness, j * size + at, rest)
                pull = (
                    load(powers, j * _WIDTH, _WIDTH) * (1 - load(own, j * _WIDTH, _WIDTH)) * inside
                )
                moments[part, j, d] += total(pull)
                for c in range(d):
                    gap = load(job.planes, c * size + at, _WIDTH) - job.centres[j, c]
                    moments[part, j, c] += total(pull * gap)
        totals[part, 0], totals[part, 1] = total(objective), total(moved)


class Stencil:
    """The pixels of a mask and their windows. Axes along which the mask is flat are dropped."""

    def __init__(self, mask: Array, threads: int) -> None:
        axes = range(mask.ndim)
        spans = (np.flatnonzero(mask.any(tuple(set(axes) - {axis}))) for axis in axes)
        box = mask[tuple(slice(span[0], span[-1] + 1) for span in spans)]
        self.mask, self.threads = np.atleast_1d(box.squeeze()), threads
        padded = np.pad(self.mask, 1)
        self.strides = np.cumprod([1, *padded.shape[:0:-1]])[::-1]
        self.steps = np.indices((3,) * padded.ndim).reshape(padded.ndim, -1).T - 1
        self.offsets = self.steps @ self.strides
        self.size = round_up(padded.size + 3 * _WIDTH, _WIDTH)
        self.inside = np.zeros(self.size, bool)
        self.inside[_WIDTH : _WIDTH + padded.size] = padded.ravel()
        runs = _WIDTH * np.flatnonzero(self.inside.reshape(-1, _WIDTH).any(axis=1))
        self.layout = _Layout(self.inside.astype(np.float32), runs, self.offsets)

    def planes(self, X: Floats) -> Floats:
        """From a row for each pixel of the mask."""
        planes = aligned_zeros((X.shape[1], self.size), np.float32)
        for plane, column in zip(planes, X.T, strict=True):
            plane[self.inside] = column
        return planes

    def rows(self, planes: Floats) -> Floats:
        """A row for each pixel of the mask."""
        return np.stack([plane[self.inside] for plane in planes], axis=1)

    def coordinates(self, positions: Integers) -> Integers:
        """For each axis of `mask`, the indices of some positions in a plane."""
        return np.subtract(np.unravel_index(positions - _WIDTH, np.add(self.mask.shape, 2)), 1)

    def count_alike(self, values: Integers) -> Integers:
        """For each position in a plane of integers, how many neighbours have its value."""
        counts = np.zeros(self.size, np.uint8)
        for offset in self.offsets[self.offsets > 0]:
            same = values[offset:] == values[:-offset]
            counts[offset:] += same
            counts[:-offset] += same
        return counts

    def average(self, planes: Floats, closeness: Floats, guide: Floats | None = None) -> Floats:
        """The mean over each window's part of the mask, with a weight for each of the `steps`.

        A `guide` multiplies a neighbour's weight by ``exp(-s)``, for a squared distance ``s``
        between the two pixels there. A pixel whose window weighs nothing keeps its value.
        """
        guide = planes[:0] if guide is None else guide
        out = aligned_zeros(planes.shape, np.float32)
        scratch = aligned_zeros((self.threads, len(self.offsets), _WIDTH), np.float32)
        work = len(self.layout.runs) * len(self.offsets) * 2 * (len(planes) + 8 * len(guide) + 2)
        args = self.layout, closeness.astype(np.float32), planes, guide, scratch, out
        share(_average, *args, threads=self.threads, work=work)
        return out


class NeighbourlyPass:
    """Kernel fuzzy c-means in which neighbours that lean elsewhere add to a centre's cost."""

    def __init__(self, stencil: Stencil, planes: Floats, k: int, weight: float) -> None:
        self.stencil, self.planes = stencil, planes
        self.layout = stencil.layout._replace(offsets=stencil.offsets[stencil.offsets != 0])
        counts = stencil.count_alike(stencil.inside)
        self.penalties = np.divide(weight, np.maximum(counts, 1), dtype=np.float32)
        self.memberships, *self.strangeness = aligned_zeros((3, k, stencil.size), np.float32)

    def sweep(self, centres: Floats, fuzziness: Fuzziness) -> tuple[FuzzySums, float]:
        """Renew all `memberships` at once. Gives the sums, and how much membership moved."""
        (k, d), threads, (last, fresh) = centres.shape, self.stencil.threads, self.strangeness
        gamma, points = float(fuzziness.sigma or 1) ** -2, centres.astype(np.float32)
        job = _Fuzzy(self.planes, points, float(fuzziness.m), gamma, self.penalties, last)
        parts = -(-len(self.layout.runs) // _PART)
        moments, totals = np.zeros((parts, k, d + 1)), np.zeros((parts, 2))
        scratch = aligned_zeros((threads, 3, k, _WIDTH), np.float32)
        work = len(self.layout.runs) * k * (2 * len(self.layout.offsets) + 10 * d + 50)
        args = self.layout, job, scratch, self.memberships, fresh, moments, totals
        share(_fuzzy_sweep, *args, threads=threads, work=work)
        self.strangeness.reverse()
        objective, moved = totals.sum(axis=0).tolist()
        return FuzzySums.of_moments(objective, moments.sum(axis=0), points, 1), moved
