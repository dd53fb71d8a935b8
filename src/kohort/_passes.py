"""The contract between the algorithms and the back ends: the passes and what they return."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from kohort._metrics import Metric
from kohort._types import Array, Floats, Integers, Matrix


@dataclass(slots=True)
class HardSums:
    """What each centre's nearest rows add up to. Rows of weight 0 count for nothing."""

    counts: Floats
    weights: Floats
    costs: Floats
    means: Floats
    """Means rather than sums, which lose digits far from the origin. Empty clusters: the centre."""

    def __add__(self, other: Self) -> "HardSums":
        weights = self.weights + other.weights
        means = _joint_means(self.means, other.means, _share(other.weights, weights))
        return HardSums(self.counts + other.counts, weights, self.costs + other.costs, means)


class Fuzziness(NamedTuple):
    """The exponent of the memberships ``u``, and the width of the kernel, if there is one.

    A row's dissimilarity ``e`` to a centre is the squared distance ``s``, or ``1 - K`` with
    ``K = exp(-s / sigma**2)``. Then ``u`` is ``e ** (-1 / (m - 1))``, scaled to add up to 1; a row
    with some ``e = 0`` is shared equally among those centres.
    """

    m: float
    sigma: float | None = None


@dataclass(slots=True)
class FuzzySums:
    """A row of weight ``w`` pulls on each centre with ``w * u**m``, times ``K`` under a kernel."""

    objective: float
    """The sum of ``w * u**m * e``."""
    weights: Floats
    """The sum of the pulls."""
    means: Floats
    """The rows' mean, weighted by their pulls. Where nothing pulls: the centre."""

    @classmethod
    def of_moments(cls, objective: float, moments: Floats, centres: Floats, unit: float) -> Self:
        """From the pulled sums of ``x - centre``, with the sum of the pulls as a last column."""
        pulls = moments[:, -1]
        means = centres + moments[:, :-1] / np.where(pulls > 0, pulls, 1)[:, None]
        return cls(objective * unit, pulls * unit, means)

    def __add__(self, other: Self) -> "FuzzySums":
        weights = self.weights + other.weights
        means = _joint_means(self.means, other.means, _share(other.weights, weights))
        return FuzzySums(self.objective + other.objective, weights, means)


Posterior: TypeAlias = Literal["labels", "log_densities", "responsibilities"]


class Gaussians(NamedTuple):
    """The components of a mixture, in float64."""

    weights: Floats
    means: Floats
    factors: Floats
    """Upper triangular, of shape (k, d, d), such that ``(x - mean) @ factor`` is standard normal;
    or the diagonals of such factors, of shape (k, d)."""

    @property
    def peaks(self) -> Floats:
        """The logarithm of each component's weight times its density at its mean."""
        diagonals = self.factors.diagonal(0, 1, 2) if self.factors.ndim == 3 else self.factors
        log_weights = np.log(np.maximum(self.weights, np.finfo(float).tiny))
        return log_weights + np.log(diagonals / np.sqrt(2 * np.pi)).sum(axis=1)


@dataclass(slots=True)
class GaussianSums:
    """A row pulls on each component with its weight times the component's responsibility for it."""

    log_likelihood: float
    """The weighted sum of the rows' log densities."""
    weights: Floats
    """The sum of the pulls."""
    means: Floats
    """The rows' mean, weighted by their pulls. Where nothing pulls: the component's mean."""
    scatters: Floats
    """The sum of the pulls times the outer products of ``x - means``, shaped like the factors."""

    def __add__(self, other: Self) -> "GaussianSums":
        weights = self.weights + other.weights
        share = _share(other.weights, weights)
        gaps = (other.means - self.means) * np.sqrt(self.weights[:, None] * share)
        between = gaps[:, :, None] * gaps[:, None] if self.scatters.ndim == 3 else gaps**2
        return GaussianSums(
            self.log_likelihood + other.log_likelihood,
            weights,
            _joint_means(self.means, other.means, share),
            self.scatters + other.scatters + between,
        )


def _share(part: Floats, whole: Floats) -> Floats:
    return (part / np.where(whole > 0, whole, 1))[:, None]


def _joint_means(first: Floats, second: Floats, share_of_second: Floats) -> Floats:
    return np.where(share_of_second == 1, second, first + share_of_second * (second - first))


class TwoNearest(NamedTuple):
    """For each row, its two cheapest centres in order. With one centre, the second costs inf."""

    labels: Integers
    costs: Floats


class Shard(Protocol):
    """Computes passes over one block of rows.

    Centres are float64. A cost is the squared distance for ``"euclidean"`` and the distance for
    every other metric. Ties go to the lowest index. Whatever a shard remembers between passes is a
    memo: losing it costs time and never changes a label.
    """

    offset: int
    """The index of this block's first row among all the rows."""
    weights: Floats | None

    def __len__(self) -> int: ...

    def take(self, indices: Integers) -> Matrix:
        """Copy some rows, by their index in this block."""

    def bounding_box(self) -> Floats:
        """The least and the greatest value in each column, over rows of positive weight."""

    def nearest(self, centres: Floats, metric: Metric) -> Integers:
        """Each row's label."""

    def nearest_costs(self, centres: Floats, metric: Metric) -> tuple[Integers, Floats]:
        """Each row's label and its unweighted cost there."""

    def two_nearest(self, centres: Floats, metric: Metric) -> TwoNearest:
        """Each row's two cheapest centres, in the precision of the rows."""

    def costs(self, centres: Floats, metric: Metric) -> Floats:
        """The rows-by-centres table of costs."""

    def costs_from(self, points: Floats, metric: Metric) -> Floats:
        """The points-by-rows table, for repeated calls with few points. May copy the rows."""

    def hard_sums(
        self, centres: Floats, metric: Metric, pinned: Mapping[int, int] | None = None
    ) -> HardSums:
        """Sum up each cluster. `pinned` overrides the label of rows, by overall index."""

    def fuzzy_sums(self, centres: Floats, fuzziness: Fuzziness) -> FuzzySums:
        """One iteration of fuzzy c-means, without a table of memberships."""

    def memberships(self, centres: Floats, fuzziness: Fuzziness) -> Floats:
        """The rows-by-centres table of fuzzy memberships."""

    def gaussian_sums(self, gaussians: Gaussians) -> GaussianSums:
        """One iteration of EM, without a table of responsibilities."""

    def posterior(self, gaussians: Gaussians, wanted: Posterior) -> Array:
        """Each row's likeliest component (int32), log density or responsibilities (float64)."""

    def forget(self) -> None:
        """Free the memos."""


def pin(labels: Integers, pinned: Mapping[int, int] | None, offset: int = 0) -> Integers:
    """A block's labels with those of its pinned rows replaced. The original is left alone."""
    if not pinned:
        return labels
    labels = labels.copy()
    for row, label in pinned.items():
        if 0 <= row - offset < len(labels):
            labels[row - offset] = label
    return labels
