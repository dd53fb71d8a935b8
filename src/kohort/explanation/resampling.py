"""Whether each group comes back when the clustering is repeated on part of the rows."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from kohort._types import Floats, MatrixLike, Seed
from kohort.estimators._parameters import generator, whole_number

_MOST_ROWS = 3000


def stability(
    estimator: Any, X: MatrixLike, labels: MatrixLike, repeats: int = 20, random_state: Seed = None
) -> dict[int, float]:
    """Each group's mean Jaccard overlap with its best match in refits (Hennig 2007).

    Each refit sees a random half of the rows, 3,000 at most. Above 0.75 a group is stable; below
    0.5 it dissolves. A group that no sample meets is left out.

    Examples
    --------
    >>> from kohort import KMeans
    >>> X = [[row % 2 * 100 + row] for row in range(40)]
    >>> model = KMeans(2, random_state=0)
    >>> stability(model, X, model.fit_predict(X), random_state=0)
    {0: 1.0, 1: 1.0}
    """
    X, rng = np.asarray(X), generator(random_state)
    names, groups = np.unique(labels, return_inverse=True)
    if groups.shape != X.shape[:1]:
        raise ValueError(f"labels has shape {groups.shape}, but X has {len(X)} rows.")
    parameters = estimator.get_params()
    k = parameters.get("n_clusters") or parameters.get("n_components") or len(names)
    size = min(len(X), max(min(len(X) // 2, _MOST_ROWS), 2 * k))
    totals, met = np.zeros(len(names)), np.zeros(len(names))
    for _ in range(whole_number("repeats", repeats)):
        rows, model = rng.choice(len(X), size, replace=False), clone(estimator)
        if "random_state" in parameters:
            model.set_params(random_state=int(rng.integers(2**31)))
        with warnings.catch_warnings(action="ignore"):
            again = np.unique(model.fit_predict(X[rows]), return_inverse=True)[1]
        shared: Floats = np.zeros((len(names), again.max() + 1))
        np.add.at(shared, (groups[rows], again), 1)
        sizes = shared.sum(axis=1, keepdims=True)
        totals += (shared / (sizes + shared.sum(axis=0) - shared)).max(axis=1)
        met += sizes.ravel() > 0
    return dict(
        zip(names[met > 0].tolist(), (totals[met > 0] / met[met > 0]).tolist(), strict=True)
    )
