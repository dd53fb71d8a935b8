"""What the estimators whose model is a tree have in common, and the checks of trees."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kohort._algorithms.trees.cuts import (
    Cut,
    by_first_appearance,
    children_of,
    cut_by_count,
    cut_by_height,
    node_sizes,
)
from kohort._algorithms.trees.measure import SCIPY_METRICS, Measure
from kohort._algorithms.trees.placement import Placement
from kohort._cpu.trees.merges import METHODS, WARD
from kohort._metrics import Metric
from kohort._rows.base import Rows, as_points
from kohort._types import Floats, Integers, MatrixLike
from kohort.estimators._distances import distances_to, square_distances
from kohort.estimators._input import match_columns, rows_for
from kohort.estimators._parameters import (
    checked_metric,
    checked_threads,
    one_of,
    real_number,
    whole_number,
)


def tree_metric(metric: Any) -> Metric:
    """A callable, ``"precomputed"``, or one of kohort's or SciPy's metrics."""
    return checked_metric(metric, (*SCIPY_METRICS, "precomputed"))


def checked_method(name: str, method: Any, metric: Metric) -> int:
    """The code of a linkage that suits the metric."""
    code = METHODS.index(one_of(name, method, METHODS))
    if code >= WARD and metric != "euclidean":
        raise ValueError(
            f"{metric} was provided as metric. {method.title()} can only work with euclidean "
            f"distances. Choose {name}='average', 'complete', 'weighted' or 'single'."
        )
    return code


def _is_linkage_matrix(tree: Floats) -> bool:
    if tree.ndim != 2 or tree.shape[1] != 4 or not np.isfinite(tree).all() or (tree < 0).any():
        return False
    if (tree[:, :2] > len(tree) + np.arange(len(tree))[:, None]).any():
        return False
    children = children_of(tree)
    is_each_once = (np.bincount(children.ravel()) == 1).all() and (children == tree[:, :2]).all()
    return bool(is_each_once and (node_sizes(tree)[children].sum(axis=1) == tree[:, 3]).all())


def checked_tree(tree: Any) -> Floats:
    """The linkage matrix that was given, or that of a fitted estimator."""
    if isinstance(tree, BaseEstimator):
        check_is_fitted(tree, "linkage_")
        tree = tree.linkage_
    tree = np.require(tree, np.float64, ["C", "W"])
    if not _is_linkage_matrix(tree):
        raise ValueError(
            "The tree is not a linkage matrix: each row holds two earlier nodes that no other row "
            "merges, a finite height of at least 0, and the number of leaves under them."
        )
    return tree


def checked_cut(tree: Floats, n_clusters: Any, height: Any, remedy: str = "") -> Cut:
    """A cut by count or by height."""
    if (n_clusters is None) == (height is None):
        raise ValueError("A cut needs exactly one of n_clusters and height.")
    if n_clusters is None:
        return cut_by_height(tree, real_number("height", height))
    if whole_number("n_clusters", n_clusters) > len(tree) + 1:
        raise ValueError(
            f"The tree has {len(tree) + 1} leaves, too few for n_clusters={n_clusters}. "
            f"Ask for fewer clusters{remedy}."
        )
    return cut_by_count(tree, n_clusters)


def leaf_names(labels: Iterable[object] | None, n: int) -> list[str]:
    """A name for each leaf; by default, its number."""
    names = list(map(str, range(n) if labels is None else labels))
    if len(names) != n:
        raise ValueError(f"labels has {len(names)} names, but the tree has {n} leaves.")
    return names


class TreeClusterer(ClusterMixin, BaseEstimator):
    """A clusterer whose labels are one cut of its ``linkage_``."""

    n_clusters: int | None
    distance_threshold: float | None
    metric: Any
    n_jobs: int | None
    linkage_: Floats
    leaves_: Integers | None
    leaf_points_: Floats | None
    _FINER = ""
    """How to get a tree with more leaves, to end a sentence."""

    def cut(self, n_clusters: int | None = None, *, height: float | None = None) -> Integers:
        """The training rows' labels at another cut, numbered by first appearance.

        Give `n_clusters` for exactly that many, nested within those of every smaller count; or
        `height` for the largest subtrees that have no merge above it.
        """
        tree, remedy = checked_tree(self), "" if self.leaves_ is None else self._FINER
        labels = self._as_they_appear(checked_cut(tree, n_clusters, height, remedy).labels)
        return labels if self.leaves_ is None else labels[self.leaves_]

    def _as_they_appear(self, labels: Integers) -> Integers:
        """Renumber the leaves' labels by their first appearance among the rows."""
        return labels if self.leaves_ is None else by_first_appearance(labels[self.leaves_])[labels]

    def _checked_threshold(self) -> float | None:
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                "Exactly one of n_clusters and distance_threshold has to be set, and the other "
                "needs to be None."
            )
        if self.distance_threshold is None:
            return None
        return real_number("distance_threshold", self.distance_threshold)

    def _fit_cut(self, threshold: float | None) -> None:
        """As in scikit-learn, a merge at exactly the threshold is not made."""
        tree = self.linkage_
        if threshold is None:
            cut = checked_cut(tree, self.n_clusters, None, self._FINER)
        else:
            cut = cut_by_height(tree, np.nextafter(threshold, -1))
        self.leaf_labels_ = labels = self._as_they_appear(cut.labels)
        self.labels_ = labels if self.leaves_ is None else labels[self.leaves_]
        self.n_clusters_, self.n_leaves_ = int(labels.max()) + 1, len(tree) + 1
        k = self.n_clusters_
        if threshold is None and k > 1 and not tree[: len(tree) + 2 - k, 2].any():
            warnings.warn(
                f"X has only {np.count_nonzero(tree[:, 2]) + 1} distinct rows, so making "
                f"n_clusters={k} separates rows that are equal. Ask for fewer clusters.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _given_distances(self, X: MatrixLike) -> Floats:
        distances = square_distances(X)
        match_columns(self, X, distances.shape[1], reset=True)
        return distances

    def _keep_points(self, rows: Rows) -> Floats:
        """Make the rows the leaves. Return them in float64."""
        self.leaves_, self.leaf_points_ = None, rows.in_memory().X.copy()
        return as_points(self.leaf_points_)

    def _measure(self, points: Floats) -> Measure:
        return Measure(tree_metric(self.metric), points, checked_threads(self.n_jobs))

    def _place(self, X: MatrixLike, method: int) -> Integers:
        tree, metric = checked_tree(self), tree_metric(self.metric)
        if self.leaf_points_ is None:
            distances = distances_to(X)
            match_columns(self, X, distances.shape[1], reset=False)
            return Placement(method, tree, self.leaf_labels_, distances, None).place(distances)
        points = as_points(self.leaf_points_)
        placement = Placement(method, tree, self.leaf_labels_, points, self._measure(points))

        # Rows found their micro-clusters through a shard, and must find the same ones again.
        is_coarse = self.leaves_ is not None
        return rows_for(self, X, reset=False, metric=metric).collect(
            lambda shard: placement.place_shard(shard, by_shard=is_coarse)
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "linkage_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags
