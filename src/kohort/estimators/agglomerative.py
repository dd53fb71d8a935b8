"""The bottom-up tree estimator."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, check_is_fitted, check_memory

from kohort._algorithms.trees.agglomerate import agglomerate, agglomerate_distances
from kohort._algorithms.trees.connected import Between, agglomerate_connected
from kohort._algorithms.trees.cuts import children_of
from kohort._algorithms.trees.micro_clusters import micro_clusters
from kohort._cpu.trees.merges import METHODS, SINGLE
from kohort._metrics import METRICS, Metric
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers, MatrixLike, Seed
from kohort.estimators._fitting import all_or_nothing
from kohort.estimators._input import rows_for
from kohort.estimators._parameters import (
    checked_threads,
    cluster_count,
    generator,
    one_of,
    whole_number,
)
from kohort.estimators._trees import TreeClusterer, checked_method, tree_metric

_MICRO_CLUSTERS = 2000
_VALUES_TO_GATHER = 1 << 20


class AgglomerativeClustering(TreeClusterer):
    """Hierarchical clustering from the bottom up (Ward 1963; Lance & Williams 1967).

    Parameters
    ----------
    n_clusters : int or None, default=2
        The number of clusters in `labels_`. None if `distance_threshold` is given.
    linkage : str, default="ward"
        The distance between clusters: ``"ward"``, ``"single"``, ``"complete"``, ``"average"``,
        ``"weighted"``, ``"centroid"`` or ``"median"``. Ward and the last two are Euclidean only.
    metric : str or callable, default="euclidean"
        ``"manhattan"``, a name that ``scipy.spatial.distance.pdist`` knows, ``"precomputed"``,
        ``metric(u, v)``, or ``metric(X)`` that returns the square matrix.
    connectivity : matrix of shape (n_samples, n_samples) or callable, optional
        A graph, or a function from `X` to one. Only clusters that it connects may merge.
    distance_threshold : float, optional
        Make no merge at or above this height.
    n_micro_clusters : int, optional
        For millions of rows: build the tree over this many k-means centres, each weighted by its
        rows. Rows on disk or on Dask workers get 2,000 by default, with a warning.
    random_state : int, RandomState or Generator, default=0
        Seeds the micro-clusters. Nothing else is random.
    n_jobs : int, optional
        The number of threads; by default, every core that the process may use.
    memory, compute_full_tree, compute_distances
        Accepted for programs written for scikit-learn. The whole tree is always built, with its
        distances, and nothing is cached.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Numbered by first appearance.
    n_clusters_, n_leaves_, n_connected_components_ : int
    linkage_ : ndarray of shape (n_leaves_ - 1, 4)
        The tree as SciPy's linkage matrix.
    children_, distances_ : ndarray
        Its nodes and heights.
    leaves_ : ndarray of shape (n_samples,) or None
        Each row's micro-cluster; None where the leaves are the rows.
    leaf_points_ : ndarray of shape (n_leaves_, n_features) or None
        What `predict` measures against: a copy of the rows, or the micro-clusters' centres.
    leaf_labels_ : ndarray of shape (n_leaves_,)

    Examples
    --------
    >>> from kohort import AgglomerativeClustering
    >>> model = AgglomerativeClustering(2).fit([[0], [1], [3], [10], [11], [12]])
    >>> model.labels_.tolist(), model.cut(3).tolist()
    ([0, 0, 0, 1, 1, 1], [0, 0, 1, 2, 2, 2])
    >>> model.predict([[4], [9]]).tolist()
    [0, 1]
    """

    _FINER = ", or raise n_micro_clusters if X has more distinct rows"

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        linkage: str = "ward",
        metric: Any = "euclidean",
        connectivity: Any = None,
        distance_threshold: float | None = None,
        n_micro_clusters: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        memory: Any = None,
        compute_full_tree: bool | Literal["auto"] = "auto",
        compute_distances: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.metric = metric
        self.connectivity = connectivity
        self.distance_threshold = distance_threshold
        self.n_micro_clusters = n_micro_clusters
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.memory = memory
        self.compute_full_tree = compute_full_tree
        self.compute_distances = compute_distances

    @all_or_nothing
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Build the tree of the rows of `X` and cut it."""
        metric, threshold = tree_metric(self.metric), self._checked_threshold()
        method = checked_method("linkage", self.linkage, metric)
        self._check_options(metric, threshold)
        self.n_connected_components_ = 1
        if metric == "precomputed":
            self.linkage_ = self._tree_of_distances(method, self._given_distances(X))
        else:
            rows = rows_for(self, X, reset=True, metric=metric)
            self.linkage_ = self._tree_of_rows(method, rows, metric)
        self._fit_cut(threshold)
        if metric != "precomputed":
            self.labels_ = rows.as_collected(self.labels_)
        return self

    def predict(self, X: MatrixLike) -> Integers:
        """Place new rows in the clusters of `labels_`.

        A row follows its nearest leaf if it is as near as some leaf of that cluster was to its
        first partner. Otherwise it joins the cluster that is nearest by the linkage. Under single
        linkage, `connectivity` or micro-clusters, it always follows the nearest leaf.
        With ``metric="precomputed"``, `X` holds the distances to the training rows.
        """
        check_is_fitted(self)
        by_linkage = self.connectivity is None and self.leaves_ is None
        return self._place(X, METHODS.index(self.linkage) if by_linkage else SINGLE)

    @property
    def children_(self) -> Integers:
        return children_of(self.linkage_)

    @property
    def distances_(self) -> Floats:
        return self.linkage_[:, 2].copy()

    def _check_options(self, metric: Metric, threshold: float | None) -> None:
        if self.memory is not None:
            check_memory(self.memory)
        one_of("compute_full_tree", self.compute_full_tree, ("auto", True, False))
        if threshold is not None and not self.compute_full_tree:
            raise ValueError("compute_full_tree must be True if distance_threshold is set.")
        if self.n_micro_clusters is not None and not self._allows_micro_clusters(metric):
            raise ValueError(
                f"n_micro_clusters needs connectivity=None and a metric of {', '.join(METRICS)}."
            )

    def _allows_micro_clusters(self, metric: Metric) -> bool:
        return self.connectivity is None and metric in METRICS

    def _tree_of_distances(self, method: int, distances: Floats) -> Floats:
        self.leaves_ = self.leaf_points_ = None
        if self.n_clusters is not None:
            cluster_count(self.n_clusters, len(distances))
        if self.connectivity is not None:
            return self._connected_tree(method, distances, lambda a, b: distances[np.ix_(a, b)])
        return agglomerate_distances(
            method, distances, len(distances), checked_threads(self.n_jobs)
        )

    def _tree_of_rows(self, method: int, rows: Rows, metric: Metric) -> Floats:
        k = 1 if self.n_clusters is None else cluster_count(self.n_clusters, len(rows))
        count = self._micro_cluster_count(rows, k, metric)
        if count < len(rows):
            points, self.leaves_ = micro_clusters(rows, count, metric, generator(self.random_state))
            self.leaf_points_, sizes = points, np.bincount(self.leaves_).astype(np.float64)
            return agglomerate(method, points, self._measure(points), sizes)
        points = self._keep_points(rows)
        measure = self._measure(points)
        if self.connectivity is None:
            return agglomerate(method, points, measure)
        return self._connected_tree(
            method, points, lambda a, b: measure.between(points[a], points[b])
        )

    def _micro_cluster_count(self, rows: Rows, k: int, metric: Metric) -> int:
        if self.n_micro_clusters is not None:
            return whole_number("n_micro_clusters", self.n_micro_clusters, least=k)
        count = max(_MICRO_CLUSTERS, 10 * k)
        is_small = len(rows) <= count or len(rows) * rows.shape[1] <= _VALUES_TO_GATHER
        if isinstance(rows, MemoryRows) or is_small or not self._allows_micro_clusters(metric):
            return len(rows)
        warnings.warn(
            f"The {len(rows):,} rows are not in memory, so the tree is built over {count:,} "
            "k-means micro-clusters. Set n_micro_clusters, or load the rows for the exact tree.",
            stacklevel=5,
        )
        return count

    def _connected_tree(self, method: int, X: Floats, between: Between) -> Floats:
        given = self.connectivity(X) if callable(self.connectivity) else self.connectivity
        graph = sparse.csr_array(check_array(given, "csr", input_name="connectivity")) != 0
        if graph.shape != (len(X), len(X)):
            raise ValueError(
                f"Wrong shape for connectivity matrix: {graph.shape} when X is {X.shape}. It needs "
                "a row and a column for each sample."
            )
        tree, self.n_connected_components_ = agglomerate_connected(method, graph, X, between)
        if self.n_connected_components_ > 1:
            warnings.warn(
                "the number of connected components of the connectivity matrix is "
                f"{self.n_connected_components_} > 1. Completing it to avoid stopping the tree "
                "early: each two are joined by their shortest edge.",
                stacklevel=5,
            )
        return tree
