"""The k-means estimator."""

from collections.abc import Callable
from typing import Literal, Self

import numpy as np

from kohort._algorithms.driver import Stopping
from kohort._algorithms.kmeans import kmeans
from kohort._algorithms.lloyd import Objective
from kohort._metrics import Metric
from kohort._types import MatrixLike, Seed
from kohort.estimators._centres import CentreClusterer, warn_if_few_distinct
from kohort.estimators._fitting import all_or_nothing
from kohort.estimators._parameters import (
    cluster_count,
    generator,
    one_of,
    optional_number,
    real_number,
    whole_number,
)
from kohort.estimators._starts import checked_search


class KMeans(CentreClusterer):
    """K-means clustering (Lloyd 1982), searching past local minima by default.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : str, array of shape (n_clusters, n_features) or callable, default="k-means++"
        ``"k-means++"`` (greedy), the ``"first"`` rows, ``"random"`` rows, points ``"uniform"`` in
        the bounding box, random rows ``"spread"`` `min_distance` apart, the centres themselves,
        or ``init(X, n_clusters, random_state)``.
    n_init : int or "auto", default="auto"
        The number of starts; the cheapest result is kept. ``"auto"`` is 10 for ``"random"`` and a
        callable, and otherwise 1.
    refine : bool or "auto", default="auto"
        Whether to improve each start by breathing k-means (Fritzke 2020) or, for one column, to
        find the exact optimum. ``"auto"`` does so when `init` is ``"k-means++"``.
    metric : str or callable, default="euclidean"
        ``"euclidean"``, ``"manhattan"``, ``"chebyshev"``, ``"cosine"``, ``"hamming"`` or
        ``metric(row, centre)``. The cost adds up squared Euclidean distances, or the plain
        distances of any other metric.
    center : {"auto", "mean", "median", "mode"}, default="auto"
        How a cluster's rows give its centre, column by column. ``"auto"`` is the mode for
        ``"hamming"`` and otherwise the mean.
    min_distance : float, optional
        The least distance between starting centres; ``init="spread"`` needs it.
    max_iter : int, default=300
        The most passes in one descent. Reaching it raises a ``ConvergenceWarning``.
    tol : float, default=1e-4
        Stop when the centres' squared movement is at most `tol` times the columns' mean variance.
        With 0, go on until no label changes.
    cost_threshold : float, optional
        Stop when the cost is at most this.
    min_improvement : float, optional
        Stop when a pass lowers the cost by less than this.
    random_state : int, RandomState or Generator, optional
        One seed gives one result, bit for bit, for any `n_jobs`.
    n_jobs : int, optional
        The number of threads; by default, every core that the process may use.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to compute; ``"auto"`` is where the data is.
    verbose : int, default=0
        Whether to show a progress bar.
    algorithm, copy_x
        Accepted for programs written for scikit-learn. The input is never changed.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted cost of `labels_` at `cluster_centers_`.
    n_iter_ : int
        The passes in the final descent, the confirming one included.
    converged_ : bool
    cost_history_ : ndarray of shape (n_iter_,)
        The cost in each of those passes.

    Examples
    --------
    >>> from kohort import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0], [1], [2], [10], [11], [12]])
    >>> model.cluster_centers_.ravel().tolist(), model.inertia_
    ([1.0, 11.0], 4.0)
    >>> model.predict([[3], [9]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | MatrixLike | Callable[..., MatrixLike] = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        refine: bool | Literal["auto"] = "auto",
        metric: Metric = "euclidean",
        center: str = "auto",
        min_distance: float | None = None,
        max_iter: int = 300,
        tol: float = 1e-4,
        cost_threshold: float | None = None,
        min_improvement: float | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        device: str = "auto",
        verbose: int = 0,
        algorithm: str = "lloyd",
        copy_x: bool = True,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.refine = refine
        self.metric = metric
        self.center = center
        self.min_distance = min_distance
        self.max_iter = max_iter
        self.tol = tol
        self.cost_threshold = cost_threshold
        self.min_improvement = min_improvement
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose
        self.algorithm = algorithm
        self.copy_x = copy_x

    @all_or_nothing
    def fit(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> Self:
        """Cluster the rows of `X`. A weight counts as that many copies of its row."""
        objective, stopping, rng = self._objective(), self._stopping(), generator(self.random_state)
        rows = self._rows(X, sample_weight, reset=True)
        k = cluster_count(self.n_clusters, len(rows))
        progress = "k-means" if self.verbose else None
        search = checked_search(self, rows, k, objective.metric, rng)
        result = kmeans(rows, k, rng, objective, search, stopping, progress)
        centres = result.centres

        self.cluster_centers_ = centres.astype(rows.dtype)
        self.labels_ = rows.collect(lambda shard: shard.nearest(centres, objective.metric))
        self.inertia_ = result.cost
        self.cost_history_ = np.array(result.run.history)
        self.n_iter_ = len(result.run.history)
        self.converged_ = result.run.converged

        result.run.warn_unless_converged("KMeans")
        warn_if_few_distinct(int(np.count_nonzero(result.sums.counts)), k)
        return self

    def _objective(self) -> Objective:
        one_of("algorithm", self.algorithm, ("lloyd", "elkan"))
        metric = self._metric()
        center = one_of("center", self.center, ("auto", "mean", "median", "mode"))
        if center == "auto":  # a mean equals none of its rows' values, so Hamming cannot use it
            center = "mode" if metric == "hamming" else "mean"
        return Objective(metric, center)

    def _stopping(self) -> Stopping:
        return Stopping(
            whole_number("max_iter", self.max_iter),
            real_number("tol", self.tol),
            optional_number("cost_threshold", self.cost_threshold),
            optional_number("min_improvement", self.min_improvement),
        )
