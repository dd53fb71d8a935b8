"""Expectation-maximisation for a mixture of Gaussians (Dempster, Laird & Rubin 1977)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kohort._algorithms import covariances
from kohort._algorithms.covariances import Floor
from kohort._passes import Gaussians, GaussianSums, Shard
from kohort._rows.base import Rows
from kohort._types import Floats, Integers

_LEAST_SHARE = 10 * np.finfo(float).eps


class Mixture(NamedTuple):
    """Parameters in float64. Covariances and their `factors` have the shape of their `form`."""

    form: str
    weights: Floats
    means: Floats
    covariances: Floats
    factors: Floats

    @property
    def gaussians(self) -> Gaussians:
        """What the passes take."""
        factors = covariances.for_each_component(self.factors, self.form, *self.means.shape)
        return Gaussians(self.weights, self.means, factors)

    @property
    def free_parameters(self) -> int:
        """How many numbers define the mixture."""
        k, d = self.means.shape
        return k - 1 + k * d + covariances.free_parameters(self.form, k, d)

    def survives(self, dtype: np.dtype[Any]) -> bool:
        """Whether a narrower type has the range for the variances and the digits for the means."""
        factors, info = abs(self.gaussians.factors), np.finfo(dtype)
        sharpest = factors.max(axis=2) if factors.ndim == 3 else factors
        in_range = info.tiny**0.4 < sharpest.min() and sharpest.max() < info.max**0.4
        return bool(
            in_range and (abs(self.means.astype(dtype) - self.means) * sharpest).max() < 0.01
        )

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Integers]:
        """Random rows, in the order of their components, and those components."""
        (k, d), counts = self.means.shape, rng.multinomial(n, self.weights / self.weights.sum())
        roots = covariances.roots_of_factors(self.factors, self.form)
        roots, X = covariances.for_each_component(roots, self.form, k, d), rng.normal(size=(n, d))
        blocks = np.split(X, counts.cumsum()[:-1])
        for block, mean, root in zip(blocks, self.means, roots, strict=True):
            block[:] = mean + (block @ root if root.ndim == 2 else block * root)
        return X, np.repeat(np.arange(k), counts)


class MixtureState(NamedTuple):
    """One iteration: the mean log likelihood before it, negated, and the parameters after it."""

    cost: float
    updated: Mixture
    change: float


def gaussian_sums(rows: Rows, gaussians: Gaussians) -> GaussianSums:
    """Share out every row, and sum up each component."""
    return rows.reduce(lambda shard: shard.gaussian_sums(gaussians))


def log_likelihood(rows: Rows, gaussians: Gaussians) -> float:
    """The weighted sum of the rows' log densities."""

    def summed(shard: Shard) -> float:
        densities = shard.posterior(gaussians, "log_densities")
        return float((densities if shard.weights is None else densities * shard.weights).sum())

    return rows.reduce(summed)


def maximise(sums: GaussianSums, form: str, floor: Floor) -> Mixture:
    """The M step. A component without rows keeps its mean and takes the pooled covariance."""
    shares = np.maximum(sums.weights / sums.weights.sum(), _LEAST_SHARE)
    estimated = covariances.estimate(sums, form, floor)
    factors = covariances.precision_factors(estimated, form)
    return Mixture(form, shares / shares.sum(), sums.means, estimated, factors)


def expectation_maximisation(
    rows: Rows, mixture: Mixture, floor: Floor, last_cost: float = np.inf
) -> Iterator[MixtureState]:
    """Yield the state after each iteration. `change` is that of the mean log likelihood."""
    while True:
        sums = gaussian_sums(rows, mixture.gaussians)
        cost = -sums.log_likelihood / float(sums.weights.sum())
        mixture = maximise(sums, mixture.form, floor)
        yield MixtureState(cost, mixture, abs(cost - last_cost))
        last_cost = cost
