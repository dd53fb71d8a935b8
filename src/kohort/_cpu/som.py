"""Online training of a map, with a unit in each lane.

One sweep over the codebook moves the units within reach of the last winner and finds the next.
"""

from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.elementary import exp
from kohort._cpu.exact import prefetch_row
from kohort._cpu.memory import aligned_zeros, lanes, load, load_first, peek, round_up, store
from kohort._cpu.pairwise import TAGS, working_dtype
from kohort._cpu.simd import bits, fma, maximum, minimum, smallest, splat, sqrt, total, where, zeros
from kohort._cpu.tile import Products, pack_panels, step
from kohort._types import Floats, Integers

_AHEAD = 4
_TINY = 1e-36


class Steps(NamedTuple):
    """A unit at squared distance s <= reach from the winner moves by ``rate * exp(slope * s)``."""

    rates: Floats
    slopes: Floats
    reaches: Floats


class _Map(NamedTuple):
    panels: Floats
    origin: Floats
    numbers: Floats
    padding: Floats
    """Infinite in the lanes beyond the last unit."""
    table: Floats
    starts: Integers


@inlined
def _stage(X: Floats, row: int, origin: Floats, staged: Floats, at: int) -> Any:
    """Copy a row, less the origin, and return its squared length."""
    d, width = X.shape[1], lanes(X, 1)
    squares = zeros(X.dtype, width)
    for j in range(0, d, width):
        x = load_first(X, row * d + j, width, d - j) - load(origin, j, width)
        store(staged, at + j, x)
        squares = fma(x, x, squares)
    return total(squares)


@inlined
def _move_and_measure(
    tag: Any, panels: Floats, panel: int, pulls: Any, staged: Floats, old: int, new: int
) -> Any:
    """Pull a panel towards the old row. Return its costs to the new row, and its squared lengths.

    Only the cosine reads the lengths; the compiler drops them for every other metric.
    """
    d, width = panels.shape[1], lanes(panels, 2)
    costs = lengths = zeros(panels.dtype, width)
    moves = bits(pulls > 0) != 0
    for j in range(d):
        units = load(panels, (panel * d + j) * width, width)
        if moves:
            units = fma(pulls, peek(staged, old + j) - units, units)
            store(panels, (panel * d + j) * width, units)
        costs, lengths = step(tag, costs, peek(staged, new + j), units), fma(units, units, lengths)
    return costs, lengths


@kernel
def _train(
    tag: Any, cosine: bool | None, X: Floats, order: Integers, steps: Steps, som: _Map, rows: Floats
) -> float:
    panels, width, last = som.panels, lanes(som.panels, 2), len(order) - 1
    old, new, start, cost = 0, len(som.origin), 0, 0.0
    rate, slope, reach = steps.rates[0], steps.slopes[0], -steps.reaches[0]  # nothing moves yet
    for t in range(last + 2):  # one more sweep makes the last move
        prefetch_row(X, order[min(t + _AHEAD, last)])
        length = _stage(X, order[min(t, last)], som.origin, rows, new)
        winners = zeros(panels.dtype, width)
        best = splat(np.inf, winners)
        for panel in range(len(panels)):
            squares, pulls = load(som.table, start + panel * width, width), splat(0, best)
            if bits(squares <= reach):
                pulls = exp(squares * slope) * rate if slope < 0 else splat(rate, best)
                pulls = where(squares <= reach, pulls, 0)
            costs, lengths = _move_and_measure(tag, panels, panel, pulls, rows, old, new)
            if cosine is not None:
                costs = 1 - costs / (sqrt(maximum(lengths, _TINY)) * np.sqrt(length))
            costs += load(som.padding, panel * width, width)
            winners = where(costs < best, load(som.numbers, panel * width, width), winners)
            best = minimum(best, costs)
        if t <= last:
            least = smallest(best)
            start = peek(som.starts, int(smallest(where(best == least, winners, np.inf))))
            rate, slope, reach = peek(steps.rates, t), peek(steps.slopes, t), peek(steps.reaches, t)
            old, new, cost = new, old, cost + least
    return cost


class OnlineMap:
    """A codebook in training. `table` and `starts` give the squared distances on its lattice."""

    def __init__(
        self, codebook: Floats, metric: str, dtype: np.dtype[Any], table: Floats, starts: Integers
    ) -> None:
        (self.k, self.d), self.cosine = codebook.shape, metric == "cosine" or None
        self.tag = Products() if self.cosine else TAGS[metric]
        self.dtype = working_dtype(dtype, float(np.abs(codebook).max()))
        origin = aligned_zeros((round_up(self.d, 16),), self.dtype)
        if not self.cosine:  # far from the origin, small moves would be rounded away
            origin[: self.d] = np.partition(codebook, self.k // 2, axis=0)[self.k // 2]
        panels = pack_panels(codebook - origin[: self.d], self.dtype)
        numbers = np.arange(panels.size // self.d, dtype=self.dtype)
        padding = np.where(numbers < self.k, 0, np.inf).astype(self.dtype)
        table = np.r_[table, np.full(panels.shape[2], np.inf)].astype(self.dtype)
        self.map = _Map(panels, origin, numbers, padding, table, starts)
        self.staged = aligned_zeros((2 * len(origin),), self.dtype)

    def train(self, X: Floats, order: Integers, steps: Steps) -> float:
        """Present some rows of `X`, which has this map's `dtype`. Return their winners' cost."""
        # Beyond this reach, a Gaussian moves a unit by less than its rounding.
        faded = np.log(np.finfo(self.dtype).eps / 2) / np.minimum(steps.slopes, -_TINY)
        steps = steps._replace(reaches=np.minimum(steps.reaches, faded))
        steps = Steps(*(values.astype(self.dtype, copy=False) for values in steps))
        return _train(self.tag, self.cosine, X, order, steps, self.map, self.staged)

    @property
    def codebook(self) -> Floats:
        """Units by columns."""
        units = self.map.panels.transpose(0, 2, 1).reshape(-1, self.d)[: self.k]
        return np.add(units, self.map.origin[: self.d], dtype=np.float64, order="C")
