"""Where kernel k-means starts, and how narrow its kernel has to be: both found on a sample."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kohort._algorithms.distinct import distinct, weights_of
from kohort._algorithms.driver import Stopping, drive
from kohort._algorithms.kernel_lloyd import kernel_lloyd, means_of
from kohort._algorithms.kernels import Kernel, Means, kernel_sums, plain_metric
from kohort._algorithms.kmeans import kmeans
from kohort._algorithms.sampling import sample
from kohort._algorithms.seeding import rough_seeds, seed
from kohort._algorithms.spectral import spectral_groups
from kohort._cpu.gram import Expansion, Formula
from kohort._rows.memory import MemoryRows
from kohort._types import Integers

INITS = ("auto", "spectral", "k-means++", "random")
_SAMPLE, _SAMPLE_PER_CLUSTER = 1500, 20
_GUIDES = 48  # enough to thin each shape evenly, and to keep the rows of a sparse one
_BY_COST = 0.05  # costly rows are often those that bridge two shapes
_MOST_SHAPES = 50
_TRIAL = Stopping(max_iter=30)
_NARROWINGS = 2.0 ** np.arange(-1, 10)
_STRAYS, _MOST_STRAYS = 0.001, 0.03


def _strays(rows: MemoryRows, kernel: Kernel, labels: Integers, k: int) -> float:
    """The share of rows that would leave their cluster, were they not part of its mean."""
    weights, own = weights_of(rows), (labels, np.arange(len(rows)))
    sources = Expansion(rows.X, labels[:, None].astype(np.intp), weights[:, None])
    sums, diagonal = kernel_sums(kernel, rows.X, sources, k), kernel.diagonal(rows.X)
    sizes = np.maximum(np.bincount(labels, weights, k), 1e-100)[:, None]
    norms = np.bincount(labels, weights * sums[own], k)[:, None] / sizes**2
    costs = diagonal - 2 * sums[:, : len(rows)] / sizes + norms
    costs[own] /= np.maximum(1 - weights / sizes[labels, 0], 1e-9) ** 2
    return float(weights[costs.argmin(axis=0) != labels].sum() / weights.sum())


def _holding(rows: MemoryRows, ladder: list[Kernel], labels: Integers, k: int) -> Kernel | None:
    """Of ever narrower kernels, one step past the widest that keeps these clusters, if any does."""
    strays = []
    for rung in ladder:
        strays.append(_strays(rows, rung, labels, k))
        if strays[-2:] == [0, 0]:
            return rung
    if min(strays) > _MOST_STRAYS:
        return None
    holds = np.r_[np.array(strays) <= min(strays) + _STRAYS, False]
    widest = int(holds.argmax())
    return ladder[widest + int(holds[widest + 1])]


def _ladder(kernel: Kernel, *, may_narrow: bool) -> list[Kernel]:
    if isinstance(kernel, Formula) and may_narrow:
        return [replace(kernel, gamma=kernel.gamma * float(factor)) for factor in _NARROWINGS]
    return [kernel]


def _drawn(
    rows: MemoryRows, k: int, kernel: Kernel, init: str, n_init: int, rng: np.random.Generator
) -> Iterator[Integers]:
    metric = plain_metric(kernel)
    if init == "auto" and metric == "euclidean":
        yield rows.shard.nearest(kmeans(rows, k, rng).centres, metric)
    for _ in range(n_init):
        centres = seed(rows, k, "random" if init == "random" else "k-means++", metric, rng)
        yield rows.shard.nearest(centres, metric)


def search_start(
    rows: MemoryRows,
    k: int,
    kernel: Kernel,
    init: str,
    n_init: int,
    rng: np.random.Generator,
    *,
    may_narrow: bool,
) -> tuple[Kernel, Means]:
    """The kernel to go on with, and the cheapest means that several starts reach on a sample.

    Groups that are plainly apart settle the matter instead, if the kernel can hold them.
    """
    metric, (kept, weights) = plain_metric(kernel), distinct(rows)
    rows, size = rows.like(rows.X[kept], weights), max(_SAMPLE, _SAMPLE_PER_CLUSTER * k)
    if len(rows) > size:
        guide = rough_seeds(rows, max(k, _GUIDES), metric, rng)[0]
        rows = sample(rows, size, rng, guide, metric, slack=1, by_cost=_BY_COST)
    starts, held = [], None
    is_line = metric == "euclidean" and rows.shape[1] == 1  # where groups have no shape
    is_spectral = init == "spectral" or (init == "auto" and k <= _MOST_SHAPES and not is_line)
    if is_spectral and 1 < k < len(rows):
        labels, _, are_clear = spectral_groups(rows, k, metric, rng)
        starts.append(labels)
        is_local = not isinstance(kernel, Formula) or kernel.name == "rbf"
        if is_local and (are_clear or init == "spectral"):
            held = _holding(rows, _ladder(kernel, may_narrow=may_narrow), labels, k)
    if not starts or (held is None and init != "spectral"):
        starts.extend(_drawn(rows, k, kernel, init, n_init, rng))
    kernel = held or kernel
    ends = [drive(kernel_lloyd(rows, kernel, labels, k), _TRIAL).state for labels in starts]
    return kernel, means_of(rows, min(ends, key=lambda state: state.cost))
