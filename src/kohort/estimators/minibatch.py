"""The mini-batch k-means estimator."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Literal, Self

import numpy as np

from kohort._algorithms.driver import Stopping, drive
from kohort._algorithms.kmeans import Search
from kohort._algorithms.lloyd import hard_sums
from kohort._algorithms.minibatch import Running, Schedule, best_start, epochs, polished, step
from kohort._algorithms.sampling import sample
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import MatrixLike, Seed
from kohort.estimators._centres import CentreClusterer, warn_if_few_distinct
from kohort.estimators._fitting import all_or_nothing
from kohort.estimators._parameters import (
    cluster_count,
    generator,
    one_of,
    real_number,
    whole_number,
)
from kohort.estimators._starts import checked_search

_VALUES_TO_START = 1 << 20


class MiniBatchKMeans(CentreClusterer):
    """K-means from small random batches (Sculley 2010), or from batches as they arrive.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : str, array of shape (n_clusters, n_features) or callable, default="k-means++"
        As in `KMeans`.
    batch_size : int, default=1024
        The rows in each of `fit`'s batches.
    max_iter : int, default=100
        The most epochs; an epoch draws as many rows as `X` has.
    tol : float, default=0.0
        Stop when a batch moves the centres, squared, by at most `tol` times the columns' mean
        variance. 0 turns this off.
    max_no_improvement : int or None, default=10
        Stop after this many batches without a new low in the smoothed cost, once 1,000 rows a
        centre or an epoch have been seen. None turns this off.
    init_size : int, optional
        Choose the start from a sample of about this many rows. The default holds a million values,
        three batches or 12 rows a centre, whichever is most.
    n_init : int or "auto", default="auto"
        The number of starts; the cheapest one is trained. ``"auto"`` is 3 for ``"random"`` and a
        callable, and otherwise 1.
    refine : bool or "auto", default="auto"
        Whether to mend the start by a short run of breathing k-means (Fritzke 2020). ``"auto"``
        does so when `init` is ``"k-means++"``.
    min_distance : float, optional
        The least distance between starting centres; ``init="spread"`` needs it.
    reassignment_ratio : float, default=0.01
        Move a centre that has won less than this share of the busiest one's weight, unless its
        rows are far from every other centre. `fit` leaves a refined start's centres where they are.
    compute_labels : bool, default=True
        Whether to label all the rows at the end.
    random_state : int, RandomState or Generator, optional
        One seed gives one result, bit for bit, for any `n_jobs`.
    n_jobs : int, optional
        The number of threads; by default, every core that the process may use.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to compute; ``"auto"`` is where the data is.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    counts_ : ndarray of shape (n_clusters,)
        The weight behind each centre, which slows its response to the next batch.
    labels_ : ndarray of shape (n_samples,)
        With `compute_labels`. After `partial_fit`, for the latest batch.
    inertia_ : float
        The weighted cost of `labels_`; without `compute_labels`, the last epoch's estimate.
    n_steps_ : int
        The batches seen.
    n_iter_ : int
        The epochs that `fit` began.
    converged_ : bool
        Whether `fit` stopped before `max_iter`.
    cost_history_ : ndarray of shape (n_iter_,)
        The cost in each epoch, estimated from its batches.

    Examples
    --------
    >>> from kohort import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, random_state=0)
    >>> for batch in ([[0], [10]], [[1], [11]], [[2], [12]]):
    ...     _ = model.partial_fit(batch)
    >>> sorted(model.cluster_centers_.ravel().tolist())
    [1.0, 11.0]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | MatrixLike | Callable[..., MatrixLike] = "k-means++",
        batch_size: int = 1024,
        max_iter: int = 100,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | Literal["auto"] = "auto",
        refine: bool | Literal["auto"] = "auto",
        min_distance: float | None = None,
        reassignment_ratio: float = 0.01,
        compute_labels: bool = True,
        random_state: Seed = None,
        n_jobs: int | None = None,
        device: str = "auto",
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.refine = refine
        self.min_distance = min_distance
        self.reassignment_ratio = reassignment_ratio
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> Self:
        """Cluster the rows of `X`. Batches draw each row in proportion to its weight."""
        schedule, stopping = self._schedule(), Stopping(whole_number("max_iter", self.max_iter))
        self._rng = generator(self.random_state)
        rows = self._rows(X, sample_weight, reset=True)
        search, pool = self._search(rows)
        if pool is not rows:
            rows.fleeting()
        if search.refine:  # breathing has already moved the centres that could be spared
            schedule = replace(schedule, ratio=0)
        states = epochs(
            rows, best_start(pool, self.n_clusters, search, self._rng)[1], schedule, self._rng
        )
        run = drive(states, stopping, "mini-batch k-means" if self.verbose else None)

        self.cost_history_ = np.array(run.history)
        self.n_iter_, self.converged_ = len(run.history), run.converged
        self._keep(polished(rows, run.state.running, self.batch_size), rows, run.state.cost)
        warn_if_few_distinct(len(np.unique(self.cluster_centers_, axis=0)), self.n_clusters)
        return self

    @all_or_nothing
    def partial_fit(
        self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None
    ) -> Self:
        """Learn from `X` as one batch. The first batch needs at least `n_clusters` rows."""
        ratio, is_first = self._schedule().ratio, not self.__sklearn_is_fitted__()
        rows = self._rows(X, sample_weight, reset=is_first).fleeting()
        if is_first:
            self._rng = generator(self.random_state)
            search, pool = self._search(rows)
            centres = best_start(pool, self.n_clusters, search, self._rng)[0]
            state = Running(centres, np.zeros(len(centres)))
        else:
            shown = self.cluster_centers_
            untouched = self._centres.astype(shown.dtype) == shown
            state = Running(np.where(untouched, self._centres, shown), self.counts_, self.n_steps_)
        state, sums = step(state, rows, ratio, self._rng)
        self._keep(state, rows, float(sums.costs.sum()))
        return self

    def _schedule(self) -> Schedule:
        one_of("compute_labels", self.compute_labels, (True, False))
        patience = self.max_no_improvement
        return Schedule(
            whole_number("batch_size", self.batch_size),
            real_number("reassignment_ratio", self.reassignment_ratio),
            math.inf if patience is None else whole_number("max_no_improvement", patience, least=0),
            real_number("tol", self.tol),
        )

    def _search(self, rows: Rows) -> tuple[Search, MemoryRows]:
        """How to start, and from which rows."""
        k = cluster_count(self.n_clusters, len(rows))
        size = max(3 * self.batch_size, 12 * k, _VALUES_TO_START // rows.shape[1])
        if self.init_size is not None:
            size = max(whole_number("init_size", self.init_size), 3 * k + 64)
        pool = sample(rows, size, self._rng)
        return checked_search(self, pool, k, "euclidean", self._rng, random_starts=3), pool

    def _keep(self, state: Running, rows: Rows, estimate: float) -> None:
        # Late batches move a centre by less than float32 can show, so float64 is kept as well.
        self._centres, self.counts_, self.n_steps_ = state
        self.cluster_centers_, self.inertia_ = state.centres.astype(rows.dtype), estimate
        self.__dict__.pop("labels_", None)
        if self.compute_labels:
            centres = self.cluster_centers_.astype(np.float64)
            self.inertia_ = float(hard_sums(rows, centres, "euclidean").costs.sum())
            self.labels_ = rows.collect(lambda shard: shard.nearest(centres, "euclidean"))
