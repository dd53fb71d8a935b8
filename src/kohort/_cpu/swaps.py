"""The swaps of k-medoids, priced for a strip of candidates at once: a candidate in each lane.

With a row's distances `near` and `second` to its two nearest medoids, and `d` to a candidate, the
row gains ``min(d - near, 0)`` whichever medoid leaves, and loses ``clip(d, near, second) - near``
more if its own medoid does. Neither has a branch.
"""

from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel, subroutine
from kohort._cpu.memory import (
    aligned_zeros,
    lanes,
    load,
    load_first,
    peek,
    round_up,
    store,
    store_first,
)
from kohort._cpu.pairwise import TAGS
from kohort._cpu.simd import convert, fma, maximum, minimum, sqrt, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import ROWS, consecutive, pack_panels, six, tile
from kohort._cpu.vector import REGISTER_BYTES
from kohort._types import Floats, Integers

SCREENED_METRICS = ("euclidean", "manhattan", "chebyshev")
_WIDTH = REGISTER_BYTES // 8
_ROOTS_PER_PART = 1 << 14
_LEAST_GAIN = 1e-12  # of the cost: smaller gains may be rounding, which could cycle


class Strip(NamedTuple):
    """Distances from every row to `width` candidates: the columns of `table` from `column` on."""

    table: Floats
    column: int
    width: int


class Ranking(NamedTuple):
    """For each row, its weight and its two nearest medoids."""

    weights: Floats
    labels: Integers
    distances: Floats


@kernel
def _roots(tickets: Integers, worker: int, values: Floats) -> None:
    width = lanes(values, 1)
    for first in claimed(tickets, values.size, _ROOTS_PER_PART):
        for at in range(first, min(first + _ROOTS_PER_PART, values.size), width):
            left = values.size - at
            store_first(values, at, sqrt(load_first(values, at, width, left)), left)


def take_roots(squares: Floats, threads: int) -> None:
    """Square roots in place."""
    share(_roots, squares, threads=threads, work=squares.size / 2)


@inlined
def _gain_and_loss(distances: Any, near: float, second: float) -> tuple[Any, Any]:
    d = convert(distances, np.float64)
    return minimum(d, near) - near, minimum(maximum(d, near), second) - near


@subroutine
def _add_row(strip: Strip, ranking: Ranking, row: int, weight: float, prices: Floats) -> None:
    """Add a row's losses to its medoid's line of `prices`, and its gains to the last line."""
    near, second, stride = ranking.distances[row, 0], ranking.distances[row, 1], prices.shape[1]
    losses, gains = ranking.labels[row, 0] * stride, (len(prices) - 1) * stride
    start = row * strip.table.shape[1] + strip.column
    for at in range(0, strip.width, _WIDTH):
        distances = load_first(strip.table, start + at, _WIDTH, strip.width - at)
        gain, loss = _gain_and_loss(distances, near, second)
        store(prices, gains + at, fma(gain, weight, load(prices, gains + at, _WIDTH)))
        store(prices, losses + at, fma(loss, weight, load(prices, losses + at, _WIDTH)))


@kernel
def _price(tickets: Integers, worker: int, strip: Strip, ranking: Ranking, parts: Floats) -> None:
    n = len(ranking.weights)
    for part in claimed(tickets, len(parts), 1):
        for row in range(part * n // len(parts), (part + 1) * n // len(parts)):
            _add_row(strip, ranking, row, ranking.weights[row], parts[part])


def price(strip: Strip, ranking: Ranking, k: int, threads: int) -> Floats:
    """Each candidate's k losses, and then its gain, as a column. Spare columns follow."""
    n = len(ranking.weights)
    count = min(max(n // max(8 * k, 512), 1), 32)
    parts = aligned_zeros((count, k + 1, round_up(strip.width, _WIDTH)), np.float64)
    share(_price, strip, ranking, parts, threads=threads, work=n * strip.width / 2)
    for part in parts[1:]:
        parts[0] += part
    return parts[0]


@kernel
def _screen(
    tickets: Integers,
    worker: int,
    tag: Any,
    is_squared: bool,
    X: Floats,
    panels: Floats,
    ranking: Ranking,
    scratch: Floats,
    changes: Floats,
) -> None:
    n, d, width, losses = len(ranking.weights), X.shape[1], lanes(panels, 2), scratch[worker]
    for panel in claimed(tickets, len(panels), 1):
        gains = zeros(np.float64, width)
        for label in range(len(losses)):
            store(losses, label * width, gains)
        for first in range(0, n, ROWS):
            start = six(zeros(panels.dtype, width))
            measured = tile(tag, start, X, consecutive(first, d), panels, panel)
            for r in range(min(ROWS, n - first)):
                row, distances = first + r, sqrt(measured[r]) if is_squared else measured[r]
                near, second = (
                    peek(ranking.distances, 2 * row),
                    peek(ranking.distances, 2 * row + 1),
                )
                weight, at = peek(ranking.weights, row), peek(ranking.labels, 2 * row) * width
                gain, loss = _gain_and_loss(distances, near, second)
                gains = fma(gain, weight, gains)
                store(losses, at, fma(loss, weight, load(losses, at, width)))
        least = load(losses, 0, width)
        for label in range(1, len(losses)):
            least = minimum(least, load(losses, label * width, width))
        store(changes, panel * width, gains + least)


@subroutine
def _rank_row(to_medoids: Floats, row: int, ranking: Ranking) -> None:
    nearest, runner_up, near, second = 0, 0, np.inf, np.inf
    for label, d in enumerate(to_medoids[row]):
        if d < near:
            nearest, runner_up, near, second = label, nearest, d, near
        elif d < second:
            runner_up, second = label, d
    ranking.labels[row, 0], ranking.labels[row, 1] = nearest, runner_up
    ranking.distances[row, 0], ranking.distances[row, 1] = near, second


@kernel
def _rank(to_medoids: Floats, ranking: Ranking) -> None:
    for row in range(len(to_medoids)):
        _rank_row(to_medoids, row, ranking)


@subroutine
def _is_worthwhile(to_candidate: Floats, leaving: int, ranking: Ranking) -> bool:
    """Price one swap afresh: running prices lose digits when a far row passes through them."""
    change = cost = 0.0
    for row, weight in enumerate(ranking.weights):
        near = ranking.distances[row, 0]
        staying = ranking.distances[row, 1] if ranking.labels[row, 0] == leaving else near
        change += weight * (min(to_candidate[row], staying) - near)
        cost += weight * near
    return change < -_LEAST_GAIN * cost


@subroutine
def _replace(
    leaving: int, column: Floats, to_medoids: Floats, ranking: Ranking, strip: Strip, prices: Floats
) -> None:
    """Put `column` in a medoid's place, and reprice only the rows whose ranking it touches."""
    for row, d in enumerate(column):
        to_medoids[row, leaving] = d
        was_ranked = ranking.labels[row, 0] == leaving or ranking.labels[row, 1] == leaving
        if was_ranked or d < ranking.distances[row, 1]:
            _add_row(strip, ranking, row, -ranking.weights[row], prices)
            _rank_row(to_medoids, row, ranking)
            _add_row(strip, ranking, row, ranking.weights[row], prices)


@kernel
def _swap_eagerly(
    strip: Strip,
    candidates: Integers,
    prices: Floats,
    medoids: Integers,
    to_medoids: Floats,
    ranking: Ranking,
    column: Floats,
) -> int:
    k, swaps = len(medoids), 0
    for lane in range(strip.width):
        leaving = 0
        for label in range(1, k):
            if prices[label, lane] < prices[leaving, lane]:
                leaving = label
        change, candidate = prices[leaving, lane] + prices[k, lane], candidates[lane]
        if change >= 0 or ranking.weights[candidate] == 0:
            continue
        for row in range(len(column)):
            column[row] = strip.table[row, strip.column + lane]
        if _is_worthwhile(column, leaving, ranking):
            _replace(leaving, column, to_medoids, ranking, strip, prices)
            medoids[leaving] = candidate
            swaps += 1
    return swaps


class Swaps:
    """Medoids, with what is needed to price their swaps. Takes over the `to_medoids` table."""

    def __init__(self, medoids: Integers, to_medoids: Floats, weights: Floats, threads: int):
        n = len(weights)
        self.medoids, self.threads = medoids.astype(np.intp), threads
        self.ranking = Ranking(weights, np.empty((n, 2), np.int32), np.empty((n, 2)))
        self._to_medoids, self._column = to_medoids, np.empty(n)
        _rank(to_medoids, self.ranking)

    @property
    def cost(self) -> float:
        """The weighted sum of each row's distance to its medoid."""
        return float(np.einsum("i,i->", self.ranking.weights, self.ranking.distances[:, 0]))

    def best_changes(self, strip: Strip) -> Floats:
        """The change in cost from each candidate's best swap."""
        prices = price(strip, self.ranking, len(self.medoids), self.threads)[:, : strip.width]
        return prices[:-1].min(axis=0) + prices[-1]

    def screen(self, X: Floats, metric: str) -> Floats:
        """`best_changes` for all the rows, straight off the tile, for the `SCREENED_METRICS`."""
        (n, d), panels = X.shape, pack_panels(X, self._to_medoids.dtype)
        padded, width = np.zeros((round_up(n, ROWS), d), panels.dtype), panels.shape[2]
        padded[:n], changes = X, np.empty(len(panels) * width)
        scratch = aligned_zeros((self.threads, len(self.medoids), width), np.float64)
        job = TAGS[metric], metric == "euclidean", padded, panels, self.ranking, scratch, changes
        share(_screen, *job, threads=self.threads, work=n * n * (d + 20) / width)
        return changes[:n]

    def swap_eagerly(self, strip: Strip, candidates: Integers) -> int:
        """Make each candidate's best swap in turn, if it pays."""
        prices = price(strip, self.ranking, len(self.medoids), self.threads)
        state = self.medoids, self._to_medoids, self.ranking, self._column
        return _swap_eagerly(strip, candidates, prices, *state)
