"""The checks of ``init`` and its companions, for estimators that start as k-means does."""

import numpy as np
from sklearn.base import BaseEstimator

from kohort._algorithms.kmeans import Search
from kohort._algorithms.sampling import at_hand
from kohort._algorithms.seeding import INITS
from kohort._metrics import Metric
from kohort._rows.base import Rows
from kohort._types import Floats
from kohort.estimators._input import checked_centres
from kohort.estimators._parameters import one_of, real_number, whole_number


def checked_search(
    estimator: BaseEstimator,
    rows: Rows,
    k: int,
    metric: Metric,
    rng: np.random.Generator,
    random_starts: int = 10,
) -> Search:
    """What ``init``, ``n_init``, ``min_distance`` and, where there is one, ``refine`` ask for."""
    init = estimator.init
    name = one_of("init", init, INITS) if isinstance(init, str) else None
    refine = one_of("refine", getattr(estimator, "refine", "auto"), ("auto", True, False))
    n_init = random_starts if name == "random" or callable(init) else 1
    if estimator.n_init != "auto":
        n_init = whole_number("n_init", estimator.n_init)
    gap = real_number("min_distance", estimator.min_distance) if name == "spread" else 0.0

    def given() -> Floats:
        points = init
        if callable(points):
            state = np.random.RandomState(rng.integers(2**32))
            points = points(at_hand(rows, k, rng).X, k, random_state=state)
        return checked_centres(points, k, rows.shape[1], metric)

    start = name or (given if callable(init) else given())
    return Search(start, n_init, name == "k-means++" if refine == "auto" else refine, gap)
