"""ISODATA's thresholds, taken from a pilot clustering of a sample.

The sample is cut into too many pieces, and pieces that touch are joined. If a plausible number of
groups remains, the thresholds keep just those; if not, they keep the number that was asked for.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist

from kohort._algorithms.distinct import distinct
from kohort._algorithms.driver import Stopping
from kohort._algorithms.isodata import Outcome, Rules, assign_and_drop, settle, spreads
from kohort._algorithms.kmeans import kmeans
from kohort._algorithms.sampling import sample, total_weight
from kohort._algorithms.seeding import plus_plus
from kohort._rows.base import Rows, as_points
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

_SAMPLE, _SAMPLE_PER_PIECE = 3000, 40
_SPARE_PIECES = 6
_LEAST_GROUP = 4
_LEAST_SHARE = 0.02  # of an even share of the weight
# Halves of a Gaussian are 1.3 summed deviations apart, and of an even spread 1.7.
_APART, _LUCK = 1.9, 3.0
_HEADROOM, _CLEARANCE = 1.15, 0.7
_PATIENCE = 30


class Pilot(NamedTuple):
    """Centres, thresholds that leave them be, and whether they are groups that lie apart."""

    centres: Floats
    max_std: float
    min_distance: float
    are_apart: bool


def row_weight(rows: Rows) -> float:
    """The weight that counts as one row: 1, unless the weights are smaller on average."""
    if not rows.is_weighted:
        return 1.0
    counted = rows.reduce(lambda shard: int(np.count_nonzero(np.asarray(shard.weights))))
    return min(1.0, total_weight(rows) / counted)


def default_min_size(rows: Rows, desired: int, unit: float) -> float:
    """A fiftieth of an even share, in whole rows."""
    return unit * max(1, int(_LEAST_SHARE * total_weight(rows) / unit / desired))


class _Pieces:
    """Clusters of a sample whose weights are counts, with the spread of each towards each other."""

    def __init__(self, X: Floats, weights: Floats, labels: Integers) -> None:
        self.X, self.weights = X, weights
        self.labels = np.unique(labels, return_inverse=True)[1]
        self.sizes = np.bincount(self.labels, weights)
        k = len(self.sizes)
        self.centres, self.residuals = np.zeros((k, X.shape[1])), np.empty_like(X)
        self.errors, self.spreads = np.zeros(k), np.zeros((k, k))
        for piece in range(k):
            self._centre(piece)
        for piece in range(k):
            self._measure_towards(piece)

    def _centre(self, piece: int) -> None:
        own = self.labels == piece
        self.centres[piece] = np.average(self.X[own], axis=0, weights=self.weights[own])
        self.residuals[own] = self.X[own] - self.centres[piece]
        squares = np.einsum("i,ij->", self.weights[own], self.residuals[own] ** 2)
        self.errors[piece] = squares / self.sizes[piece] / max(self.sizes[piece] - 1, 1)

    def _directions(self, piece: int) -> Floats:
        steps = self.centres - self.centres[piece]
        return steps / np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-300)

    def _measure_towards(self, piece: int) -> None:
        along = np.einsum("ij,ij->i", self.residuals, self._directions(piece)[self.labels])
        squares = np.bincount(self.labels, self.weights * along**2, len(self.sizes))
        self.spreads[:, piece] = np.sqrt(squares / np.maximum(self.sizes - 1, 1))

    def touching(self) -> tuple[int, int] | None:
        """The pair that is least apart, unless all are further apart than chance would put them."""
        a, b = np.triu_indices(len(self.sizes), 1)
        # Their errors set two means apart even if the rows are alike, and k-means adds to that.
        chance = 2 * (self.errors[a] + self.errors[b])
        gaps = np.sqrt(np.maximum(pdist(self.centres) ** 2 - chance, 0))
        needed = _APART + _LUCK / np.sqrt(np.minimum(self.sizes[a], self.sizes[b]))
        reach = needed * (self.spreads[a, b] + self.spreads[b, a])
        if not len(close := np.flatnonzero(gaps < reach)):
            return None
        closest = close[(gaps[close] / reach[close]).argmin()]
        return int(a[closest]), int(b[closest])

    def join(self, a: int, b: int) -> None:
        """Give piece `b` to the earlier piece `a`."""
        self.sizes[a] += self.sizes[b]
        self.labels = np.where(self.labels == b, a, self.labels - (self.labels > b))
        self.sizes, self.errors = np.delete(self.sizes, b), np.delete(self.errors, b)
        self.centres = np.delete(self.centres, b, axis=0)
        self.spreads = np.delete(np.delete(self.spreads, b, axis=0), b, axis=1)
        self._centre(a)
        self._measure_towards(a)
        own = self.labels == a
        along = np.einsum("ij,kj->ik", self.residuals[own], self._directions(a))
        squares = np.einsum("i,ik->k", self.weights[own], along**2)
        self.spreads[a] = np.sqrt(squares / max(self.sizes[a] - 1, 1))


def _groups_apart(
    pool: MemoryRows, counts: Floats, desired: int, rng: np.random.Generator
) -> Floats | None:
    """The centres of the groups that lie apart, if there are from a third to twice as many."""
    count = min(2 * desired + _SPARE_PIECES, len(pool), int(counts.sum()) // _LEAST_GROUP)
    fewest = max(2, desired / 3)
    if count < fewest or desired == 1:
        return None
    labels = pool.shard.nearest(kmeans(pool, count, rng).centres, "euclidean")
    X = as_points(pool.X)
    pieces = _Pieces(X - X[0], counts, labels)
    while len(pieces.sizes) >= fewest and (pair := pieces.touching()):
        pieces.join(*pair)
    centres = pieces.centres[pieces.sizes >= _LEAST_GROUP] + X[0]
    return centres if fewest <= len(centres) <= 2 * desired else None


def _silhouette(pool: MemoryRows, centres: Floats) -> float:
    """The simplified silhouette, which measures to centres."""
    near, second = pool.shard.two_nearest(centres, "euclidean").costs.T
    return 1 - float(np.average(np.sqrt(near / np.where(second, second, 1)), weights=pool.weights))


def pilot(
    rows: Rows, desired: int, min_size: float, unit: float, rng: np.random.Generator
) -> Pilot:
    """Thresholds a little above the pilot's widest cluster, and below its closest pair."""
    size = max(_SAMPLE, _SAMPLE_PER_PIECE * (2 * desired + _SPARE_PIECES))
    guide = plus_plus(rows, 2 * desired, "euclidean", rng)[0]
    pool = sample(rows, size, rng, guide, slack=1) if len(rows) > size else rows.in_memory()
    kept, weights = distinct(pool)
    counts = weights * min(1 / unit, size / weights.sum())
    pool = pool.like(pool.X[kept], weights)
    groups = _groups_apart(pool, counts, desired, rng)
    centres = kmeans(pool, min(desired, len(pool)), rng).centres
    if groups is not None and len(groups) < len(centres):
        # Fewer groups than were asked for may be chains of real ones that touch.
        groups = groups if _silhouette(pool, groups) > _silhouette(pool, centres) else None
    centres, sums, _ = assign_and_drop(rows, centres if groups is None else groups, min_size)
    widest = float(spreads(rows, centres, sums)[0].max())
    closest = float(pdist(sums.means).min()) if len(centres) > 1 else 0.0
    return Pilot(sums.means, _HEADROOM * widest, _CLEARANCE * closest, groups is not None)


def settle_guided(
    rows: Rows, start: Floats, guide: Pilot, rules: Rules, stopping: Stopping, progress: str | None
) -> Outcome:
    """Run from `start` if that leads to the pilot's groups, and otherwise from the pilot.

    No thresholds do so for every input: two tight groups together may be narrower than a loose one.
    """
    if guide.are_apart:
        brief = replace(stopping, max_iter=min(stopping.max_iter, _PATIENCE + rules.desired))
        trial = settle(rows, start, rules, brief, progress)
        matches = cdist(trial.centres, guide.centres).argmin(axis=1)
        if trial.run.converged and sorted(matches) == list(range(len(guide.centres))):
            return trial
    return settle(rows, guide.centres, rules, stopping, progress)
