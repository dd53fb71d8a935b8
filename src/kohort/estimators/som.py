"""The self-organizing map estimator."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from kohort._algorithms import som, som_plan
from kohort._algorithms.driver import Stopping, drive
from kohort._algorithms.indicators import Indicators
from kohort._algorithms.lattice import NEIGHBOURHOODS, Lattice, Neighbourhood
from kohort._algorithms.lloyd import hard_sums
from kohort._algorithms.presentation import Presentation
from kohort._metrics import Metric
from kohort._rows.base import Rows, as_points
from kohort._types import Floats, Integers, MatrixLike, Seed
from kohort.estimators._fitting import all_or_nothing
from kohort.estimators._input import memory_rows, rows_for
from kohort.estimators._parameters import (
    checked_metric,
    generator,
    one_of,
    optional_number,
    whole_number,
)
from kohort.estimators._som_settings import (
    checked_lattice,
    checked_shape,
    checked_span,
    is_auto,
    starting_codebook,
)

Span = float | tuple[float, float] | Literal["auto"]
Rule = Callable[[Rows, Floats, Metric], Iterator[som.MapState]]


class SelfOrganizingMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A lattice of prototypes in which neighbours are alike (Kohonen 1982, 2001).

    Parameters
    ----------
    shape : int, tuple of int or "auto", default="auto"
        The units along each axis: a chain, a grid or more. ``"auto"`` is a grid of about
        5√n_samples units, at most 1600, in the proportions of the data.
    algorithm : {"batch", "online"}, default="batch"
        Move all the units once an epoch, or after every row.
    topology : {"rectangular", "hexagonal"}, default="rectangular"
    toroidal : bool, default=False
        Whether opposite edges meet.
    lattice_metric : {"euclidean", "chebyshev", "manhattan"}, default="euclidean"
        The distance between units on the lattice.
    neighborhood : {"gaussian", "bubble", "cut_gaussian"}, default="gaussian"
    radius : float, (start, end) or "auto", default="auto"
        A constant, or a linear schedule. ``"auto"`` shrinks until it just holds the map together.
    learning_rate : float, (start, end) or "auto", default="auto"
        For online training; at most 1. ``"auto"`` is (0.5, 0.01).
    metric : str or callable, default="euclidean"
        Chooses the winner; as for `KMeans`. With ``"hamming"``, units hold the commonest values.
    init : {"pca", "random", "uniform"} or array of shape (n_units, n_features), default="pca"
        A grid on the principal axes, random rows, points in the bounding box, or the codebook.
    shuffle : bool, default=True
        Whether online training takes the rows in a new random order in each epoch.
    max_iter : int or "auto", default="auto"
        The number of epochs. ``"auto"`` is 50 for batch training, and 500 rows a unit online.
    tol : float, optional
        End the schedule early when no unit moves farther than this in an epoch.
    random_state, n_jobs, device, verbose
        As for `KMeans`.

    Attributes
    ----------
    shape_ : tuple of int
    cluster_centers_ : ndarray of shape (n_units, n_features)
        The codebook, with the units in row-major order.
    labels_ : ndarray of shape (n_samples,)
        Each row's winner. Some units may win no row.
    hits_, u_matrix_ : ndarray of shape `shape_`
        The weight of the rows that each unit wins, and its mean distance to its neighbours.
    n_iter_ : int
    cost_history_ : ndarray of shape (n_iter_,)
        The winners' cost in each epoch, as `KMeans` counts it.
    converged_ : bool
        Always true: training ends with its schedule.
    n_steps_ : int
        The rows presented so far, from which `partial_fit` goes on.

    Examples
    --------
    >>> from kohort import SelfOrganizingMap
    >>> X = [[0], [1], [5], [6], [10], [11]]
    >>> chain = SelfOrganizingMap(3).fit(X)
    >>> chain.labels_.tolist(), chain.topographic_error(X)
    ([0, 0, 1, 1, 2, 2], 0.0)
    """

    def __init__(
        self,
        shape: int | Sequence[int] | Literal["auto"] = "auto",
        *,
        algorithm: str = "batch",
        topology: str = "rectangular",
        toroidal: bool = False,
        lattice_metric: str = "euclidean",
        neighborhood: str = "gaussian",
        radius: Span = "auto",
        learning_rate: Span = "auto",
        metric: Metric = "euclidean",
        init: str | MatrixLike = "pca",
        shuffle: bool = True,
        max_iter: int | Literal["auto"] = "auto",
        tol: float | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        device: str = "auto",
        verbose: int = 0,
    ) -> None:
        self.shape = shape
        self.algorithm = algorithm
        self.topology = topology
        self.toroidal = toroidal
        self.lattice_metric = lattice_metric
        self.neighborhood = neighborhood
        self.radius = radius
        self.learning_rate = learning_rate
        self.metric = metric
        self.init = init
        self.shuffle = shuffle
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> Self:
        """Train the map on the rows of `X`. A weight counts as that many copies of its row."""
        is_batch = one_of("algorithm", self.algorithm, ("batch", "online")) == "batch"
        rows, rng = self._rows(X, sample_weight, reset=True), generator(self.random_state)
        lattice, codebook = self._start(rows, rng)
        neighbourhood, radii, rates = self._neighbourhood(lattice)
        shrink = som_plan.settling if is_auto(self.radius) else som_plan.linear
        epochs = None if is_auto(self.max_iter) else whole_number("max_iter", self.max_iter)
        if is_batch:
            epochs, length = epochs or som_plan.BATCH_EPOCHS, len(rows)
            rows = rows.fleeting() if epochs <= som_plan.HASTY_EPOCHS else rows
            rule = partial(som.batch, neighbourhood, shrink(*radii, epochs))
        else:
            presentation = self._presentation(rows, rng)
            length = presentation.length
            epochs = epochs or som_plan.online_epochs(len(lattice), length)
            schedules = shrink(*radii, epochs * length), som_plan.linear(*rates, epochs * length)
            rule = partial(som.online, neighbourhood, *schedules, presentation)
        self._train(rows, lattice, codebook, rule, epochs)
        self.n_steps_ = self.n_iter_ * length
        return self

    @all_or_nothing
    def partial_fit(
        self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None
    ) -> Self:
        """Present each row once, by the online rule. `labels_` and `hits_` describe these rows.

        The first call starts the map; an automatic shape is then at least 10 × 10. The radius
        reaches its end after ten rows a unit, and the rate falls for as long as rows come.
        """
        is_first = not self.__sklearn_is_fitted__()
        rows, rng = self._rows(X, sample_weight, reset=is_first), generator(self.random_state)
        if is_first:
            lattice, codebook, done = *self._start(rows, rng, som_plan.LEAST_STREAM_SHAPE), 0
        else:
            lattice, codebook, done = self.lattice_, as_points(self.cluster_centers_), self.n_steps_
        neighbourhood, radii, rates = self._neighbourhood(lattice)
        schedules = som_plan.streaming(radii, rates, len(lattice), done)
        presentation = self._presentation(rows, rng)
        rule = partial(som.online, neighbourhood, *schedules, presentation)
        self._train(rows, lattice, codebook, rule, 1)
        self.n_steps_ = done + presentation.length
        return self

    def predict(self, X: MatrixLike) -> Integers:
        """The number of each row's winner, the lowest on a tie."""
        rows, codebook, metric = self._fitted(X)
        return rows.collect(lambda shard: shard.nearest(codebook, metric))

    def fit_predict(
        self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None
    ) -> Integers:
        """Train the map and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def transform(self, X: MatrixLike) -> Floats:
        """The index of each row's winner along each axis, of shape (n_samples, len(shape_))."""
        indices = np.unravel_index(self.predict(X), self.shape_)
        return np.column_stack(indices).astype(np.float64)

    def score(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> float:
        """The quantization error, negated so that higher is better."""
        return -self.quantization_error(X, sample_weight)

    def quantization_error(self, X: MatrixLike, sample_weight: MatrixLike = None) -> float:
        """The mean distance from a row to its winner."""
        return som.quantization_error(*self._fitted(X, sample_weight))

    def topographic_error(self, X: MatrixLike, sample_weight: MatrixLike = None) -> float:
        """The share of rows whose two best units are not neighbours; diagonal ones count."""
        return som.topographic_error(*self._fitted(X, sample_weight), self.lattice_)

    def group_units(self, clusterer: Any) -> Integers:
        """Each unit's cluster, by a copy of any clusterer (Vesanto & Alhoniemi 2000).

        ``group_units(clusterer)[labels_]`` labels the rows. The clusterer sees the units that win
        rows, weighted by their hits if it takes weights; the others join their nearest.
        """
        check_is_fitted(self)
        hits, clusterer = self.hits_.ravel(), clone(clusterer)
        winners = self.cluster_centers_[hits > 0]
        takes_weights = has_fit_parameter(clusterer, "sample_weight")
        options = {"sample_weight": hits[hits > 0]} if takes_weights else {}
        groups = np.asarray(clusterer.fit_predict(winners, **options))
        units = memory_rows(self.cluster_centers_, n_jobs=self.n_jobs)
        return groups[units.shard.nearest(as_points(winners), checked_metric(self.metric))]

    @property
    def lattice_(self) -> Lattice:
        """Where the units sit: its ``positions`` and its ``edges()`` are for drawing."""
        return checked_lattice(self, self.shape_)

    def _start(
        self, rows: Rows, rng: np.random.Generator, least: tuple[int, int] = (1, 1)
    ) -> tuple[Lattice, Floats]:
        survey = som_plan.Survey(rows)
        lattice = checked_lattice(self, checked_shape(self, survey, least))
        metric = checked_metric(self.metric)
        return lattice, starting_codebook(self.init, survey, lattice, metric, rng)

    def _neighbourhood(
        self, lattice: Lattice
    ) -> tuple[Neighbourhood, tuple[float, float], tuple[float, float]]:
        """The neighbourhood, and the ends of the radius and of the rate."""
        kind = one_of("neighborhood", self.neighborhood, NEIGHBOURHOODS)
        neighbourhood, radius, rate = Neighbourhood(lattice, kind), self.radius, self.learning_rate
        is_flat = isinstance(self.init, str) and self.init == "pca" and not lattice.toroidal
        radii = som_plan.default_radii(neighbourhood, ordered=is_flat)
        return (
            neighbourhood,
            radii if is_auto(radius) else checked_span("radius", radius),
            som_plan.RATES if is_auto(rate) else checked_span("learning_rate", rate, most=1),
        )

    def _presentation(self, rows: Rows, rng: np.random.Generator) -> Presentation:
        shuffle = one_of("shuffle", self.shuffle, (True, False))
        weights = (
            rows.collect(lambda shard: np.asarray(shard.weights)) if rows.is_weighted else None
        )
        return Presentation(np.arange(len(rows)), weights, rng if shuffle else None)

    def _train(self, rows: Rows, lattice: Lattice, start: Floats, rule: Rule, epochs: int) -> None:
        metric, tol = checked_metric(self.metric), optional_number("tol", self.tol)
        flags = Indicators(rows, start) if metric == "hamming" else None
        states = (
            rule(flags.rows, flags.codebook, "euclidean") if flags else rule(rows, start, metric)
        )
        if tol is None:  # a map at rest moves again when the radius shrinks
            states = (state._replace(change=np.inf) for state in states)
        run = drive(states, Stopping(epochs, tol or 0), "map" if self.verbose else None)
        trained = flags.commonest(run.state.codebook) if flags else run.state.codebook

        self.shape_, self.cluster_centers_ = lattice.shape, trained.astype(rows.dtype)
        codebook = as_points(self.cluster_centers_)
        self.hits_ = hard_sums(rows, codebook, metric).weights.reshape(lattice.shape)
        self.labels_ = rows.collect(lambda shard: shard.nearest(codebook, metric))
        self.u_matrix_ = som.u_matrix(codebook, metric, lattice)
        self.cost_history_ = np.array(run.history)
        self.n_iter_, self.converged_ = len(run.history), True

    def _rows(self, X: MatrixLike, sample_weight: MatrixLike, *, reset: bool) -> Rows:
        metric = checked_metric(self.metric)
        return rows_for(self, X, sample_weight, reset=reset, metric=metric, accept_sparse=True)

    def _fitted(self, X: MatrixLike, weights: MatrixLike = None) -> tuple[Rows, Floats, Metric]:
        check_is_fitted(self)
        rows = self._rows(X, weights, reset=False)
        return rows, as_points(self.cluster_centers_), checked_metric(self.metric)

    @property
    def _n_features_out(self) -> int:
        return len(self.shape_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
