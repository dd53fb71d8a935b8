"""The pass of fuzzy c-means. Memberships exist for one block of rows at a time."""

import math
from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.blocks import BLOCK, private, rows_per_part, turn, weigh
from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.memberships import fuzzify, kernel_cost
from kohort._cpu.memory import LANES, lanes, load, peek, round_up, store
from kohort._cpu.pairwise import working_dtype
from kohort._cpu.simd import fma, total, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import ROWS, Squares, consecutive, six, tile
from kohort._passes import Fuzziness, FuzzySums
from kohort._types import Floats, Integers

_FLOAT32_EXPONENT = 40  # float32 has room for numbers within e to this power of 1, and products


class _Problem(NamedTuple):
    X: Floats
    weights: Floats
    unit: float
    centres: Floats  # padded to whole tiles
    k: int
    m: float
    gamma: float
    step: int


class _Scratch(NamedTuple):
    panels: Floats
    weights: Floats
    tables: Floats  # costs, memberships and pulls, each panels by centres by lanes


class _Output(NamedTuple):
    objectives: Floats
    moments: Floats  # a column more than X, for the pulls
    memberships: Floats  # if it has rows, it is filled instead of the sums


@inlined
def _measure(panels: Floats, panel: int, centres: Floats, costs: Floats) -> None:
    (room, d), width = centres.shape, lanes(panels, 2)
    start = six(zeros(costs.dtype, width))
    for j in range(0, room, ROWS):
        squares = tile(Squares(), start, centres, consecutive(j, d), panels, panel)
        for r in range(ROWS):
            store(costs, (panel * room + j + r) * width, squares[r])


@inlined
def _add_moments(
    panels: Floats, used: int, centres: Floats, k: int, pulls: Floats, moments: Floats
) -> None:
    """Add each row's offset from each centre, times its pull. Three centres share each load."""
    (room, d), width = centres.shape, lanes(panels, 2)
    for j in range(0, k, 3):
        for column in range(d):
            at = j * d + column
            u, v, w = peek(centres, at), peek(centres, at + d), peek(centres, at + 2 * d)
            a = b = c = zeros(pulls.dtype, width)
            for panel in range(used):
                x, own = load(panels, (panel * d + column) * width, width), panel * room + j
                a = fma(load(pulls, own * width, width), x - u, a)
                b = fma(load(pulls, (own + 1) * width, width), x - v, b)
                c = fma(load(pulls, (own + 2) * width, width), x - w, c)
            moments[j, column] += total(a)
            moments[j + 1, column] += total(b)
            moments[j + 2, column] += total(c)


@kernel
def _sweep(tickets: Integers, worker: int, job: _Problem, scratch: _Scratch, out: _Output) -> None:
    panels, weights = scratch.panels[worker], scratch.weights[worker]
    tables = scratch.tables[worker]
    costs, shares, pulls = tables[0], tables[1], tables[2]
    n, k, room, width = len(job.X), job.k, len(job.centres), lanes(panels, 2)
    for start in claimed(tickets, n, job.step):
        moments, objective = out.moments[start // job.step], 0.0
        for first in range(start, min(start + job.step, n), BLOCK):
            count = min(BLOCK, n - first)
            used = turn(job.X, first, count, panels)
            weigh(job.weights, job.unit, first, count, weights)
            by_lane = zeros(costs.dtype, width)
            for panel in range(used):
                at, weight = panel * room * width, load(weights, panel * width, width)
                _measure(panels, panel, job.centres, costs)
                for here in range(at, at + k * width if job.gamma else at, width):
                    store(costs, here, kernel_cost(load(costs, here, width), job.gamma))
                by_lane += weight * fuzzify(costs, shares, pulls, at, width, k, job.m)
                for here in range(at, at + k * width, width):
                    pull = load(pulls, here, width) * weight
                    store(pulls, here, pull * (1 - load(costs, here, width)) if job.gamma else pull)
            if len(out.memberships):
                for t in range(count):
                    for j in range(k):
                        out.memberships[first + t, j] = shares[t // width, j, t % width]
                continue
            objective += total(by_lane)
            for j in range(k):
                summed = zeros(pulls.dtype, width)
                for panel in range(used):
                    summed += load(pulls, (panel * room + j) * width, width)
                moments[j, -1] += total(summed)
            _add_moments(panels, used, job.centres, k, pulls, moments)
        out.objectives[start // job.step] = objective


def fuzzy_dtype(
    dtype: np.dtype[Any], magnitude: float, centres: Floats, fuzziness: Fuzziness
) -> np.dtype[Any]:
    """The rows' own type, unless costs or pulls would leave the range of float32."""
    m, sigma = fuzziness
    if max(m * math.log(len(centres)), 2 * abs(math.log(sigma or 1))) > _FLOAT32_EXPONENT:
        return np.dtype(np.float64)
    return working_dtype(dtype, max(magnitude, float(abs(centres).max())))


class FuzzyPass:
    """Rows and centres, ready for one sweep. `magnitude` bounds the absolute values in `X`."""

    def __init__(
        self, X: Floats, magnitude: float, threads: int, centres: Floats, fuzziness: Fuzziness
    ) -> None:
        (k, d), (m, sigma) = centres.shape, fuzziness
        self.X, self.threads, self.k, self.m = X, threads, k, float(m)
        self.gamma = 0.0 if sigma is None else float(sigma) ** -2
        self.dtype = fuzzy_dtype(X.dtype, magnitude, centres, fuzziness)
        self.centres = np.zeros((round_up(k, ROWS), d), self.dtype)
        self.centres[:k] = centres

    def sums(self, weights: Floats | None) -> FuzzySums:
        """The objective, and each centre's pull and the mean that it pulls to."""
        unit = 1.0 if weights is None else float(weights.max()) or 1.0  # weights may outrun float32
        out = self._run(np.empty(0) if weights is None else weights, unit, 0)
        summed = out.moments[:, : self.k].sum(axis=0)
        objective = float(out.objectives.sum())
        return FuzzySums.of_moments(objective, summed, self.centres[: self.k], unit)

    def memberships(self) -> Floats:
        """The rows-by-centres table."""
        return self._run(np.empty(0), 1.0, len(self.X)).memberships

    def _run(self, weights: Floats, unit: float, kept_rows: int) -> _Output:
        n, (room, d), dtype = len(self.X), self.centres.shape, self.dtype
        step, width = rows_per_part(n, room * d), 8 * LANES // dtype.itemsize
        parts = -(-n // step)
        threads = min(self.threads, parts)
        job = _Problem(self.X, weights, unit, self.centres, self.k, self.m, self.gamma, step)
        scratch = _Scratch(
            private(threads, (BLOCK // width, d, width), dtype),
            private(threads, (BLOCK,), dtype),
            private(threads, (3, BLOCK // width, room, width), dtype),
        )
        moments = private(parts, (room, d + 1), np.float64)
        out = _Output(np.zeros(parts), moments, np.empty((kept_rows, self.k), dtype))
        share(_sweep, job, scratch, out, threads=threads, work=n * (d + room * (d + 8) * 4 / width))
        return out
