"""Fuzzy c-means (Bezdek 1981), with or without a Gaussian kernel (Zhang & Chen 2003)."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kohort._algorithms.driver import Run, Stopping, drive
from kohort._passes import Fuzziness, FuzzySums
from kohort._rows.base import Rows
from kohort._types import Floats


class FuzzyState(NamedTuple):
    """One iteration: the objective before it, and where it moved the centres."""

    cost: float
    updated: Floats
    change: float


class FuzzyClustering(NamedTuple):
    """Final centres, their objective, and how far the rows that pull on them lie."""

    centres: Floats
    fuzziness: Fuzziness
    objective: float
    radius: float
    run: Run[FuzzyState]


def fuzzy_sums(rows: Rows, centres: Floats, fuzziness: Fuzziness) -> FuzzySums:
    """Share out every row, and sum up its pull on each centre."""
    return rows.reduce(lambda shard: shard.fuzzy_sums(centres, fuzziness))


def _radius(sums: FuzzySums, sigma: float | None) -> float:
    """The root mean square distance of rows from the centres that they pull on."""
    weight = float(sums.weights.sum())
    mean_cost = sums.objective / weight if weight else 0.0
    return math.sqrt(mean_cost) if sigma is None else sigma * math.sqrt(min(mean_cost, 1))


def _spread(sums: FuzzySums, sigma: float | None) -> float:
    """The root mean square distance of rows from their mean, but at most ten radii.

    One far group can make up nearly all the variance, and would stop the others too soon.
    """
    shares, radius = sums.weights / (sums.weights.sum() or 1), _radius(sums, sigma)
    between = sums.means - np.einsum("i,ij->j", shares, sums.means)
    return min(math.sqrt(np.einsum("i,ij,ij->", shares, between, between) + radius**2), 10 * radius)


def fuzzy_c_means(rows: Rows, centres: Floats, fuzziness: Fuzziness) -> Iterator[FuzzyState]:
    """Yield the state after each iteration. `change` is the longest move over the data's spread."""
    while True:
        sums = fuzzy_sums(rows, centres, fuzziness)
        updated = sums.means.astype(rows.dtype).astype(np.float64)
        move = float(np.linalg.norm(updated - centres, axis=1).max())
        spread = _spread(sums, fuzziness.sigma)
        yield FuzzyState(sums.objective, updated, move and (move / spread if spread else np.inf))
        centres = updated


def settle(
    rows: Rows, start: Floats, fuzziness: Fuzziness, stopping: Stopping, progress: str | None = None
) -> FuzzyClustering:
    """Iterate to the end, and price the centres reached."""
    run = drive(fuzzy_c_means(rows, start, fuzziness), stopping, progress)
    sums = fuzzy_sums(rows, run.state.updated, fuzziness)
    radius = _radius(sums, fuzziness.sigma)
    return FuzzyClustering(run.state.updated, fuzziness, sums.objective, radius, run)
