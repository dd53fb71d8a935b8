"""Where a map's units sit, how far apart they are, and how much each shares in another's wins."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy.linalg import toeplitz

from kohort._memory import require_memory
from kohort._types import Array, Floats, Integers

TOPOLOGIES = ("rectangular", "hexagonal")
LATTICE_METRICS = ("euclidean", "chebyshev", "manhattan")
NEIGHBOURHOODS = ("gaussian", "bubble", "cut_gaussian")
_BLOCK_VALUES = 1 << 20
_LEAST_RADIUS = 1e-3  # a Gaussian this narrow is exactly 0 at every other unit


@dataclass(frozen=True)
class Lattice:
    """Units numbered row-major, with neighbours 1 apart.

    A hexagonal lattice shifts its odd rows by half a step, so its *cells* count columns in halves.
    There, both ``"chebyshev"`` and ``"manhattan"`` count the steps from neighbour to neighbour.
    """

    shape: tuple[int, ...]
    hexagonal: bool = False
    toroidal: bool = False
    metric: str = "euclidean"

    def __len__(self) -> int:
        return math.prod(self.shape)

    @property
    def grid(self) -> tuple[int, ...]:
        """The number of cells along each axis."""
        return (self.shape[0], 2 * self.shape[1]) if self.hexagonal else self.shape

    @property
    def squared_spacing(self) -> tuple[float, ...]:
        """Between cells along each axis. Squares are exact, so a radius never misses by a bit."""
        return (0.75, 0.25) if self.hexagonal else (1.0,) * len(self.shape)

    def _cells_of(self, units: Integers) -> Integers:
        """Numbers outside the lattice continue it along the first axis."""
        row, within = np.divmod(units, len(self) // self.shape[0])
        cells = np.array([row, *np.unravel_index(within, (1, *self.shape[1:]))[1:]])
        if self.hexagonal:
            cells[1] = 2 * cells[1] + row % 2
        return cells

    @cached_property
    def cells(self) -> Integers:
        """Axes by units."""
        return self._cells_of(np.arange(len(self)))

    @property
    def positions(self) -> Floats:
        """Units by axes, as they would be drawn."""
        return self.cells.T * np.sqrt(self.squared_spacing)

    def gaps(self, axis: int, a: Integers, b: Integers) -> Integers:
        """The number of cells from `a` to `b`, the short way round a torus."""
        gaps = np.abs(a - b)
        return np.minimum(gaps, np.abs(self.grid[axis] - gaps)) if self.toroidal else gaps

    def squared_distances(self, a: Integers, b: Integers, metric: str | None = None) -> Floats:
        """Between units whose numbers broadcast together."""
        pairs = zip(self._cells_of(a), self._cells_of(b), strict=True)
        gaps = [self.gaps(axis, *pair) for axis, pair in enumerate(pairs)]
        metric = metric or self.metric
        if metric == "euclidean":
            terms = (s * gap**2 for s, gap in zip(self.squared_spacing, gaps, strict=True))
            return reduce(np.add, terms)
        if self.hexagonal:
            return np.maximum(gaps[0], (gaps[0] + gaps[1]) / 2) ** 2
        return reduce(np.add if metric == "manhattan" else np.maximum, gaps) ** 2.0

    def distance_table(self) -> tuple[Floats, Integers]:
        """A flat table, and where in it each unit's squared distances to all the units start.

        Sliding along the first axis changes no distance, so most units share their entries.
        """
        k = len(self)
        period = k // self.shape[0] * (2 if self.hexagonal else 1)
        slid, own = np.divmod(np.arange(k), period)
        before = int(slid[-1]) * period
        what = f"The neighbourhoods of a map of shape {self.shape}"
        require_memory(48 * period * (before + k), what, "Put the longest side first in shape.")
        table = self.squared_distances(np.arange(min(period, k))[:, None], np.arange(-before, k))
        return table.ravel(), own * (before + k) + before - slid * period

    def edges(self) -> Integers:
        """Each pair of units that are 1 apart, once: 2 by pairs."""
        steps = [(0, 2), (1, 1), (1, -1)] if self.hexagonal else np.eye(len(self.shape), dtype=int)
        units, limits = np.arange(len(self)), np.array(self.grid)[:, None]
        numbers = np.empty(self.grid, np.intp)
        numbers[*self.cells] = units
        codes = []
        for step in steps:
            ends = self.cells + np.array(step)[:, None]
            others = numbers[*(ends % limits)]
            kept = (((ends >= 0) & (ends < limits)).all(axis=0) | self.toroidal) & (others != units)
            codes.append((np.minimum(units, others) * len(self) + np.maximum(units, others))[kept])
        return np.array(np.divmod(np.unique(np.concatenate(codes)), len(self)))

    def touch(self, a: Integers, b: Integers) -> Array:
        """Whether units are neighbours, diagonal ones included."""
        return self.squared_distances(a, b, "chebyshev") <= 1


class Neighbourhood:
    """One of the `NEIGHBOURHOODS` on a lattice."""

    def __init__(self, lattice: Lattice, kind: str) -> None:
        self.lattice, self.fades, self.is_cut = lattice, kind != "bubble", kind != "gaussian"

    @cached_property
    def table(self) -> tuple[Floats, Integers]:
        """See `Lattice.distance_table`."""
        return self.lattice.distance_table()

    def profile(self, radii: Floats | float) -> tuple[Floats, Floats]:
        """At squared distance s, a share is ``exp(slope * s)`` up to ``s = reach`` and 0 beyond."""
        squares = np.maximum(radii, _LEAST_RADIUS) ** 2
        slopes = -0.5 / squares if self.fades else np.zeros_like(squares)
        return slopes, squares if self.is_cut else np.full_like(squares, np.inf)

    def shares(self, squared_distances: Floats, radius: float) -> Floats:
        """How much of a winner's update reaches units at some distances from it."""
        slope, reach = self.profile(radius)
        return np.exp(slope * squared_distances) * (squared_distances <= reach)

    def spread(self, values: Floats, radius: float) -> Floats:
        """For each unit, the sum of all units' `values` by their shares."""
        lattice, k = self.lattice, len(self.lattice)
        if self.is_cut or (lattice.metric != "euclidean" and len(lattice.shape) > 1):
            table, starts = self.table
            shares = np.lib.stride_tricks.sliding_window_view(self.shares(table, radius), k)
            blocks = np.array_split(starts, -(-k * k // _BLOCK_VALUES))
            return np.concatenate([shares[block] @ values for block in blocks])
        grid = np.zeros((*lattice.grid, values.shape[1]))  # a Gaussian separates by axis
        grid[*lattice.cells] = values
        for axis, spacing in enumerate(lattice.squared_spacing):
            cells = np.arange(lattice.grid[axis])
            along = self.shares(spacing * lattice.gaps(axis, cells, cells[0]) ** 2, radius)
            grid = np.moveaxis(toeplitz(along) @ np.moveaxis(grid, axis, -2), -2, axis)
        return grid[*lattice.cells]
