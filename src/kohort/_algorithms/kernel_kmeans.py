"""The whole kernel k-means search: exact on all rows, or by landmarks on a sample."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kohort._algorithms.distinct import distinct
from kohort._algorithms.driver import Run, Stopping, drive
from kohort._algorithms.kernel_lloyd import kernel_lloyd, means_of
from kohort._algorithms.kernel_starts import search_start
from kohort._algorithms.kernels import (
    GivenKernel,
    Kernel,
    Means,
    default_gamma,
    label_rows,
    plain_metric,
)
from kohort._algorithms.lloyd import Objective, descend
from kohort._algorithms.nystrom import Landmarks
from kohort._algorithms.sampling import sample, shuffled
from kohort._algorithms.seeding import plus_plus
from kohort._cpu.gram import Expansion, Formula
from kohort._memory import require_memory
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Array, Integers

_EXACT_ROWS = 50_000
_LANDMARKS, _LANDMARKS_PER_CLUSTER = 500, 4
_SAMPLE, _SAMPLE_PER_CLUSTER = 40_000, 100
_SETTLED = 1e-4


@dataclass(frozen=True)
class Search:
    """`init` is a name, a label for each row, or a point for each cluster."""

    init: str | Array
    n_init: int
    n_landmarks: int | None
    chooses_gamma: bool
    stopping: Stopping
    progress: str | None = None


class KernelClustering(NamedTuple):
    """The final kernel and means, and all the rows under them. Exact fits have no landmarks."""

    kernel: Kernel
    means: Means
    labels: Integers
    cost: float
    run: Run[Any]
    n_landmarks: int | None


def _start(
    rows: MemoryRows, k: int, kernel: Kernel, search: Search, rng: np.random.Generator
) -> tuple[Kernel, Means | Integers]:
    """The kernel with its width, and means or, for a start that was given, labels."""
    init, may_narrow = search.init, False
    if search.chooses_gamma and isinstance(kernel, Formula):
        kernel = replace(kernel, gamma=default_gamma(rows, kernel.name))
        may_narrow = kernel.name == "rbf"
    if isinstance(init, str):
        return search_start(rows, k, kernel, init, search.n_init, rng, may_narrow=may_narrow)
    return kernel, init if init.ndim == 1 else rows.shard.nearest(init, "euclidean")


def _exactly(
    rows: MemoryRows, k: int, kernel: Kernel, search: Search, rng: np.random.Generator
) -> KernelClustering:
    what = f"The table of kernel sums for {len(rows):,} rows and {k:,} clusters"
    require_memory(8 * len(rows) * k, what, "Ask for fewer clusters.")
    kernel, start = _start(rows, k, kernel, search, rng)
    labels = label_rows(rows, kernel, start)[0] if isinstance(start, Means) else start
    run = drive(kernel_lloyd(rows, kernel, labels, k), search.stopping, search.progress)
    labels, cost = run.state.labels.astype(np.int32), run.state.labelled_cost
    return KernelClustering(kernel, means_of(rows, run.state), labels, cost, run, None)


def _labelled_rows(
    rows: Rows, pool: MemoryRows, start: Means | Integers, search: Search, seed: int
) -> Expansion:
    """Some rows with the cluster that they start in, and their weights."""
    if isinstance(start, Means):
        return start.expansion
    source = rows if start is search.init else pool
    drawn = shuffled(source, _SAMPLE, seed)
    return Expansion(source.take(drawn), start[drawn, None], np.ones((len(drawn), 1)))


def _by_landmarks(
    rows: Rows, k: int, kernel: Kernel, search: Search, rng: np.random.Generator
) -> KernelClustering:
    count = min(search.n_landmarks or max(_LANDMARKS, _LANDMARKS_PER_CLUSTER * k), len(rows))
    size, metric = max(_SAMPLE, _SAMPLE_PER_CLUSTER * k, 2 * count), plain_metric(kernel)
    n_bytes = count * (12 * min(size, len(rows)) + 40 * count)
    require_memory(n_bytes, f"A fit with {count:,} landmarks", "Lower n_landmarks.")
    pool = sample(rows, size, rng, plus_plus(rows, k, metric, rng)[0], metric, slack=1)
    kernel, start = _start(pool, k, kernel, search, rng)
    # The pool holds more than their share of small groups, and so do the landmarks.
    landmarks = Landmarks(kernel, pool.X[rng.permutation(distinct(pool)[0])[:count]])

    points, labels, weights = _labelled_rows(rows, pool, start, search, int(rng.integers(2**63)))
    shares = (labels == np.arange(k)) * weights
    centres = (shares / np.maximum(shares.sum(axis=0), 1e-300)).T @ landmarks.coordinates(points)
    X = landmarks.coordinates(pool.X)
    features = MemoryRows(X, pool.weights, X.dtype, max(X.max(), -X.min()), pool.threads)
    stopping = replace(search.stopping, tol=_SETTLED)
    result = descend(features, centres, Objective(), stopping, search.progress)

    means = landmarks.means(result.centres)
    means.norms[result.sums.counts == 0] = np.inf
    labels, cost = label_rows(rows, kernel, means)
    return KernelClustering(kernel, means, labels, cost, result.run, len(landmarks.points))


def kernel_kmeans(
    rows: Rows, k: int, kernel: Kernel, search: Search, rng: np.random.Generator
) -> KernelClustering:
    """Exact while that is quick, unless fewer landmarks than rows are asked for."""
    is_quick = len(rows) <= _EXACT_ROWS or isinstance(kernel, GivenKernel)
    if is_quick and len(rows) <= (search.n_landmarks or len(rows)):
        return _exactly(rows.in_memory(), k, kernel, search, rng)
    return _by_landmarks(rows, k, kernel, search, rng)
