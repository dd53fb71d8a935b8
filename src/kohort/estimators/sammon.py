"""The Sammon mapping estimator."""

import copy
import warnings
from typing import Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kohort._algorithms import sammon
from kohort._algorithms.dissimilarities import Precomputed, numbered_rows, row_numbers
from kohort._algorithms.driver import Stopping
from kohort._algorithms.sampling import sample
from kohort._algorithms.stress import POWERS, Stress, distances
from kohort._metrics import Metric
from kohort._passes import Shard
from kohort._rows.base import Rows, as_points
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers, MatrixLike, Seed
from kohort.estimators._distances import distances_to, square_distances
from kohort.estimators._fitting import all_or_nothing
from kohort.estimators._input import checked_weights, match_columns, memory_rows, rows_for
from kohort.estimators._parameters import (
    checked_metric,
    checked_threads,
    generator,
    one_of,
    real_number,
    whole_number,
)

_ALL_PAIRS = 10_000
_LANDMARKS = 4_000
_JUDGES = 6_000


class SammonMapping(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Coordinates in a few dimensions that keep the distances between rows (Sammon 1969).

    Parameters
    ----------
    n_components : int, default=2
    criterion : {"sammon", "absolute", "relative"}, default="sammon"
        The stress divides each pair's squared error by its input distance, by nothing, or by the
        square of that distance (Duda, Hart & Stork 2001).
    metric : str or callable, default="euclidean"
        As for `KMeans`, or ``"precomputed"``: then `X` holds the distances to the fitted rows.
    init : {"classical", "random"} or array of shape (n_samples, n_components), default="classical"
    n_landmarks : int, "auto" or None, default="auto"
        Map only this many rows together, and place the others among them. ``"auto"`` maps all
        pairs of up to 10,000 distinct rows, and takes 4,000 landmarks beyond; None always maps all.
    max_iter : int, default=1000
        The most passes, the start included. Reaching it raises a ``ConvergenceWarning``.
    tol : float, default=1e-5
        Stop when the stress has fallen by at most this share in each of four steps.
    random_state, n_jobs, verbose
        As for `KMeans`.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    stress_ : float
        Over all pairs of rows. With landmarks among more than 10,000 rows, an estimate.
    landmarks_ : ndarray
        The rows that were mapped together or, for precomputed distances, their indices.
    landmark_embedding_, landmark_weights_ : ndarray
        Their coordinates, and how many rows each stands for.
    n_iter_ : int
    converged_ : bool
    cost_history_ : ndarray of shape (n_iter_,)
        The landmarks' stress at the start and after each step.

    Examples
    --------
    >>> from scipy.spatial.distance import pdist
    >>> from kohort import SammonMapping
    >>> Y = SammonMapping().fit_transform([[0, 0, 1], [3, 0, 1], [0, 4, 1]])
    >>> pdist(Y).round(6).tolist()
    [3.0, 4.0, 5.0]
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        criterion: str = "sammon",
        metric: Metric = "euclidean",
        init: str | MatrixLike = "classical",
        n_landmarks: int | Literal["auto"] | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-5,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.criterion = criterion
        self.metric = metric
        self.init = init
        self.n_landmarks = n_landmarks
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> Self:
        """Map the rows of `X`. A weight counts as that many copies of its row."""
        criterion, rng = one_of("criterion", self.criterion, POWERS), generator(self.random_state)
        stopping = Stopping(whole_number("max_iter", self.max_iter), real_number("tol", self.tol))
        rows, metric = self._training_rows(X, sample_weight)
        all_up_to, count = self._landmark_limits(rows)
        pool = self._pool(rows, count, rng)
        chosen, weights, is_all = sammon.representatives(pool, all_up_to, count, rng)
        stress = Stress(pool.like(pool.X[chosen], weights), metric, criterion)
        chosen = chosen[stress.kept]
        start = self._start(stress, chosen, len(rows), rng)
        mapped, run = sammon.sammon(stress, start, stopping, "Sammon" if self.verbose else None)
        del stress

        points = pool.take(chosen)
        self.landmarks_ = row_numbers(points) if isinstance(metric, Precomputed) else points
        self.landmark_embedding_, self.landmark_weights_ = mapped
        if len(pool) == len(rows):
            others = np.setdiff1d(np.arange(len(rows)), chosen, assume_unique=True)
            self.embedding_ = np.empty((len(rows), start.shape[1]))
            self.embedding_[chosen] = mapped.embedding
            self.embedding_[others] = self._place(pool.shard, others, points, metric)
        else:
            self.embedding_, is_all = self._place_all(rows, points, metric), False
        self.stress_ = run.state.cost if is_all else self._judge(rows, points, metric, rng)
        self.cost_history_ = np.array(run.history)
        self.n_iter_, self.converged_ = len(run.history), run.converged
        run.warn_unless_converged("SammonMapping")
        return self

    def fit_transform(
        self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None
    ) -> Floats:
        """Map the rows and return `embedding_`."""
        return self.fit(X, sample_weight=sample_weight).embedding_

    def transform(self, X: MatrixLike) -> Floats:
        """Place each row where its stress against the fitted map is least."""
        check_is_fitted(self, "embedding_")
        if self.metric != "precomputed":
            metric = checked_metric(self.metric)
            rows = rows_for(self, X, reset=False, metric=metric)
            return self._place_all(rows, self.landmarks_, metric)
        D = distances_to(X)
        match_columns(self, X, D.shape[1], reset=False)
        rows = numbered_rows(len(D), None, checked_threads(self.n_jobs))
        return self._place_all(rows, self.landmarks_[:, None].astype(float), Precomputed(D))

    def _training_rows(self, X: MatrixLike, weights: MatrixLike) -> tuple[Rows, Metric]:
        metric = checked_metric(self.metric, also=["precomputed"])
        if metric != "precomputed":
            return rows_for(self, X, weights, reset=True, metric=metric), metric
        D = square_distances(X)
        match_columns(self, X, len(D), reset=True)
        rows = numbered_rows(len(D), checked_weights(weights, len(D)), checked_threads(self.n_jobs))
        return rows, Precomputed(D)

    def _landmark_limits(self, rows: Rows) -> tuple[int, int]:
        """Up to how many rows all are mapped together, and the number of landmarks beyond."""
        if isinstance(self.n_landmarks, str) and self.n_landmarks == "auto":
            return _ALL_PAIRS, _LANDMARKS
        if self.n_landmarks is None:
            return len(rows), len(rows)
        count = whole_number("n_landmarks", self.n_landmarks, least=2)
        return count, count

    def _pool(self, rows: Rows, count: int, rng: np.random.Generator) -> MemoryRows:
        """The rows to choose landmarks from."""
        if isinstance(rows, MemoryRows) or not isinstance(self.init, str):
            return rows.in_memory()
        pool = sample(rows, count, rng)
        if len(pool) < len(rows):
            warnings.warn(
                f"X is not in memory, so SammonMapping maps about {count} sampled landmarks "
                "together and places the other rows among them.",
                stacklevel=4,
            )
        return pool

    def _start(self, stress: Stress, chosen: Integers, n: int, rng: np.random.Generator) -> Floats:
        dims = whole_number("n_components", self.n_components)
        if not isinstance(self.init, str):
            given = memory_rows(self.init, name="init")
            if given.shape != (n, dims):
                raise ValueError(f"init must have shape {(n, dims)}; got {given.shape}.")
            return given.take(chosen)
        if one_of("init", self.init, ("classical", "random")) == "random":
            return rng.normal(scale=stress.unit / 4, size=(len(chosen), dims))
        return sammon.classical_scaling(stress, dims)

    def _place(self, shard: Shard, indices: Integers, points: Floats, metric: Metric) -> Floats:
        template = memory_rows(points, n_jobs=self.n_jobs)

        def measure(some: Integers) -> Floats:
            return distances(template, as_points(shard.take(some)), points, metric)

        mapped = sammon.Landmarks(self.landmark_embedding_, self.landmark_weights_)
        return sammon.place(measure, indices, mapped, POWERS[self.criterion], template.threads)

    def _place_all(self, rows: Rows, points: Floats, metric: Metric) -> Floats:
        bare = copy.copy(self)
        bare.__dict__.pop("embedding_", None)  # the copy goes to Dask's workers; this may be lazy
        return rows.collect(lambda shard: bare._place(shard, np.arange(len(shard)), points, metric))

    def _judge(self, rows: Rows, points: Floats, metric: Metric, rng: np.random.Generator) -> float:
        """The stress of the whole map, or of a fresh sample of it."""
        pool = rows if isinstance(rows, MemoryRows) else sample(rows, _JUDGES, rng)
        chosen, weights, _ = sammon.representatives(pool, _ALL_PAIRS, _JUDGES, rng)
        stress = Stress(pool.like(pool.X[chosen], weights), metric, self.criterion)
        chosen = chosen[stress.kept]
        is_whole = len(pool) == len(rows)
        Y = self.embedding_[chosen] if is_whole else self._place(pool.shard, chosen, points, metric)
        return stress(Y.T / stress.unit)[0]

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags
