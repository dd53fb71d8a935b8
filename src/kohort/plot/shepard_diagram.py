"""How well a mapping keeps distances."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from sklearn.utils.validation import check_array, check_is_fitted

from kohort._algorithms.som import paired_distances
from kohort._types import MatrixLike
from kohort.estimators._parameters import checked_metric

if TYPE_CHECKING:
    from kohort.estimators.sammon import SammonMapping

_MOST_PAIRS = 10_000


def shepard(mapping: "SammonMapping", X: MatrixLike, ax: Axes | None = None) -> Axes:
    """Draw map distances against those in `X`, the rows that were fitted (Shepard 1962).

    A pair on the diagonal is kept exactly. Of more than 10,000 pairs, a sample is drawn.
    """
    check_is_fitted(mapping)
    X, Y, rng = check_array(X), mapping.embedding_, np.random.default_rng(0)
    if (n := len(Y)) != len(X):
        raise ValueError(f"X has {len(X)} rows, but the mapping was fitted to {n}.")
    if n * (n - 1) // 2 <= _MOST_PAIRS:
        a, b = np.triu_indices(n, 1)
    else:
        a = rng.integers(n, size=_MOST_PAIRS)
        b = (a + rng.integers(1, n, _MOST_PAIRS)) % n
    if mapping.metric == "precomputed":
        given = X[a, b]
    else:
        ends = X[a].astype(np.float64), X[b].astype(np.float64)
        given = paired_distances(*ends, checked_metric(mapping.metric))
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    area, alpha = (3, 0.25) if len(a) > 500 else (14, 0.8)
    mapped = paired_distances(Y[a], Y[b], "euclidean")
    ax.scatter(given, mapped, area, alpha=alpha, linewidths=0, rasterized=True)
    ax.axline((0, 0), slope=1, color="0.15", linewidth=1)
    ax.set(xlabel="Distance in the data", ylabel="Distance on the map", aspect="equal")
    ax.set(xlim=(0, None), ylim=(0, None), title=f"Stress {mapping.stress_:.3g}")
    return ax
