"""Placing new rows in the clusters of a cut.

A row that is as near to a leaf as some leaf of that cluster was to its first partner would have
merged as early, so it follows that leaf. Any other row joins the cluster that is nearest by the
linkage. Training rows therefore keep their labels, which the linkage alone would not grant.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from kohort._algorithms.trees.cuts import children_of
from kohort._algorithms.trees.measure import Measure
from kohort._cpu.trees.merges import COMPLETE, MEDIAN, SINGLE, WARD, WEIGHTED
from kohort._cpu.trees.walks import path_sums
from kohort._metrics import as_distances
from kohort._passes import Shard
from kohort._rows.base import as_points
from kohort._types import Floats, Integers

_PAIRS_AT_ONCE = 1 << 19
_FEW_COLUMNS = 5
_MANY_ROWS = 10_000


def _tables(measure: Callable[[Floats], Floats], X: Floats, columns: int) -> Iterator[Floats]:
    step = max(24, _PAIRS_AT_ONCE // columns)
    return (measure(X[first : first + step]) for first in range(0, len(X), step))


class Placement:
    """Without a `measure`, a new row is its distances to the leaves, and `points` are unused."""

    def __init__(
        self, method: int, tree: Floats, labels: Integers, points: Floats, measure: Measure | None
    ) -> None:
        self.method, self.tree, self.labels = method, tree, labels
        self.points, self.measure = points, measure

    def place_shard(self, shard: Shard, *, by_shard: bool) -> Integers:
        """The labels of a shard's rows. With `by_shard`, it finds the nearest leaves itself."""
        assert self.measure is not None
        X, metric = as_points(shard.take(np.arange(len(shard)))), self.measure.metric
        if not by_shard and metric != "euclidean":
            return self.place(X)
        if (
            not by_shard
            and X.shape[1] <= _FEW_COLUMNS
            and min(len(X), len(self.points)) > _MANY_ROWS
        ):
            distances, leaves = KDTree(self.points).query(X, workers=self.measure.threads)
            return self.place(X, (leaves, distances))
        leaves, costs = shard.nearest_costs(self.points, metric)
        return self.place(X, (leaves, as_distances(costs, metric)))

    def place(self, X: Floats, nearest: tuple[Integers, Floats] | None = None) -> Integers:
        """Each row's label. `nearest` is its nearest leaf and their distance, if already known."""
        if nearest is None:
            tables = _tables(self._to_leaves(), X, len(self.labels))
            found = [(table.argmin(axis=1), table.min(axis=1)) for table in tables]
            nearest = np.concatenate([f[0] for f in found]), np.concatenate([f[1] for f in found])
        labels = self.labels[nearest[0]]
        if self.method != SINGLE and (far := nearest[1] > self._reaches()[labels]).any():
            tables = _tables(self._to_clusters(), X[far], len(self.labels))
            labels[far] = np.concatenate([table.argmin(axis=1) for table in tables])
        return labels

    def _reaches(self) -> Floats:
        """For each cluster, the greatest height at which one of its leaves first merged in it."""
        n, k = len(self.labels), self.labels.max() + 1
        children, reaches = children_of(self.tree), np.zeros(k)
        merges, sides = np.nonzero(children < n)
        np.maximum.at(reaches, self.labels[children[merges, sides]], self.tree[merges, 2])
        return np.where(np.bincount(self.labels) > 1, reaches, 0)

    def _to_leaves(self) -> Callable[[Floats], Floats]:
        return np.asarray if self.measure is None else self.measure.to(self.points)

    def _means(self) -> sparse.csr_array:
        """The clusters-by-leaves matrix that averages as the linkage does."""
        n, weights = len(self.labels), np.ones(len(self.labels))
        if self.method in (WEIGHTED, MEDIAN):
            depths = path_sums(self.tree, np.ones((n - 1, 2)))[:n]
            least = np.full(self.labels.max() + 1, np.inf)
            np.minimum.at(least, self.labels, depths)
            weights = 0.5 ** (depths - least[self.labels])
        weights /= np.bincount(self.labels, weights)[self.labels]
        return sparse.csr_array((weights, (self.labels, np.arange(n))))

    def _to_clusters(self) -> Callable[[Floats], Floats]:
        """A function from rows to their linkage distance to each cluster."""
        sizes, means = np.bincount(self.labels), self._means()
        if self.method >= WARD and self.measure is not None:
            to_centres = self.measure.to(means @ (self.points - self.points[0]) + self.points[0])
            factors = np.sqrt(sizes / (sizes + 1)) if self.method == WARD else 1
            return lambda X: to_centres(X) * factors
        to_leaves = self._to_leaves()
        if self.method == COMPLETE:
            order, starts = self.labels.argsort(), sizes.cumsum() - sizes
            return lambda X: np.maximum.reduceat(to_leaves(X)[:, order], starts, axis=1)
        return lambda X: to_leaves(X) @ means.T
