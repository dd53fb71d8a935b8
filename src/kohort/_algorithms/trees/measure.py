"""Distances between rows in float64, under any metric that a tree accepts."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist, pdist

from kohort._cpu.pairwise import Targets, inverse_lengths
from kohort._metrics import METRICS, Metric, as_distances
from kohort._types import Floats

SCIPY_METRICS = (
    "braycurtis", "canberra", "correlation", "dice", "jaccard", "jensenshannon", "mahalanobis",
    "minkowski", "rogerstanimoto", "russellrao", "seuclidean", "sokalsneath", "sqeuclidean", "yule",
)  # fmt: skip


def _takes_a_table(metric: Callable[..., Any]) -> bool:
    """Whether a function has scikit-learn's form, ``metric(X)``, rather than ``metric(u, v)``."""
    try:
        inspect.signature(metric).bind(None)
    except (TypeError, ValueError):
        return False
    return True


def _scales(metric: Metric, points: Floats) -> dict[str, Floats]:
    """What SciPy would otherwise estimate anew from each block of rows."""
    if metric == "seuclidean":
        return {"V": points.var(axis=0, ddof=1)}
    if metric == "mahalanobis":
        return {"VI": np.linalg.pinv(np.atleast_2d(np.cov(points.T)))}
    return {}


class Measure:
    """A metric, fitted to the training `points` if it depends on their spread."""

    def __init__(self, metric: Metric, points: Floats, threads: int) -> None:
        self.metric: Any = metric
        self.threads, self.scales = threads, _scales(metric, points)
        self.is_compiled = metric in METRICS
        self.takes_a_table = callable(metric) and _takes_a_table(metric)

    def to(self, points: Floats) -> Callable[[Floats], Floats]:
        """A function from rows to their table of distances to `points`."""
        if self.is_compiled:
            targets = Targets(points, self.metric, np.dtype(np.float64), self.threads)
            return lambda X: as_distances(targets.costs(X), self.metric)
        return lambda X: self.between(X, points)

    def between(self, X: Floats, points: Floats) -> Floats:
        """The table of distances, without the preparation that repays `to` on many rows."""
        if self.takes_a_table:
            return self._checked(np.asarray(self.metric(np.r_[X, points]))[: len(X), len(X) :])
        return self._checked(cdist(X, points, self._scipy_metric(), **self.scales))

    def among(self, points: Floats) -> Floats:
        """The distances between `points`, square or condensed."""
        if self.takes_a_table:
            return self._checked(self.metric(points))
        return self._checked(pdist(points, self._scipy_metric(), **self.scales))

    def on_the_tile(self, points: Floats) -> tuple[Floats, str, float]:
        """Points, and a metric whose tile gives their costs once divided by the last value."""
        if self.metric == "cosine":
            return points * inverse_lengths(points)[:, None], "euclidean", 2
        return points, self.metric, points.shape[1] if self.metric == "hamming" else 1

    def _scipy_metric(self) -> Any:
        return "cityblock" if self.metric == "manhattan" else self.metric

    def _checked(self, distances: Floats) -> Floats:
        distances = np.require(distances, np.float64, ["C", "W"])
        if distances.size and not (distances.min() >= -1e-12 and distances.max() < np.inf):
            raise ValueError(
                f"metric={self.metric!r} gave a distance that is negative, NaN or infinite. Drop "
                "the rows or columns that it is not defined for, or choose another metric."
            )
        return distances if distances.min(initial=0) == 0 else np.maximum(distances, 0)
