"""The Gaussian mixture estimator."""

import math
from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from kohort._algorithms import covariances
from kohort._algorithms.driver import Stopping, drive
from kohort._algorithms.mixture import Mixture, expectation_maximisation, log_likelihood
from kohort._algorithms.mixture_starts import INITS, Given, start
from kohort._algorithms.sampling import total_weight
from kohort._memory import require_memory
from kohort._passes import Posterior
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Array, Floats, Integers, MatrixLike, Seed
from kohort.estimators._fitting import all_or_nothing
from kohort.estimators._input import rows_for
from kohort.estimators._mixture_init import checked_factors, checked_means, checked_shares
from kohort.estimators._parameters import (
    generator,
    is_auto,
    one_of,
    real_number,
    whole_number,
)

_COPIES = 16  # of the covariances that a fit holds at once, partial sums included


class GaussianMixture(DensityMixin, BaseEstimator):
    """A mixture of Gaussians, fitted by expectation-maximisation (Dempster, Laird & Rubin 1977).

    A drop-in for scikit-learn's class that also works far from the origin, in any units, and with
    collapsed components. Fitting never stores the responsibilities.

    Parameters
    ----------
    n_components : int, default=1
        The number of Gaussians.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A matrix each, one matrix for all, a variance for each column, or one variance each.
    tol : float, default=1e-3
        Stop when the mean log likelihood changes by at most this.
    reg_covar : float or "auto", default="auto"
        A number is added to every variance. ``"auto"`` is a floor that scales with each column.
    max_iter : int, default=100
        The most iterations from one start. Reaching it raises a ``ConvergenceWarning``.
    n_init : int, default=1
        The number of starts; the highest likelihood is kept.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default="kmeans"
        The clusters of k-means, the cells around its seeds, random responsibilities, or the cells
        around random rows.
    weights_init, means_init, precisions_init : array, optional
        Starting parameters, shaped like the fitted ones. With `means_init`, the missing ones come
        from the rows nearest each mean.
    random_state : int, RandomState or Generator, optional
        One seed gives one result, bit for bit, for any `n_jobs`. `sample` uses it too.
    warm_start : bool, default=False
        Whether `fit` goes on from the last fit.
    n_jobs : int, optional
        The number of threads; by default, every core that the process may use.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to compute; ``"auto"`` is where the data is.
    verbose : int, default=0
        Whether to show a progress bar.
    verbose_interval
        Accepted for programs written for scikit-learn.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    means_ : ndarray of shape (n_components, n_features)
    covariances_, precisions_, precisions_cholesky_ : ndarray
        Of shape (k, d, d), (d, d), (k, d) or (k,), in the order of the covariance types.
    labels_ : ndarray of shape (n_samples,)
    lower_bounds_ : list of float
        The mean log likelihood before each iteration; `cost_history_` is its negative.
    lower_bound_ : float
        The last of those. `score` gives the likelihood of the final parameters.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> from kohort import GaussianMixture
    >>> model = GaussianMixture(2, random_state=0).fit([[0], [1], [2], [10], [11], [12]])
    >>> model.means_.ravel().round(3).tolist(), model.covariances_.ravel().round(3).tolist()
    ([1.0, 11.0], [0.667, 0.667])
    >>> model.predict_proba([[6]]).round(3).tolist()
    [[0.5, 0.5]]
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | Literal["auto"] = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: MatrixLike = None,
        means_init: MatrixLike = None,
        precisions_init: MatrixLike = None,
        random_state: Seed = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str = "auto",
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    @all_or_nothing
    def fit(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> Self:
        """Fit the mixture to the rows of `X`. A weight counts as that many copies of its row."""
        max_iter = whole_number("max_iter", self.max_iter, least=0)
        stopping = Stopping(max_iter, real_number("tol", self.tol))
        reg_covar = None if is_auto(self.reg_covar) else real_number("reg_covar", self.reg_covar)
        resumes = one_of("warm_start", self.warm_start, (False, True)) and hasattr(self, "means_")
        rows = rows_for(self, X, sample_weight, reset=not resumes)
        floor = covariances.floor_for(rows, reg_covar)
        starts = iter([self._resumed()]) if resumes else self._starts(rows, floor)
        if max_iter == 0:
            self._keep(rows, next(starts), [], converged=False)
            return self
        last_cost = -self.lower_bound_ if resumes else np.inf
        progress = "Gaussian mixture" if self.verbose else None
        runs = (
            drive(expectation_maximisation(rows, first, floor, last_cost), stopping, progress)
            for first in starts
        )
        run = min(runs, key=lambda run: run.state.cost)
        self._keep(rows, run.state.updated, run.history, converged=run.converged)
        run.warn_unless_converged("GaussianMixture")
        return self

    def fit_predict(
        self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None
    ) -> Integers:
        """Fit, and give each row's likeliest component."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: MatrixLike) -> Integers:
        """Each row's likeliest component, the lowest on a tie."""
        return self._posterior(self._rows(X), "labels")

    def predict_proba(self, X: MatrixLike) -> Floats:
        """The probability of each component for each row, of shape (n_samples, n_components)."""
        rows = self._rows(X)
        if isinstance(rows, MemoryRows):
            size = len(rows) * len(self.means_) * 8
            require_memory(size, "The table of probabilities", "Pass X in parts, or use predict.")
        return self._posterior(rows, "responsibilities").astype(rows.dtype, copy=False)

    def score_samples(self, X: MatrixLike) -> Floats:
        """Each row's log density, in float64."""
        return self._posterior(self._rows(X), "log_densities")

    def score(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> float:
        """The mean log density of the rows."""
        likelihood, n = self._likelihood(X, sample_weight)
        return likelihood / n

    def bic(self, X: MatrixLike, sample_weight: MatrixLike = None) -> float:
        """The Bayesian information criterion on `X`; lower is better."""
        likelihood, n = self._likelihood(X, sample_weight)
        return -2 * likelihood + self._n_parameters() * math.log(n)

    def aic(self, X: MatrixLike, sample_weight: MatrixLike = None) -> float:
        """Akaike's information criterion on `X`; lower is better."""
        return -2 * self._likelihood(X, sample_weight)[0] + 2 * self._n_parameters()

    def sample(self, n_samples: int = 1) -> tuple[Floats, Integers]:
        """Random rows from the mixture, ordered by component, and each row's component."""
        check_is_fitted(self, "means_")
        n = whole_number("n_samples", n_samples)
        require_memory(16 * n * (self.means_.shape[1] + 1), "The sample", "Lower n_samples.")
        return self._mixture().draw(n, generator(self.random_state))

    def _starts(self, rows: Rows, floor: covariances.Floor) -> Iterator[Mixture]:
        (n, d), k = rows.shape, whole_number("n_components", self.n_components)
        if n < max(k, 2):
            raise ValueError(
                "Expected n_samples >= n_components, and at least 2, "
                f"but got n_components = {k}, n_samples = {n}."
            )
        form = one_of("covariance_type", self.covariance_type, covariances.FORMS)
        if covariances.has_matrices(form):
            what = f"A mixture of {k} Gaussians in {d} columns"
            require_memory(_COPIES * 8 * k * d * d, what, "Use covariance_type='diag'.")
        init, rng = one_of("init_params", self.init_params, INITS), generator(self.random_state)
        given = Given(
            checked_shares(self.weights_init, k),
            checked_means(self.means_init, k, d),
            checked_factors(self.precisions_init, form, k, d),
        )
        n_init = whole_number("n_init", self.n_init)
        for attempt in range(n_init if given.means is None else 1):
            # Refined k-means would find the same clusters every time.
            yield start(rows, k, form, floor, init, given, rng, refine=attempt == 0)

    def _resumed(self) -> Mixture:
        form = one_of("covariance_type", self.covariance_type, covariances.FORMS)
        k, d = self.means_.shape
        if k != self.n_components or self.covariances_.shape != covariances.shape_of(form, k, d):
            raise ValueError(
                "n_components and covariance_type must be those of the last fit. "
                "Set warm_start=False to change them."
            )
        return self._mixture()

    def _keep(self, rows: Rows, mixture: Mixture, costs: list[float], *, converged: bool) -> None:
        dtype = rows.dtype if mixture.survives(rows.dtype) else np.float64
        self.weights_ = mixture.weights.astype(dtype)
        self.means_ = mixture.means.astype(dtype)
        self.covariances_ = mixture.covariances.astype(dtype)
        self.precisions_cholesky_ = mixture.factors.astype(dtype)
        precisions = covariances.precisions_of_factors(mixture.factors, mixture.form)
        self.precisions_ = precisions.astype(dtype)
        self.labels_ = self._posterior(rows, "labels")
        self.cost_history_ = np.array(costs)
        self.lower_bounds_ = [-cost for cost in costs]
        self.lower_bound_ = -costs[-1] if costs else -np.inf
        self.n_iter_ = len(costs)
        self.converged_ = converged

    def _n_parameters(self) -> int:
        return self._mixture().free_parameters

    def _mixture(self) -> Mixture:
        fitted = self.weights_, self.means_, self.covariances_, self.precisions_cholesky_
        return Mixture(self.covariance_type, *(np.asarray(part, np.float64) for part in fitted))

    def _rows(self, X: MatrixLike, sample_weight: MatrixLike = None) -> Rows:
        if not hasattr(self, "means_"):
            check_is_fitted(self, "means_")
        return rows_for(self, X, sample_weight, reset=False)

    def _posterior(self, rows: Rows, wanted: Posterior) -> Array:
        gaussians = self._mixture().gaussians
        return rows.collect(lambda shard: shard.posterior(gaussians, wanted))

    def _likelihood(self, X: MatrixLike, sample_weight: MatrixLike) -> tuple[float, float]:
        rows = self._rows(X, sample_weight)
        return log_likelihood(rows, self._mixture().gaussians), total_weight(rows)
