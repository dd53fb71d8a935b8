"""The top-down tree estimator."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from kohort._algorithms.trees.diana import diana, divisive_coefficient, square_matrix
from kohort._algorithms.trees.halving import Halver, by_kmeans, by_labels
from kohort._algorithms.trees.recursive import Splitting, follow_splits
from kohort._cpu.trees.merges import AVERAGE
from kohort._metrics import Metric
from kohort._rows.base import Rows, as_points, looked_up
from kohort._types import Array, Floats, Integers, MatrixLike, Seed
from kohort.estimators._fitting import all_or_nothing
from kohort.estimators._input import rows_for
from kohort.estimators._parameters import cluster_count, generator, one_of, real_number
from kohort.estimators._trees import TreeClusterer, tree_metric

_ROWS_OF_A_FULL_TREE = 5000


class DivisiveClustering(TreeClusterer):
    """Hierarchical clustering from the top down.

    By recursive flat clustering (Steinbach, Karypis & Kumar 2000), where a split's height is its
    cluster's sum of squares; or by DIANA (Kaufman & Rousseeuw 1990), where it is the diameter.

    Parameters
    ----------
    n_clusters : int or None, default=2
        The number of clusters in `labels_`. None if `distance_threshold` is given.
    splitter : "kmeans", "diana" or a clusterer, default="kmeans"
        k-means takes time and memory linear in the rows; DIANA holds all their distances. A
        clusterer is cloned with ``n_clusters=2`` or ``n_components=2``.
    metric : str or callable, default="euclidean"
        For DIANA, anything that `AgglomerativeClustering` accepts, ``"precomputed"`` included.
    distance_threshold : float, optional
        Split every cluster at or above this height.
    compute_full_tree : bool or "auto", default="auto"
        Whether to go on down to single rows, so that `cut` can be finer than `labels_`. ``"auto"``
        does so for k-means on up to 5,000 rows. DIANA always does.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default="biggest_inertia"
        Whether the next cluster to split has the largest sum of squares, or the most rows.
        DIANA goes by diameter.
    random_state : int, RandomState or Generator, optional
        One seed gives one result, bit for bit, for any `n_jobs`.
    n_jobs : int, optional
        The number of threads; by default, every core that the process may use.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Numbered by first appearance.
    n_clusters_, n_leaves_ : int
    linkage_ : ndarray of shape (n_leaves_ - 1, 4)
        The tree as SciPy's linkage matrix: the splits, last first.
    leaves_ : ndarray of shape (n_samples,) or None
        Each row's leaf; None in a full tree, whose leaves are the rows.
    leaf_labels_ : ndarray of shape (n_leaves_,)
    leaf_height_ : float
        The greatest height of a cluster that was left unsplit.
    divisive_coefficient_ : float
        With DIANA: near 1 where the rows form tight groups.
    split_centers_, split_leaves_, split_labels_ : ndarray
        With k-means, what `predict` follows. Split t sends the rows of leaf ``split_leaves_[t]``
        that are nearer to ``split_centers_[t, 1]`` to leaf t + 1; the leaves have these labels.
    leaf_points_ : ndarray of shape (n_samples, n_features) or None
        With other splitters, what `predict` measures against: a copy of the rows.

    Examples
    --------
    >>> from kohort import DivisiveClustering
    >>> model = DivisiveClustering(2, splitter="diana").fit([[0], [1], [3], [10], [11], [12]])
    >>> model.labels_.tolist(), model.cut(3).tolist()
    ([0, 0, 0, 1, 1, 1], [0, 0, 1, 2, 2, 2])
    """

    _FINER = ", or fit with compute_full_tree=True"

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        splitter: Any = "kmeans",
        metric: Any = "euclidean",
        distance_threshold: float | None = None,
        compute_full_tree: bool | Literal["auto"] = "auto",
        bisecting_strategy: str = "biggest_inertia",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.splitter = splitter
        self.metric = metric
        self.distance_threshold = distance_threshold
        self.compute_full_tree = compute_full_tree
        self.bisecting_strategy = bisecting_strategy
        self.random_state = random_state
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Build the tree of the rows of `X` and cut it."""
        metric, threshold = tree_metric(self.metric), self._checked_threshold()
        one_of("compute_full_tree", self.compute_full_tree, ("auto", True, False))
        one_of(
            "bisecting_strategy", self.bisecting_strategy, ("biggest_inertia", "largest_cluster")
        )
        self.leaves_, self.leaf_points_, self.leaf_height_ = None, None, 0.0
        if self.splitter == "diana":
            self._fit_diana(X, metric)
            self._fit_cut(threshold)
            return self
        halver = self._halver(metric)
        rows = rows_for(self, X, reset=True)
        leaves = self._fit_recursively(rows, halver, threshold)
        self._fit_cut(threshold)
        self.split_labels_ = np.zeros(leaves.max() + 1, np.intp)
        self.split_labels_[leaves] = self.labels_
        self.labels_ = rows.as_collected(self.labels_)
        return self

    def predict(self, X: MatrixLike) -> Integers:
        """Place new rows in the clusters of `labels_`.

        With k-means a row descends the tree, to the nearer centre at each split. With DIANA it is
        placed as under average linkage, and with another splitter it follows its nearest row.
        """
        check_is_fitted(self)
        if self.splitter == "diana":
            return self._place(X, AVERAGE)
        rows = rows_for(self, X, reset=False)
        if self.leaf_points_ is None:
            leaves = follow_splits(rows, self.split_leaves_, self.split_centers_)
            return looked_up(self.split_labels_, leaves)
        points = as_points(self.leaf_points_)
        nearest = rows.collect(lambda shard: shard.nearest(points, "euclidean"))
        return looked_up(np.asarray(self.labels_), nearest)

    def cut(self, n_clusters: int | None = None, *, height: float | None = None) -> Integers:
        """The training rows' labels at another cut, numbered by first appearance.

        Give `n_clusters` for the first ``n_clusters - 1`` splits, or `height` for those above it.
        """
        check_is_fitted(self)
        if height is not None and real_number("height", height) < self.leaf_height_:
            raise ValueError(
                f"The tree stops at height {self.leaf_height_:.6g}, above height={height}. "
                f"Cut higher{self._FINER}."
            )
        return super().cut(n_clusters, height=height)

    def _fit_diana(self, X: MatrixLike, metric: Metric) -> None:
        if metric == "precomputed":
            distances = self._given_distances(X)
        else:
            points = self._keep_points(rows_for(self, X, reset=True, metric=metric))
            distances = square_matrix(points, self._measure(points))
        if self.n_clusters is not None:
            cluster_count(self.n_clusters, len(distances))
        self.linkage_ = diana(distances)
        self.divisive_coefficient_ = divisive_coefficient(self.linkage_)

    def _fit_recursively(self, rows: Rows, halver: Halver, threshold: float | None) -> Integers:
        """Return each row's leaf at the fitted cut."""
        by_size = self.bisecting_strategy == "largest_cluster" and threshold is None
        splitting = Splitting(rows, halver, by_size, generator(self.random_state))
        if threshold is None:
            splitting.grow(cluster_count(self.n_clusters, len(rows)))
        else:
            splitting.grow(len(rows), np.nextafter(threshold, -1))
        leaves = splitting.leaf_of_each_row()
        if halver is by_kmeans:
            self.split_leaves_ = np.array(splitting.parents, np.intp)
            self.split_centers_ = np.array(splitting.centres).reshape(-1, 2, rows.shape[1])
        else:
            self._keep_points(rows)
        is_quick = halver is by_kmeans and len(rows) <= _ROWS_OF_A_FULL_TREE
        if is_quick if self.compute_full_tree == "auto" else self.compute_full_tree:
            self.linkage_ = splitting.tree_over_rows()
        else:
            self.linkage_, self.leaves_ = splitting.tree_over_leaves(leaves), leaves
            self.leaf_height_ = float(max(leaf.cost for leaf in splitting.leaves))
        return leaves

    def _halver(self, metric: Metric) -> Halver:
        if metric != "euclidean":
            raise ValueError(
                f"metric={self.metric!r} needs splitter='diana'. To split recursively by another "
                "metric, give a clusterer that has it, such as KMedoids(metric=...)."
            )
        if self.splitter == "kmeans":
            return by_kmeans
        if isinstance(self.splitter, type) or not hasattr(self.splitter, "fit_predict"):
            raise ValueError(
                "splitter must be 'kmeans', 'diana' or an instance of a clusterer with "
                f"fit_predict; got {self.splitter!r}."
            )
        return by_labels(self._label_two)

    def _label_two(self, X: Floats, rng: np.random.Generator) -> Array:
        model = clone(self.splitter)
        own = model.get_params(deep=False)
        settings = {name: 2 for name in ("n_components", "n_clusters") if name in own}
        settings = dict(list(settings.items())[-1:])  # spectral clustering has both
        if own.get("random_state", 0) is None:
            settings["random_state"] = int(rng.integers(2**31))
        return model.set_params(**settings).fit_predict(X)
