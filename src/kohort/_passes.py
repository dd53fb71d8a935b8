"""The contract between the algorithms and the back ends: the passes and what they return."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from kohort._metrics import Metric
from kohort._types import Floats, Integers, Matrix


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
        share = (other.weights / np.where(weights > 0, weights, 1))[:, None]
        means = np.where(share == 1, other.means, self.means + share * (other.means - self.means))
        return HardSums(self.counts + other.counts, weights, self.costs + other.costs, means)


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
