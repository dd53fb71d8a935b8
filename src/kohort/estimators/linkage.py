"""Trees as SciPy's linkage matrices: building one, and cutting it."""

import warnings
from typing import Any

import numpy as np

from kohort._algorithms.trees.agglomerate import agglomerate, agglomerate_distances
from kohort._algorithms.trees.measure import Measure
from kohort._metrics import Metric
from kohort._rows.base import as_points
from kohort._types import Floats, Integers, MatrixLike
from kohort.estimators._distances import condensed_distances, square_distances
from kohort.estimators._input import memory_rows
from kohort.estimators._parameters import checked_threads
from kohort.estimators._trees import checked_cut, checked_method, checked_tree, tree_metric


def _looks_like_distances(X: Floats) -> bool:
    is_hollow = len(X) == X.shape[1] > 1 and not X.diagonal().any()
    return bool(is_hollow and X.min() >= 0 and np.allclose(X, X.T, atol=0))


def linkage(
    X: MatrixLike, method: str = "ward", metric: Metric = "euclidean", *, n_jobs: int | None = None
) -> Floats:
    """Merge the closest two clusters until one is left (Lance & Williams 1967; Müllner 2011).

    Parameters
    ----------
    X : array of shape (n_samples, n_features), or distances
        Rows; a vector of condensed distances, as from ``scipy.spatial.distance.pdist``; or, with
        ``metric="precomputed"``, a square matrix of distances.
    method : str, default="ward"
        ``"single"``, ``"complete"``, ``"average"``, ``"weighted"``, ``"ward"``, ``"centroid"`` or
        ``"median"``. The last three need Euclidean distances, and take given ones to be so.
    metric : str or callable, default="euclidean"
        ``"manhattan"``, a name that ``pdist`` knows, ``"precomputed"``, or ``metric(u, v)``.
    n_jobs : int, optional
        The number of threads; by default, every core that the process may use.

    Returns
    -------
    ndarray of shape (n_samples - 1, 4)
        SciPy's linkage matrix: row t holds two nodes, their distance and their number of rows, and
        makes node ``n_samples + t``.

    Examples
    --------
    >>> from kohort import linkage
    >>> linkage([[0], [1], [5]], "single").tolist()
    [[0.0, 1.0, 1.0, 2.0], [2.0, 3.0, 4.0, 3.0]]
    """
    metric, threads = tree_metric(metric), checked_threads(n_jobs)
    if metric == "precomputed" or np.ndim(X) == 1:
        code = checked_method("method", method, "euclidean")
        if np.ndim(X) == 1:
            return agglomerate_distances(code, *condensed_distances(X), threads)
        distances = square_distances(X)
        return agglomerate_distances(code, distances, len(distances), threads)
    code = checked_method("method", method, metric)
    points = as_points(memory_rows(X, n_jobs=n_jobs, metric=metric).X)
    if _looks_like_distances(points):
        warnings.warn(
            "X looks like a matrix of distances, but is taken as rows. If it holds distances, pass "
            "metric='precomputed'.",
            stacklevel=2,
        )
    return agglomerate(code, points, Measure(metric, points, threads))


def cut_tree(tree: Any, n_clusters: int | None = None, *, height: float | None = None) -> Integers:
    """Label the leaves of a linkage matrix, numbering the clusters by first appearance.

    Give `n_clusters` for exactly that many, even where heights tie or fall; or `height` for the
    largest subtrees that have no merge above it.

    Examples
    --------
    >>> from kohort import cut_tree, linkage
    >>> cut_tree(linkage([[0], [1], [5]]), 2).tolist()
    [0, 0, 1]
    """
    return checked_cut(checked_tree(tree), n_clusters, height).labels
