"""What a map takes from the data when it is not told: its shape, its start and its schedules."""

import math
from functools import cached_property

import numpy as np

from kohort._algorithms.eigen import leading_axes
from kohort._algorithms.lattice import Lattice, Neighbourhood
from kohort._algorithms.sampling import sample
from kohort._algorithms.som import Schedule
from kohort._rows.base import Rows
from kohort._types import Floats

RATES = 0.5, 0.01
BATCH_EPOCHS = 50
HASTY_EPOCHS = 15
"""In so few, the units leap too far for the search to gain from keeping bounds."""
LEAST_STREAM_SHAPE = 10, 10
_MOST_UNITS = 1600
_MOST_ASPECT = 3
_SLANT = math.pi / 20
_STEPS_PER_UNIT = 500  # Kohonen's rule of thumb
_LAST_RADIUS = 0.95
_ORDERING = 0.75  # the share of training in which the radius shrinks
_STREAM_ORDERING_STEPS = 10  # for each unit


class Survey:
    """The centre and the principal axes of a sample of the rows, found when first asked for."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    @cached_property
    def _sample(self) -> tuple[Floats, Floats, float]:
        """Points, their shares of the weight, and how many rows each stands for."""
        size = min(max(2**19 // self.rows.shape[1], 256), 2048)
        pool = sample(self.rows, size, np.random.default_rng(0))
        weights = np.ones(len(pool)) if pool.weights is None else pool.weights
        present = np.flatnonzero(weights)
        return pool.take(present), weights[present] / weights.sum(), len(self.rows) / len(pool)

    def axes(self, count: int) -> tuple[Floats, Floats]:
        """The mean, and `count` axes as long as the standard deviations along them."""
        points, shares, _ = self._sample
        mean = points[0] + np.einsum("i,ij->j", shares, points - points[0])
        spread = (points - mean) * np.sqrt(shares)[:, None]
        return mean, leading_axes(lambda basis: spread.T @ (spread @ basis), len(mean), count)

    def shape(self, *, even_rows: bool) -> tuple[int, int]:
        """About 5√n units for n distinct rows, in the data's proportions (Vesanto et al. 2000)."""
        points, _, rows_per_point = self._sample
        distinct = len({point.tobytes() for point in points}) * rows_per_point
        units = min(5 * math.sqrt(distinct), distinct, _MOST_UNITS)
        long, short = np.linalg.norm(self.axes(2)[1], axis=1)
        aspect = min(long / short, _MOST_ASPECT) if short else _MOST_ASPECT
        rows = math.ceil(math.sqrt(units * aspect)) if units > 1 else 1
        return rows + (even_rows and rows % 2), max(round(units / rows), 1) if short else 1

    def principal_grid(self, lattice: Lattice) -> Floats:
        """A flat codebook, its longest side along the first principal axis."""
        mean, axes = self.axes(len(lattice.shape))
        for missing in np.flatnonzero(~axes.any(axis=1)):  # rounding would choose among equal units
            axes[missing] = axes[0] * _SLANT**missing
        positions = lattice.positions - lattice.positions.mean(axis=0)
        positions /= np.where(positions.any(axis=0), positions.std(axis=0), 1)
        longest_first = np.argsort(-np.array(lattice.shape), kind="stable")
        return mean + np.einsum("ia,aj->ij", positions[:, longest_first], axes)


def online_epochs(units: int, epoch_length: int) -> int:
    """Enough epochs for every unit to settle."""
    return max(2, -(-_STEPS_PER_UNIT * units // epoch_length))


def default_radii(neighbourhood: Neighbourhood, *, ordered: bool) -> tuple[float, float]:
    """From wide enough to order the map, to the least that keeps neighbours alike.

    A Gaussian just under 1 balances the two errors. It would draw a small map together.
    """
    side = max(neighbourhood.lattice.shape)
    end = _LAST_RADIUS * min(1, math.sqrt(side / 10))
    start = side * (0.25 if ordered else 0.75)  # from less, a tangled map may stay twisted
    if neighbourhood.is_cut:
        start, end = 1.5 * start, 1.5 * end
    return max(start, end), end


def linear(start: float, end: float, steps: int) -> Schedule:
    """The textbook's schedule, which approaches `end` without reaching it."""
    return lambda step: start + (end - start) * step / steps


def settling(start: float, end: float, steps: int) -> Schedule:
    """Shrinks by a constant factor a step while the map orders itself, then stays at `end`."""
    shrinking = int(_ORDERING * steps)
    return lambda step: end * (start / end) ** (np.maximum(shrinking - step, 0) / max(shrinking, 1))


def streaming(
    radii: tuple[float, float], rates: tuple[float, float], units: int, done: int
) -> tuple[Schedule, Schedule]:
    """The radius and the rate for a stream of unknown length, `done` rows into it.

    The radius falls during a short ordering phase; the rate falls like that of a running mean.
    """
    ordering = _STREAM_ORDERING_STEPS * units

    def rate(step: Floats) -> Floats:
        return rates[1] + (rates[0] - rates[1]) / (1 + (done + step) / (2 * units))

    return lambda step: np.interp(done + step, (0, ordering), radii), rate
