"""The learning vector quantization classifier."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d

from kohort._algorithms import lvq
from kohort._algorithms.distinct import weights_of
from kohort._algorithms.driver import Stopping, drive
from kohort._algorithms.presentation import Presentation
from kohort._algorithms.seeding import canonical_order
from kohort._cpu.lvq import RULES, Rule
from kohort._rows.base import as_points, looked_up
from kohort._rows.memory import MemoryRows
from kohort._types import Array, Floats, Integers, MatrixLike, Seed
from kohort.estimators._fitting import all_or_nothing
from kohort.estimators._input import checked_centres, rows_for
from kohort.estimators._parameters import generator, one_of, real_number, whole_number
from kohort.estimators._som_settings import is_auto

_LONGEST_DEFAULT_STEP = 0.25


def _fraction(name: str, value: Any) -> float:
    if (number := real_number(name, value)) >= 1:
        raise ValueError(f"{name} must be below 1; got {value!r}.")
    return number


def _encoded(y: MatrixLike, n_rows: int) -> tuple[Array, Integers]:
    """The classes, and the number of each row's."""
    if y is None:
        raise ValueError("LVQ requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(f"y has {len(y)} labels, but X has {n_rows} rows.")
    if y.dtype == object and any(label is None for label in y):
        raise ValueError("y has missing labels. Drop their rows first.")
    if y.dtype.kind not in "iub":  # always classes, and the checks would outlast a small fit
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    return np.unique(y, return_inverse=True)


class LVQ(ClassifierMixin, BaseEstimator):
    """Learning vector quantization (Kohonen 1990; Sato & Yamada 1996).

    A few labelled prototypes stand for each class, and the nearest one predicts.

    Parameters
    ----------
    prototypes_per_class : int, sequence of int or "auto", default="auto"
        For every class, or for each in sorted order; at most its number of distinct rows.
        ``"auto"`` is 0.75 times the root of the class's size, and at most 64.
    rule : {"glvq", "lvq1", "olvq1", "lvq2.1", "lvq3"}, default="glvq"
    init : {"k-means", "random"}, (prototypes, labels) or SelfOrganizingMap, default="k-means"
        The centres or some rows of each class; given prototypes; or a map's units, labelled by
        the rows they win. A map that is not fitted, as in cross-validation, is fitted to `X`.
    learning_rate : float or "auto", default="auto"
        The first rate, which falls linearly to 0; OLVQ1 adapts one for each prototype instead.
        For GLVQ it is a squared length, which ``"auto"`` takes from the data.
    window : float, default=0.3
        LVQ2.1 and LVQ3 learn from rows this close to a border, on unsquared distances.
    epsilon : float, default=0.1
        The share of the rate at which LVQ3 pulls two prototypes that are both right.
    beta : float, default=10.0
        The steepness of GLVQ's logistic loss; 0 makes the loss linear.
    shuffle : bool, default=True
        Whether to take the rows in a new random order in each epoch.
    max_iter : int or "auto", default="auto"
        The number of epochs. ``"auto"`` is 400 rows a prototype, and at least 5 epochs.
    random_state, n_jobs, verbose
        As for `KMeans`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    prototypes_ : ndarray of shape (n_prototypes, n_features)
    prototype_labels_ : ndarray of shape (n_prototypes,)
    n_iter_ : int
    cost_history_ : ndarray of shape (n_iter_,)
        The share of rows that were misclassified when presented, in each epoch.
    converged_ : bool
        Always true: training ends with its schedule.

    Examples
    --------
    >>> from kohort import LVQ
    >>> model = LVQ(1, random_state=0).fit([[0], [1], [2], [10], [11], [12]], list("aaabbb"))
    >>> model.predict([[3], [9]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        prototypes_per_class: int | Sequence[int] | Literal["auto"] = "auto",
        *,
        rule: str = "glvq",
        init: Any = "k-means",
        learning_rate: float | Literal["auto"] = "auto",
        window: float = 0.3,
        epsilon: float = 0.1,
        beta: float = 10.0,
        shuffle: bool = True,
        max_iter: int | Literal["auto"] = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.prototypes_per_class = prototypes_per_class
        self.rule = rule
        self.init = init
        self.learning_rate = learning_rate
        self.window = window
        self.epsilon = epsilon
        self.beta = beta
        self.shuffle = shuffle
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike = None) -> Self:
        """Learn prototypes from labelled rows. A weight counts as that many copies of its row."""
        one_of("rule", self.rule, RULES)
        rows = rows_for(self, X, sample_weight, reset=True).in_memory()
        (classes, labels), rng = _encoded(y, len(rows)), generator(self.random_state)
        if one_of("shuffle", self.shuffle, (True, False)):
            presentation = Presentation(canonical_order(rows), rows.weights, rng)
        else:
            presentation = Presentation(np.arange(len(rows)), rows.weights, None)
        weights = np.bincount(labels, weights_of(rows))
        if np.count_nonzero(weights) < 2:
            raise ValueError("LVQ needs rows of at least two classes, but y has one class.")
        sizes = weights * (presentation.length / weights.sum())
        start = self._start(rows, classes, labels, sizes, rng)
        self._check_coverage(classes[np.setdiff1d(np.flatnonzero(weights), start.classes)])

        epochs = lvq.default_epochs(len(start.classes), presentation.length)
        epochs = epochs if is_auto(self.max_iter) else whole_number("max_iter", self.max_iter)
        steps = epochs * presentation.length
        rule = self._rule(rows, start.prototypes, steps)
        states = lvq.train(np.asarray(rows.X), labels, start, rule, presentation, steps)
        run = drive(states, Stopping(epochs), "LVQ" if self.verbose else None)
        if not np.abs(run.state.prototypes).max() < min(1e150, float(np.finfo(rows.dtype).max)):
            raise ValueError(f"rule={self.rule!r} diverged. Lower learning_rate or max_iter.")

        self.classes_, self.prototype_labels_ = classes, classes[start.classes]
        self.prototypes_ = run.state.prototypes.astype(rows.dtype)
        self.cost_history_ = np.array(run.history)
        self.n_iter_, self.converged_ = epochs, True
        return self

    def predict(self, X: MatrixLike) -> Array:
        """The label of each row's nearest prototype."""
        check_is_fitted(self, "prototypes_")
        rows, prototypes = rows_for(self, X, reset=False), as_points(self.prototypes_)
        nearest = rows.collect(lambda shard: shard.nearest(prototypes, "euclidean"))
        return looked_up(self.prototype_labels_, nearest)

    def _start(
        self,
        rows: MemoryRows,
        classes: Array,
        labels: Integers,
        sizes: Floats,
        rng: np.random.Generator,
    ) -> lvq.Labelled:
        init, d = self.init, rows.shape[1]
        if isinstance(init, BaseEstimator):
            if not hasattr(init, "cluster_centers_"):
                init = clone(init).fit(rows.X, sample_weight=rows.weights)
            units = init.cluster_centers_
            return lvq.by_vote(rows, labels, checked_centres(units, len(units), d))
        if isinstance(init, tuple | list) and len(init) == 2:
            given = column_or_1d(init[1]).tolist()
            numbers = {label: number for number, label in enumerate(classes.tolist())}
            if unknown := [label for label in given if label not in numbers]:
                raise ValueError(f"init labels a prototype {unknown[0]!r}, which is not in y.")
            own = np.array([numbers[label] for label in given])
            return lvq.Labelled(checked_centres(init[0], len(given), d), own)
        if not (isinstance(init, str) and init in lvq.INITS):
            raise ValueError(
                "init must be 'k-means', 'random', a pair (prototypes, labels) or a map; "
                f"got {init!r:.60}."
            )
        return lvq.by_class(rows, labels, self._counts(sizes), init, rng)

    def _counts(self, sizes: Floats) -> Integers:
        counts: Any = self.prototypes_per_class
        if is_auto(counts):
            return lvq.default_counts(sizes)
        counts = counts if np.ndim(counts) else [counts] * len(sizes)
        if len(counts) != len(sizes):
            raise ValueError(
                f"prototypes_per_class has {len(counts)} entries, but y has {len(sizes)} classes."
            )
        return np.array([whole_number("prototypes_per_class", count) for count in counts])

    def _check_coverage(self, missing: Array) -> None:
        if not len(missing):
            return
        problem = f"init has no prototype for the classes {missing.tolist()}"
        if self.rule == "glvq":
            raise ValueError(f"{problem}, which GLVQ needs. Use a larger map or rule='olvq1'.")
        warnings.warn(f"{problem}, so they are never predicted.", stacklevel=4)

    def _rule(self, rows: MemoryRows, prototypes: Floats, steps: int) -> Rule:
        if len(prototypes) < 2:
            raise ValueError("init must have at least two prototypes.")
        longest = np.inf
        if is_auto(self.learning_rate):
            rate = lvq.default_rate(self.rule, rows, prototypes, steps)
            longest = _LONGEST_DEFAULT_STEP
        else:
            check = real_number if self.rule == "glvq" else _fraction
            rate = check("learning_rate", self.learning_rate)
        window, epsilon = _fraction("window", self.window), real_number("epsilon", self.epsilon)
        beta = real_number("beta", self.beta)
        return Rule(RULES.index(self.rule), rate, window, epsilon, beta, longest)
