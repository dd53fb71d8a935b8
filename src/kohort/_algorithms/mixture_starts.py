"""The ways to choose the mixture that EM starts from."""

import math
from typing import NamedTuple

import numpy as np

from kohort._algorithms import covariances
from kohort._algorithms.covariances import Floor
from kohort._algorithms.driver import Stopping, drive
from kohort._algorithms.kmeans import Search, kmeans
from kohort._algorithms.lloyd import Clustering, hard_sums
from kohort._algorithms.mixture import Mixture, expectation_maximisation, gaussian_sums, maximise
from kohort._algorithms.sampling import sample
from kohort._algorithms.seeding import seed
from kohort._passes import Gaussians, GaussianSums, HardSums
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats

INITS = ("kmeans", "k-means++", "random", "random_from_data")
_SHARPNESS = 1e5
_UNLIKE_SCALES = 2
_ROUGHLY = Stopping(max_iter=30, tol=1e-4)
_TRIAL = Stopping(max_iter=10, tol=1e-3)


class Given(NamedTuple):
    """The parameters that the user has fixed for the start."""

    weights: Floats | None
    means: Floats | None
    factors: Floats | None


def _round(centres: Floats, widths: Floats | float, form: str) -> Gaussians:
    """Equal components, with these standard deviations along the columns."""
    k, d = centres.shape
    factor = (np.eye(d) if covariances.has_matrices(form) else np.ones(d)) / widths
    return Gaussians(np.full(k, 1 / k), centres, np.broadcast_to(factor, (k, *factor.shape)))


def _narrow(centres: Floats, sums: HardSums) -> float:
    """A width at which each row belongs to its nearest centre alone."""
    radius = math.sqrt(sums.costs.sum() / sums.weights.sum())
    return (radius or float(np.ptp(centres, axis=0).max()) or 1) / _SHARPNESS


def _cells(found: Clustering, scales: Floats | float, form: str) -> Gaussians:
    """The partition that k-means found with the columns divided by `scales`."""
    return _round(found.centres * scales, _narrow(found.centres, found.sums) * scales, form)


def _pool_size(k: int, d: int) -> int:
    return max(1024, 64 * k, 4 * k * d)


def _scales(pool: MemoryRows) -> Floats:
    """The columns' ranges, over the greatest. A constant column gets 1.

    Standard deviations would blow up noise and rare values (Milligan & Cooper 1988).
    """
    scales = np.ptp(pool.shard.bounding_box(), axis=0)
    return np.where(scales > 0, scales / (scales.max() or 1), 1)


def _trial_cost(pool: Rows, cells: Gaussians, form: str, floor: Floor) -> float:
    start = maximise(gaussian_sums(pool, cells), form, floor)
    return drive(expectation_maximisation(pool, start, floor), _TRIAL).state.cost


def _kmeans_cells(
    rows: Rows, k: int, form: str, rng: np.random.Generator, search: Search
) -> Gaussians:
    """k-means on the columns as they are or scaled alike, whichever gives the likelier mixture.

    The first follows whichever column has the smallest unit. The second ignores units,
    even where they are the same in every column and tell which ones matter.
    """
    found = kmeans(rows, k, rng, search=search, stopping=_ROUGHLY)
    cells = _cells(found, 1.0, form)
    if form == "spherical" or k == 1:
        return cells
    pool = sample(rows, _pool_size(k, rows.shape[1]), rng, found.centres)
    scales = _scales(pool)
    if scales.min() * _UNLIKE_SCALES > 1:
        return cells
    rescaled = rows.like(pool.X / scales.astype(pool.X.dtype), pool.weights)
    rival = _cells(kmeans(rescaled, k, rng, search=search, stopping=_ROUGHLY), scales, form)
    floor = covariances.floor_for(pool, None)
    gain = _trial_cost(pool, cells, form, floor) - _trial_cost(pool, rival, form, floor)
    return rival if gain > _TRIAL.tol else cells


def _random_sums(rows: Rows, k: int, form: str, rng: np.random.Generator) -> GaussianSums:
    """The sums under random responsibilities, on a sample."""
    pool = sample(rows, _pool_size(k, rows.shape[1]), rng)
    pulls = rng.random((k, len(pool)))
    pulls *= (1 if pool.weights is None else pool.weights) / pulls.sum(axis=0)
    whole = _round(pool.take(np.arange(1)), pool.magnitude or 1, form)
    parts = [gaussian_sums(pool.like(pool.X, own), whole) for own in pulls]
    fields = zip(*((part.weights, part.means, part.scatters) for part in parts), strict=True)
    return GaussianSums(0, *map(np.concatenate, fields))


def _sums(
    rows: Rows, k: int, form: str, init: str, rng: np.random.Generator, *, refine: bool
) -> GaussianSums:
    if init == "random":
        return _random_sums(rows, k, form, rng)
    if init == "kmeans":
        return gaussian_sums(rows, _kmeans_cells(rows, k, form, rng, Search(refine=refine)))
    means = seed(rows, k, "random" if init == "random_from_data" else init, "euclidean", rng)
    sums = _sums_around(rows, means, form)
    sums.means = means
    return sums


def _sums_around(rows: Rows, means: Floats, form: str) -> GaussianSums:
    width = _narrow(means, hard_sums(rows, means, "euclidean"))
    return gaussian_sums(rows, _round(means, width, form))


def start(
    rows: Rows,
    k: int,
    form: str,
    floor: Floor,
    init: str,
    given: Given,
    rng: np.random.Generator,
    *,
    refine: bool,
) -> Mixture:
    """What is `given`, and the rest from one of the `INITS` or from the rows nearest each mean."""
    weights, means, factors = given
    if weights is None or means is None or factors is None:
        if means is None:
            sums = _sums(rows, k, form, init, rng, refine=refine)
        else:
            sums = _sums_around(rows, means, form)
        means = sums.means if means is None else means
        if weights is None:
            weights = sums.weights / sums.weights.sum() if sums.weights.all() else np.full(k, 1 / k)
        if factors is None:
            return maximise(sums, form, floor)._replace(weights=weights, means=means)
    return Mixture(form, weights, means, covariances.covariances_of_factors(factors, form), factors)
