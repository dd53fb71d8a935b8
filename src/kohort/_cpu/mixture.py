"""The pass of a Gaussian mixture: both steps of EM on one block of rows at a time."""

from typing import NamedTuple

import numpy as np

from kohort._cpu.blocks import BLOCK, private, rows_per_part, turn, weigh
from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.densities import QUAD, measure_diagonal, measure_full, normalise
from kohort._cpu.memory import (
    LANES,
    aligned_zeros,
    lanes,
    load,
    load_first,
    round_up,
    store,
    store_first,
)
from kohort._cpu.scatter import (
    Moments,
    add_panels,
    add_products,
    add_squares,
    find_pulls,
    list_members,
)
from kohort._cpu.simd import convert, total, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._passes import Gaussians, GaussianSums, Posterior
from kohort._types import Array, Floats, Integers

_WIDTH = LANES  # two registers of float64


class _Problem(NamedTuple):
    X: Floats
    weights: Floats
    peaks: Floats
    means: Floats
    factors: Floats
    full: bool
    step: int
    longest_list: int


class _Scratch(NamedTuple):
    panels: Floats
    table: Floats
    rows: Floats
    offsets: Floats
    weights: Floats
    pulls: Floats
    members: Integers


class Posteriors(NamedTuple):
    """What the pass finds for each row. An array that is not wanted has no rows."""

    labels: Integers
    log_densities: Floats
    responsibilities: Floats


@inlined
def _expect(job: _Problem, own: _Scratch, first: int, count: int, out: Posteriors) -> float:
    """Fill the table of responsibilities, and give the block's log likelihood."""
    width = lanes(own.panels, 2)
    likelihood = zeros(np.float64, width)
    for panel in range(turn(job.X, first, count, own.panels)):
        table, t = own.table[panel], panel * width
        if job.full:
            measure_full(own.panels[panel], job.means, job.factors, own.offsets, table)
        else:
            measure_diagonal(own.panels[panel], job.means, job.factors, table)
        densities, labels = normalise(table, job.peaks)
        likelihood += densities * load(own.weights, t, width)
        if len(out.labels):
            store_first(out.labels, first + t, convert(labels, np.int32), count - t)
        if len(out.log_densities):
            store_first(out.log_densities, first + t, densities, count - t)
        for lane in range(min(width, count - t) if len(out.responsibilities) else 0):
            for j in range(len(job.peaks)):
                out.responsibilities[first + t + lane, j] = table[j, lane]
    return total(likelihood)


@inlined
def _stage(X: Floats, first: int, count: int, rows: Floats) -> None:
    d, room, width = X.shape[1], rows.shape[1], lanes(rows, 2)
    for t in range(count):
        for left in range(0, d, width):
            values = load_first(X, (first + t) * d + left, width, d - left)
            store(rows, t * room + left, convert(values, np.float64))


@inlined
def _add_block(job: _Problem, own: _Scratch, first: int, count: int, sums: Moments) -> None:
    k, d, used, staged = len(job.peaks), job.X.shape[1], -(-count // lanes(own.rows, 2)), False
    for j in range(k):
        slot = first // job.step * k + j
        found, weight = find_pulls(own.table, j, used, own.weights, own.pulls)
        if not found:
            continue
        if sums.weights[slot] == 0:
            list_members(own.pulls, own.members[:1])
            for column in range(d):
                sums.anchors[slot, column] = job.X[first + own.members[0], column]
        sums.weights[slot] += weight
        if found > job.longest_list:
            add_panels(own.panels[:used], d, own.pulls, slot, sums, job.full)
            continue
        if not staged:
            _stage(job.X, first, count, own.rows)
        members, staged = own.members[:found], True
        list_members(own.pulls, members)
        if job.full:
            add_products(own.rows, members, own.pulls, slot, sums, own.offsets)
        else:
            add_squares(own.rows, members, own.pulls, slot, sums)


@kernel
def _sweep(
    tickets: Integers,
    worker: int,
    job: _Problem,
    scratch: _Scratch,
    likelihoods: Floats,
    sums: Moments,
    out: Posteriors,
) -> None:
    panels, table, rows, offsets, weights, pulls, members = scratch
    w, n = worker, len(job.X)
    own = _Scratch(panels[w], table[w], rows[w], offsets[w], weights[w], pulls[w], members[w])
    for start in claimed(tickets, n, job.step):
        for first in range(start, min(start + job.step, n), BLOCK):
            count = min(BLOCK, n - first)
            weigh(job.weights, 1.0, first, count, own.weights)
            likelihoods[start // job.step] += _expect(job, own, first, count, out)
            if len(sums.weights):
                _add_block(job, own, first, count, sums)


class MixturePass:
    """Rows and components, ready for one sweep."""

    def __init__(self, X: Floats, threads: int, gaussians: Gaussians) -> None:
        (k, d), factors = gaussians.means.shape, gaussians.factors
        self.X, self.threads, self.gaussians, self.full = X, threads, gaussians, factors.ndim == 3
        self.means = np.zeros((round_up(k, QUAD), d))
        self.means[:k] = gaussians.means
        self.height = round_up(d, QUAD) if self.full else 1
        self.factors = np.zeros((k if self.full else len(self.means), self.height, d))
        if self.full:
            self.factors[:, :d] = factors.mT
        else:
            self.factors[:k, 0] = factors

    def sums(self, weights: Floats | None) -> GaussianSums:
        """The log likelihood, and what each component's rows add up to."""
        likelihood, moments, _ = self._run(weights, None)
        totals, means, scatters = moments.pooled(*self.gaussians.means.shape, full=self.full)
        means[totals == 0] = self.gaussians.means[totals == 0]
        return GaussianSums(likelihood, totals, means, scatters)

    def by_row(self, field: Posterior) -> Array:
        """One field of `Posteriors`."""
        return getattr(self._run(None, field)[2], field)

    def _longest_list(self) -> int:
        """Past this many of a block's rows, adding all of them is cheaper than listing them."""
        d = self.X.shape[1]
        strips = -(-d // _WIDTH)
        cycles_for_all = BLOCK * 3 / _WIDTH * (d * (d + 1) / 2 if self.full else d)
        cycles_for_one = 5 + strips * (6 + (self.height / 2 + 8) * self.full)
        return int(cycles_for_all / cycles_for_one)

    def _run(self, weights: Floats | None, field: str | None) -> tuple[float, Moments, Posteriors]:
        (n, d), k = self.X.shape, len(self.gaussians.means)
        room = round_up(d, _WIDTH)
        step = rows_per_part(n, k * (self.height + 2) * room)
        likelihoods = np.zeros(-(-n // step))
        threads, parts = min(self.threads, len(likelihoods)), 0 if field else len(likelihoods)
        shapes = (
            (BLOCK // _WIDTH, d | 1, _WIDTH),  # odd strides use every set of the cache
            (BLOCK // _WIDTH, len(self.means) | 1, _WIDTH),
            (BLOCK, room),
            (2, BLOCK if self.full else 0, room),
            (BLOCK,),
            (BLOCK,),
        )
        reals = (private(threads, shape, np.float64) for shape in shapes)
        scratch = _Scratch._make((*reals, private(threads, (BLOCK,), np.int64)))
        tails = (), (room,), (room,), (self.height, room)
        sums = Moments._make(aligned_zeros((parts * k, *tail), np.float64) for tail in tails)
        rows = [n if name == field else 0 for name in Posteriors._fields]
        out = Posteriors(np.empty(rows[0], np.int32), np.empty(rows[1]), np.empty((rows[2], k)))
        weights = np.empty(0) if weights is None else weights
        peaks, longest = self.gaussians.peaks, self._longest_list()
        job = _Problem(self.X, weights, peaks, self.means, self.factors, self.full, step, longest)
        work = n * (2 * d + k * (4 + d * (self.height + 3) / _WIDTH))
        share(_sweep, job, scratch, likelihoods, sums, out, threads=threads, work=work)
        return float(likelihoods.sum()), sums, out
