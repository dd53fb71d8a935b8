"""What every estimator whose model is a set of centres can do once fitted."""

import warnings

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kohort._algorithms.lloyd import hard_sums
from kohort._metrics import Metric, as_distances
from kohort._rows.base import Rows, as_points
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers, MatrixLike
from kohort.estimators._input import rows_for
from kohort.estimators._parameters import checked_metric


def warn_if_few_distinct(found: int, k: int) -> None:
    """Call this from ``fit``, with the number of clusters that differ and hold rows."""
    if found < k:
        warnings.warn(
            f"Number of distinct clusters ({found}) found smaller than n_clusters ({k}): "
            f"X has only {found} distinct rows. Ask for fewer clusters.",
            ConvergenceWarning,
            stacklevel=4,
        )


class CentreClusterer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """A clusterer that labels a row by the nearest of its ``cluster_centers_``."""

    cluster_centers_: Floats

    def predict(self, X: MatrixLike) -> Integers:
        """The index of each row's nearest centre, the lowest on a tie."""
        # A scan for NaN would take as long as the Euclidean search, which meets them anyway.
        rows, centres, metric = self._fitted(X, scan=self._metric() != "euclidean")
        labels = rows.collect(lambda shard: shard.nearest(centres, metric))
        if isinstance(rows, MemoryRows) and labels.min() < 0:
            self._fitted(X)
        return labels

    def transform(self, X: MatrixLike) -> Floats:
        """The distance from each row to each centre, of shape (n_samples, n_clusters)."""
        rows, centres, metric = self._fitted(X)
        distances = rows.collect(lambda shard: as_distances(shard.costs(centres, metric), metric))
        return distances.astype(rows.dtype, copy=False)

    def score(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> float:
        """The cost of `X` at the fitted centres, negated so that higher is better."""
        return -float(hard_sums(*self._fitted(X, sample_weight)).costs.sum())

    def membership_matrix(self, X: MatrixLike) -> Integers:
        """The (n_samples, n_clusters) matrix with a single 1 in each row, at its cluster."""
        return (self.predict(X)[:, None] == np.arange(len(self.cluster_centers_))).astype(np.int64)

    def _metric(self) -> Metric:
        return checked_metric(getattr(self, "metric", "euclidean"))

    def _rows(
        self, X: MatrixLike, sample_weight: MatrixLike = None, *, reset: bool, scan: bool = True
    ) -> Rows:
        metric = self._metric()
        return rows_for(
            self, X, sample_weight, reset=reset, metric=metric, accept_sparse=True, scan=scan
        )

    def _fitted(
        self, X: MatrixLike, weights: MatrixLike = None, *, scan: bool = True
    ) -> tuple[Rows, Floats, Metric]:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        rows = self._rows(X, weights, reset=False, scan=scan)
        return rows, as_points(self.cluster_centers_), self._metric()

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
