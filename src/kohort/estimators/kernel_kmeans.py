"""The kernel k-means estimator."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kohort._algorithms.dissimilarities import numbered_rows
from kohort._algorithms.driver import Stopping
from kohort._algorithms.kernel_kmeans import Search, kernel_kmeans
from kohort._algorithms.kernel_starts import INITS
from kohort._algorithms.kernels import GivenKernel, Kernel, Means, label_rows
from kohort._cpu.gram import KERNELS, Expansion, Formula
from kohort._rows.base import Rows
from kohort._types import Array, Integers, MatrixLike, Seed
from kohort.estimators._centres import warn_if_few_distinct
from kohort.estimators._distances import require_symmetric
from kohort.estimators._fitting import all_or_nothing
from kohort.estimators._input import (
    checked_centres,
    match_columns,
    memory_rows,
    rows_for,
    tell_if_not_in_memory,
)
from kohort.estimators._parameters import (
    checked_threads,
    cluster_count,
    generator,
    one_of,
    real_number,
    whole_number,
)


class KernelKMeans(ClusterMixin, BaseEstimator):
    """K-means in a kernel's feature space (Dhillon, Guan & Kulis 2004), for groups of any shape.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    kernel : {"rbf", "poly", "linear", "precomputed"}, default="rbf"
        ``exp(-gamma * |x - y|**2)``, ``(gamma * x @ y + coef0) ** degree``, ``x @ y``, or the
        values with the training rows, given as `X`.
    gamma : float, optional
        For ``"rbf"``, by default 4 over the median squared distance, or more where a spectral start
        finds groups that only a narrower kernel holds together. For ``"poly"``, by default 1 over
        the mean squared length of the rows.
    degree : int, default=3
    coef0 : float, default=1
    n_landmarks : int, optional
        Keep the centres within the span of this many rows (Nyström), which takes linear time. By
        default the fit is exact up to 50,000 rows, and has 500 landmarks or 4 a cluster beyond.
    init : {"auto", "spectral", "k-means++", "random"}, labels or points, default="auto"
        Groups from the graph of nearest neighbours, the rows around drawn ones, a label for each
        row, or a point for each cluster, whose nearest rows it starts with. ``"auto"`` tries the
        spectral start, plain k-means and ``"k-means++"``.
    n_init : int, default=8
        The number of drawn starts. All are compared on a sample, and the cheapest goes on.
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
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of squared distances to the centres in feature space, over all rows.
    gamma_ : float or None
        The value used, if the kernel has one.
    n_landmarks_ : int or None
        None if the fit was exact.
    support_ : ndarray of shape (n_support, n_features)
        The rows that the centres are made of: all, or the landmarks. Indices, if precomputed.
    support_clusters_, support_weights_ : ndarray of shape (n_support, 1 or n_clusters)
        The centres that each of those rows is part of, and its coefficient in each.
    center_norms_ : ndarray of shape (n_clusters,)
        The term of each centre's squared distances that does not depend on the row.
    n_iter_ : int
    converged_ : bool
    cost_history_ : ndarray of shape (n_iter_,)
        With landmarks, it leaves out what lies beyond their span.

    Examples
    --------
    >>> import numpy as np
    >>> from kohort import KernelKMeans
    >>> angles = np.linspace(0, 6.2, 100)
    >>> ring = np.c_[np.cos(angles), np.sin(angles)]
    >>> model = KernelKMeans(2, random_state=0).fit(np.r_[ring, 3 * ring])
    >>> inner, outer = model.predict([[0, 1], [0, -3]])
    >>> bool((model.labels_[:100] == inner).all() and (model.labels_[100:] == outer).all())
    True
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        kernel: str = "rbf",
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1,
        n_landmarks: int | None = None,
        init: str | MatrixLike = "auto",
        n_init: int = 8,
        max_iter: int = 300,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> Self:
        """Cluster the rows of `X`. A weight counts as that many copies of its row."""
        gamma = None if self.gamma is None else real_number("gamma", self.gamma, exclusive=True)
        rows, kernel = self._space(X, sample_weight, gamma, reset=True)
        k, has_gamma = cluster_count(self.n_clusters, len(rows)), self.kernel in ("rbf", "poly")
        search = Search(
            self._init(rows, k),
            whole_number("n_init", self.n_init),
            None if self.n_landmarks is None else whole_number("n_landmarks", self.n_landmarks, k),
            has_gamma and gamma is None,
            Stopping(whole_number("max_iter", self.max_iter)),
            "kernel k-means" if self.verbose else None,
        )
        result = kernel_kmeans(rows, k, kernel, search, generator(self.random_state))

        self.labels_, self.inertia_ = rows.as_collected(result.labels), max(result.cost, 0.0)
        self.gamma_ = getattr(result.kernel, "gamma", None) if has_gamma else None
        self.n_landmarks_ = result.n_landmarks
        self.support_, self.support_clusters_, self.support_weights_ = result.means.expansion
        self.center_norms_ = result.means.norms
        self.cost_history_ = np.array(result.run.history)
        self.n_iter_, self.converged_ = len(result.run.history), result.run.converged

        result.run.warn_unless_converged("KernelKMeans")
        if self.n_landmarks_ and self.n_landmarks_ < len(rows):
            tell_if_not_in_memory(rows, f"{self.n_landmarks_:,} landmarks stand in for them")
        if self.converged_:
            warn_if_few_distinct(int(np.isfinite(self.center_norms_).sum()), k)
        return self

    def predict(self, X: MatrixLike) -> Integers:
        """The index of each row's nearest centre in feature space, the lowest on a tie."""
        check_is_fitted(self)
        rows, kernel = self._space(X, None, self.gamma_, reset=False)
        expansion = Expansion(self.support_, self.support_clusters_, self.support_weights_)
        return label_rows(rows, kernel, Means(expansion, self.center_norms_))[0]

    def _space(
        self, X: MatrixLike, weights: MatrixLike, gamma: float | None, *, reset: bool
    ) -> tuple[Rows, Kernel]:
        name = one_of("kernel", self.kernel, (*KERNELS, "precomputed"))
        threads = checked_threads(self.n_jobs)
        if name != "precomputed":
            form = whole_number("degree", self.degree), real_number("coef0", self.coef0, -np.inf)
            kernel = Formula(name, gamma or 1.0, *form, threads)
            return rows_for(self, X, weights, reset=reset), kernel
        given = memory_rows(X, weights, n_jobs=threads)
        match_columns(self, X, given.shape[1], reset=reset)
        rows = numbered_rows(len(given), given.weights, threads)
        if not reset:  # a row's value with itself changes no label
            return rows, GivenKernel(given.X.T, np.zeros(len(given)), threads)
        require_symmetric(given.X, what="kernel values")
        return rows, GivenKernel(given.X, given.X.diagonal(), threads)

    def _init(self, rows: Rows, k: int) -> str | Array:
        if isinstance(self.init, str):
            name: str = one_of("init", self.init, INITS)
            return name
        if np.ndim(self.init) == 2 and self.kernel != "precomputed":
            return checked_centres(self.init, k, rows.shape[1])
        labels = np.asarray(self.init)
        if labels.shape != (len(rows),) or not np.isin(labels, np.arange(k)).all():
            raise ValueError(
                f"init must be a name, {len(rows)} labels from 0 to {k - 1} or, unless the kernel "
                f"is precomputed, {k} points; got an array of shape {labels.shape}."
            )
        return labels.astype(np.intp)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
