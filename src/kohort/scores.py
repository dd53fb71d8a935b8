"""Scores that judge a clustering from the data alone."""

from collections.abc import Sequence

import numpy as np

from kohort._cpu.exact import own_costs
from kohort._cpu.pairwise import targets, working_dtype
from kohort._cpu.silhouette import distance_sums
from kohort._cpu.tally import Tally
from kohort._metrics import Metric
from kohort._passes import HardSums
from kohort._rows.base import as_points
from kohort._types import Floats, Integers, MatrixLike
from kohort.estimators._distances import square_distances
from kohort.estimators._input import memory_rows
from kohort.estimators._parameters import checked_metric, real_number

__all__ = [
    "calinski_harabasz",
    "davies_bouldin",
    "knee",
    "partition_coefficient",
    "silhouette",
    "silhouette_samples",
    "within_sum_of_squares",
    "xie_beni",
]
_VALUES_AT_ONCE = 1 << 22


def _numbered(labels: MatrixLike, n: int, *, to_compare: bool = True) -> Integers:
    """Any labels as 0, 1, 2, ..."""
    if np.shape(labels) != (n,):
        raise ValueError(f"labels has shape {np.shape(labels)}, but X has {n} rows.")
    names, numbers = np.unique(np.asarray(labels), return_inverse=True)
    if to_compare and not 2 <= len(names) < n:
        raise ValueError(f"This score needs 2 to {n - 1} clusters; labels has {len(names)}.")
    return numbers


def _sums_by_blocks(X: Floats, labels: Integers, metric: Metric) -> tuple[Floats, Floats]:
    n, sizes, order = len(X), np.bincount(labels), labels.argsort(kind="stable")
    own, other, step = np.empty(n), np.empty(n), max(1, _VALUES_AT_ONCE // n)
    for first in range(0, n, step):
        span = slice(first, first + step)
        block = targets(X, metric, X.dtype, 1).costs(X[span]) if callable(metric) else X[span]
        sums = np.add.reduceat(block[:, order], sizes.cumsum() - sizes, axis=1, dtype=np.float64)
        mine = np.arange(len(sums)), labels[span]
        own[span], sums[mine] = sums[mine], np.inf
        other[span] = (sums / sizes).min(axis=1)
    return own, other


def silhouette_samples(
    X: MatrixLike, labels: MatrixLike, *, metric: Metric = "euclidean", n_jobs: int | None = None
) -> Floats:
    """Each row's exact silhouette (Rousseeuw 1987), from -1 to 1, in linear memory.

    It is (b - a) / max(a, b), where a is the mean distance to the rest of the row's cluster and b
    the least mean distance to another cluster. A row alone in its cluster scores 0. `metric` is
    one that `kohort.KMeans` takes, or ``"precomputed"``.
    """
    metric = checked_metric(metric, also=["precomputed"])
    if metric == "precomputed":
        X = square_distances(X)
    rows = memory_rows(X, n_jobs=n_jobs, metric=metric)
    labels = _numbered(labels, len(rows))
    if not isinstance(metric, str) or metric == "precomputed":
        own, other = _sums_by_blocks(rows.X, labels, metric)
    else:
        dtype = working_dtype(rows.X.dtype, rows.magnitude)
        own, other = distance_sums(rows.X, labels, metric, dtype, rows.threads)
    companions = np.bincount(labels)[labels] - 1
    own /= np.maximum(companions, 1)
    scale = np.maximum(own, other)
    return np.divide(other - own, scale, np.zeros(len(rows)), where=(companions > 0) & (scale > 0))


def silhouette(
    X: MatrixLike, labels: MatrixLike, *, metric: Metric = "euclidean", n_jobs: int | None = None
) -> float:
    """The mean of `silhouette_samples`. Higher is better.

    Examples
    --------
    >>> round(silhouette([[0], [1], [10], [11]], [0, 0, 1, 1]), 3)
    0.9
    """
    return float(silhouette_samples(X, labels, metric=metric, n_jobs=n_jobs).mean())


def _clusters(
    X: MatrixLike, labels: MatrixLike, *, to_compare: bool = True
) -> tuple[Floats, Integers, HardSums]:
    """The rows, their numbered labels, and each cluster's sums about its mean."""
    rows = memory_rows(X)
    labels = _numbered(labels, len(rows), to_compare=to_compare)
    members = np.empty(labels.max() + 1, np.intp)
    members[labels] = np.arange(len(rows))
    anchors = rows.take(members)
    tally = Tally(rows.X, None, anchors, rows.threads)
    return rows.X, labels, tally.update(labels, tally.update(labels, anchors).means)


def within_sum_of_squares(X: MatrixLike, labels: MatrixLike) -> float:
    """The summed squared distance of rows to their cluster's mean: the k-means cost."""
    return float(_clusters(X, labels, to_compare=False)[2].costs.sum())


def calinski_harabasz(X: MatrixLike, labels: MatrixLike) -> float:
    """The variance between clusters over that within them (1974). Higher is better."""
    X, _, sums = _clusters(X, labels)
    offsets = sums.means - np.average(sums.means, axis=0, weights=sums.counts)
    between, within, k = sums.counts @ (offsets**2).sum(axis=1), sums.costs.sum(), len(offsets)
    if within == 0:
        return np.inf if between > 0 else 0.0
    return float(between / (k - 1) / (within / (len(X) - k)))


def _gaps_between(centres: Floats) -> Floats:
    """The squared distances between centres, infinite from each to itself."""
    gaps = memory_rows(centres).shard.costs(centres, "euclidean")
    np.fill_diagonal(gaps, np.inf)
    return gaps


def davies_bouldin(X: MatrixLike, labels: MatrixLike) -> float:
    """The mean of each cluster's worst ratio of spread to separation (1979). Lower is better."""
    X, labels, sums = _clusters(X, labels)
    spreads = np.bincount(labels, np.sqrt(own_costs(X, sums.means, labels, 1))) / sums.counts
    gaps = np.sqrt(_gaps_between(sums.means))
    ratios = np.divide(spreads + spreads[:, None], gaps, np.full_like(gaps, np.inf), where=gaps > 0)
    return float(ratios.max(axis=1).mean())


def partition_coefficient(memberships: MatrixLike) -> float:
    """Bezdek's mean sum of squared memberships: 1 if they are crisp, 1/k if they are even."""
    U = as_points(memory_rows(memberships, name="memberships").X)
    return float(np.einsum("ij,ij->", U, U) / len(U))


def xie_beni(X: MatrixLike, centers: MatrixLike, memberships: MatrixLike, m: float = 2) -> float:
    """The fuzzy cost per row over the least squared gap between centres (1991). Lower is better."""
    rows, centres = memory_rows(X), as_points(memory_rows(centers, name="centers").X)
    U = memory_rows(memberships, name="memberships").X
    if U.shape != (len(rows), len(centres)) or centres.shape[1] != rows.shape[1] or U.shape[1] < 2:
        raise ValueError(
            f"X {rows.shape}, centers {centres.shape} and memberships {U.shape} must have shapes "
            "(n, d), (k, d) and (n, k), with k of at least 2."
        )
    costs, gap = rows.shard.costs(centres, "euclidean"), _gaps_between(centres).min()
    cost = np.einsum("ij,ij->", U ** real_number("m", m, 1), costs, dtype=np.float64)
    return float(cost / len(rows) / gap) if gap > 0 else np.inf


def knee(ks: Sequence[int], costs: Sequence[float]) -> int | None:
    """The k at which a falling cost curve bends most (Satopää et al. 2011), or None.

    Examples
    --------
    >>> knee([1, 2, 3], [873.0, 173.1, 133.6])
    2
    """
    x, y = np.asarray(ks, float), np.asarray(costs, float)
    if x.shape != y.shape:
        raise ValueError(f"There are {x.size} values of k but {y.size} costs.")
    if len(x) < 3 or np.ptp(y) == 0:
        return None
    bends = 1 - (x - x.min()) / np.ptp(x) - (y - y.min()) / np.ptp(y)
    return int(x[bends == bends.max()].min()) if bends.max() > 1e-12 else None
