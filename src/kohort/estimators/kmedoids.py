"""The k-medoids estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kohort._algorithms.dissimilarities import Precomputed, numbered_rows
from kohort._algorithms.driver import Stopping
from kohort._algorithms.kmedoids import INITS, METHODS, Search, kmedoids
from kohort._algorithms.pam import assign
from kohort._cpu.gower import Gower
from kohort._metrics import Metric, TableMetric, as_distances
from kohort._passes import Shard
from kohort._rows.base import Rows
from kohort._types import Floats, Integers, MatrixLike, Seed
from kohort.estimators import _gower
from kohort.estimators._centres import CentreClusterer, warn_if_few_distinct
from kohort.estimators._distances import distances_to, square_distances
from kohort.estimators._fitting import all_or_nothing
from kohort.estimators._input import (
    checked_weights,
    match_columns,
    memory_rows,
    tell_if_not_in_memory,
)
from kohort.estimators._parameters import (
    checked_metric,
    checked_threads,
    cluster_count,
    generator,
    one_of,
    whole_number,
)

_FROM_SCIPY = (
    *("braycurtis", "canberra", "correlation", "dice", "jaccard", "jensenshannon"),
    *("rogerstanimoto", "sokalsneath", "sqeuclidean", "yule"),
)


@dataclass(frozen=True)
class _SciPyMetric(TableMetric):
    name: str

    def table(self, X: Floats, points: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        distances: Floats = cdist(X, points, self.name)
        if not np.isfinite(distances).all():
            raise ValueError(
                f"metric={self.name!r} is undefined (NaN) for some rows of X, such as constant "
                "ones. Drop them or choose another metric."
            )
        return np.maximum(distances, 0, out=distances)


class KMedoids(CentreClusterer):
    """K-medoids by FasterPAM (Schubert & Rousseeuw 2021): each centre is one of the rows.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    metric : str or callable, default="euclidean"
        ``"euclidean"``, ``"manhattan"``, ``"chebyshev"``, ``"cosine"``, ``"hamming"``;
        ``"gower"`` for tables of numbers and categories, with gaps; ``"precomputed"`` if `X` holds
        the distances to the training rows; one of SciPy's that take no parameters, such as
        ``"jaccard"``; or a symmetric ``metric(row, row)``.
    method : {"fasterpam", "pam", "alternate", "clara"}, default="fasterpam"
        Make each swap that pays at once; make the best swap in each pass (Kaufman & Rousseeuw
        1990); alternate like k-means (Park & Jun 2009); or run PAM on five small samples.
    init : {"auto", "k-medoids++", "build", "random", "first"} or indices, default="auto"
        The starting medoids. ``"auto"`` is ``"build"`` for PAM and otherwise ``"k-medoids++"``.
        CLARA always builds its own.
    n_init : int, default=1
        The number of random starts; the cheapest result is kept.
    sample_size : int, optional
        With over three times this many rows, search a weighted sample of about this size, then
        improve its medoids on all the rows. By default 16,000, or 1,500 for a callable, and no
        limit for PAM or precomputed distances. For CLARA, the size of each of its samples, by
        default ``40 + 2 * n_clusters``.
    max_iter : int, default=300
        The most passes. Reaching it raises a ``ConvergenceWarning``.
    random_state : int, RandomState or Generator, optional
        One seed gives one result, bit for bit, for any `n_jobs`.
    n_jobs : int, optional
        The number of threads; by default, every core that the process may use.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
    cluster_centers_ : ndarray of shape (n_clusters, n_features) or None
        The medoids' rows: objects for a table with categories, None for precomputed distances.
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of plain, unsquared distances to the medoids, over all rows.
    n_searched_ : int
        The number of rows that the search ran on: fewer than all if it took a sample.
    n_iter_ : int
    converged_ : bool
    cost_history_ : ndarray of shape (n_iter_,)
    column_scales_ : list
        For ``"gower"``: each column's least value and range, or its categories.
    coded_medoids_ : ndarray of shape (n_clusters, n_features)
        For ``"gower"``: the medoids on those scales.

    Examples
    --------
    >>> from kohort import KMedoids
    >>> model = KMedoids(2, random_state=0).fit([[0], [1], [2], [10], [11], [12]])
    >>> model.medoid_indices_.tolist(), model.inertia_
    ([1, 4], 4.0)
    >>> pets = [[4, "cat"], [5, "cat"], [6, "cat"], [20, "dog"], [30, "dog"], [40, "dog"]]
    >>> model = KMedoids(2, metric="gower", random_state=0).fit(pets)
    >>> model.cluster_centers_.tolist(), model.predict([[None, "dog"]]).tolist()
    ([[5.0, 'cat'], [30.0, 'dog']], [1])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str | Callable[[Floats, Floats], float] = "euclidean",
        method: str = "fasterpam",
        init: str | MatrixLike = "auto",
        n_init: int = 1,
        sample_size: int | None = None,
        max_iter: int = 300,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.method = method
        self.init = init
        self.n_init = n_init
        self.sample_size = sample_size
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> Self:
        """Cluster the rows of `X`. A weight counts as that many copies of its row."""
        metric, rng = self._metric(), generator(self.random_state)
        if self.metric == "precomputed":
            metric = Precomputed(square_distances(X))
            rows = self._numbered(X, metric.matrix, sample_weight, reset=True)
        elif self.metric == "gower":
            columns = _gower.read_columns(X)
            weights = checked_weights(sample_weight, len(columns[0]))
            self.column_scales_ = [_gower.scale_of(column, weights) for column in columns]
            rows = self._coded(X, columns, weights, reset=True)
        else:
            rows = self._rows(X, sample_weight, reset=True)
        k = cluster_count(self.n_clusters, len(rows))
        run, self.n_searched_ = kmedoids(rows, k, metric, self._search(len(rows), k), rng)
        medoids = self.medoid_indices_ = run.state.medoids
        points = rows.take(medoids)

        self.cluster_centers_ = points.astype(rows.dtype)
        if self.metric == "precomputed":
            self.cluster_centers_ = None  # type: ignore[assignment]
        elif self.metric == "gower":
            self.coded_medoids_ = points
            self.cluster_centers_ = _gower.original_rows(X, columns, medoids)
        labels, self.inertia_ = assign(rows, medoids, metric)
        self.labels_ = rows.as_collected(labels)
        self.cost_history_ = np.array(run.history)
        self.n_iter_, self.converged_ = len(run.history), run.converged

        run.warn_unless_converged("KMedoids")
        if self.n_searched_ < len(rows):
            tell_if_not_in_memory(rows, f"the medoids come from a sample of {self.n_searched_:,}")
        if self.inertia_ == 0:
            apart = rows.like(points, None).shard.nearest(points, metric)
            warn_if_few_distinct(len(np.unique(apart)), k)
        return self

    def score(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> float:
        """The summed distance of `X` to the medoids, negated so that higher is better."""
        rows, points, metric = self._fitted(X, sample_weight)

        def cost(shard: Shard) -> float:
            distances = as_distances(shard.nearest_costs(points, metric)[1], metric)
            return float((distances * (1 if shard.weights is None else shard.weights)).sum())

        return -rows.reduce(cost)

    def _search(self, n: int, k: int) -> Search:
        method, size = one_of("method", self.method, METHODS), self.sample_size
        return Search(
            method,
            self._init(method, n, k),
            whole_number("n_init", self.n_init),
            None if size is None else whole_number("sample_size", size),
            Stopping(whole_number("max_iter", self.max_iter)),
            "k-medoids" if self.verbose else None,
        )

    def _init(self, method: str, n: int, k: int) -> str | Integers:
        if isinstance(self.init, str):
            name: str = one_of("init", self.init, ("auto", *INITS))
            if method == "clara" or (name == "auto" and method == "pam"):
                return "build"
            return "k-medoids++" if name == "auto" else name
        if method == "clara":
            raise ValueError("method='clara' builds its own starts: leave init at 'auto'.")
        indices = np.array(self.init)
        if indices.shape != (k,) or indices.dtype.kind not in "iu":
            raise ValueError(f"init must be a name or {k} row indices; got {self.init!r}.")
        if len(np.unique(indices)) < k or indices.min() < 0 or indices.max() >= n:
            raise ValueError(f"init must hold different indices from 0 to {n - 1}; got {indices}.")
        return indices.astype(np.intp)

    def _metric(self) -> Metric:
        metric = checked_metric(self.metric, ("gower", "precomputed", *_FROM_SCIPY))
        if metric == "gower":
            return Gower(checked_threads(self.n_jobs))
        return _SciPyMetric(str(metric)) if metric in _FROM_SCIPY else metric

    def _numbered(self, X: MatrixLike, D: Floats, weights: MatrixLike, *, reset: bool) -> Rows:
        match_columns(self, X, D.shape[1], reset=reset)
        return numbered_rows(len(D), checked_weights(weights, len(D)), checked_threads(self.n_jobs))

    def _coded(
        self, X: MatrixLike, columns: list[_gower.Column], weights: MatrixLike, *, reset: bool
    ) -> Rows:
        match_columns(self, X, len(columns), reset=reset)
        return memory_rows(_gower.encode(columns, self.column_scales_), weights, n_jobs=self.n_jobs)

    def _fitted(
        self, X: MatrixLike, weights: MatrixLike = None, *, scan: bool = True
    ) -> tuple[Rows, Floats, Metric]:
        check_is_fitted(self)
        if self.metric == "precomputed":
            D, points = distances_to(X), self.medoid_indices_[:, None].astype(np.float64)
            return self._numbered(X, D, weights, reset=False), points, Precomputed(D)
        if self.metric == "gower":
            rows = self._coded(X, _gower.read_columns(X), weights, reset=False)
            return rows, self.coded_medoids_, self._metric()
        return super()._fitted(X, weights, scan=scan)

    @property
    def _n_features_out(self) -> int:
        return len(self.medoid_indices_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = tags.input_tags.string = self.metric == "gower"
        if self.metric in ("gower", "precomputed"):
            tags.input_tags.sparse = False
            tags.transformer_tags.preserves_dtype = ["float64"]
        return tags
