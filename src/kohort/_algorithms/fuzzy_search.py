"""The whole fuzzy search: the kernel's width, the starts, and an exponent that keeps them apart."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from kohort._algorithms.centres import centres_by_column
from kohort._algorithms.driver import Stopping
from kohort._algorithms.fuzzy import FuzzyClustering, settle
from kohort._algorithms.kmeans import Search, starts
from kohort._algorithms.lloyd import Clustering, Objective, descend, hard_sums
from kohort._algorithms.sampling import sample
from kohort._passes import Fuzziness
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats

EXPONENTS = 2.0, 1.7, 1.5, 1.35, 1.25, 1.17, 1.1, 1.06, 1.03, 1.015, 1.005
_TRIAL = Stopping(max_iter=60, tol=1e-3)
_AS_GOOD = 1.02  # as k-means, by its own cost
_BULK = 0.9


class Bulk(NamedTuple):
    """A sample in which far rows weigh next to nothing, and the kernel's width that makes it so."""

    rows: MemoryRows
    sigma: float


def _pool_size(k: int) -> int:
    return max(2048, 64 * k)


def find_bulk(rows: Rows, k: int, rng: np.random.Generator) -> Bulk:
    """The width is about the root mean square distance between rows, less the farthest tenth."""
    pool = sample(rows, _pool_size(k), rng)
    weights = np.ones(len(pool)) if pool.weights is None else pool.weights
    median = centres_by_column(
        pool, np.zeros(len(pool), int), np.zeros((1, pool.shape[1])), "median"
    )
    squares = pool.shard.nearest_costs(median, "euclidean")[1]
    near = squares <= np.quantile(squares, _BULK, weights=weights, method="inverted_cdf")
    variance = np.average(squares, weights=weights * near) or np.average(squares, weights=weights)
    sigma = math.sqrt(2 * variance) or 1.0
    return Bulk(pool.like(pool.X, weights * np.exp(-squares / sigma**2)), sigma)


def gaps(centres: Floats) -> Floats:
    """Each centre's distance to the nearest other one, in ascending order; inf if there is none."""
    return np.sort(KDTree(centres).query(centres, [2])[0][:, 0])


def _stay_apart(centres: Floats, hard: Clustering) -> bool:
    return bool((gaps(centres) >= gaps(hard.centres) / 2).all())


def _exponents(
    pool: Rows, start: Floats, hard: Clustering, sigma: float | None
) -> Iterator[tuple[float, Floats]]:
    """2 if the centres stay apart on a sample; then whatever also does as well as k-means there.

    Each comes with the centres that its trial reached.
    """
    for m in EXPONENTS[:-1]:
        centres = settle(pool, start, Fuzziness(m, sigma), _TRIAL).centres
        if _stay_apart(centres, hard) and (
            m == 2 or hard_sums(pool, centres, "euclidean").costs.sum() <= _AS_GOOD * hard.cost
        ):
            yield m, centres
    yield EXPONENTS[-1], start


def _kernel_cost(rows: Rows, centres: Floats, sigma: float) -> float:
    hard = Fuzziness(EXPONENTS[-1], sigma)
    return rows.reduce(lambda shard: shard.fuzzy_sums(centres, hard).objective)


def fuzzy_starts(
    rows: Rows, k: int, search: Search, rng: np.random.Generator, bulk: Bulk | None = None
) -> list[Floats]:
    """The starts of k-means. These chase far rows, so a kernel may prefer those of the `bulk`."""
    plain = list(starts(rows, k, Objective(), search, rng))
    if bulk is None or not search.refine:
        return plain
    rivals = zip(plain, starts(bulk.rows, k, Objective(), search, rng), strict=False)
    return [min(pair, key=lambda start: _kernel_cost(rows, start, bulk.sigma)) for pair in rivals]


def best_of(
    rows: Rows, firsts: list[Floats], fuzziness: Fuzziness, stopping: Stopping, progress: str | None
) -> FuzzyClustering:
    """The lowest objective over the starts, the earliest on a tie."""
    results = (settle(rows, start, fuzziness, stopping, progress) for start in firsts)
    return min(results, key=lambda result: result.objective)


def fuzziest_apart(
    rows: Rows,
    firsts: list[Floats],
    sigma: float | None,
    stopping: Stopping,
    progress: str | None,
    rng: np.random.Generator,
    bulk: Bulk | None,
    *,
    refine: bool,
) -> FuzzyClustering:
    """`best_of` with an exponent of 2, or a lower one where the centres would merge.

    With `refine`, the first start goes on from where the exponent's trial left it.
    """
    start = firsts[0]
    pool = bulk.rows if bulk else sample(rows, _pool_size(len(start)), rng, start)
    hard = descend(pool, start, Objective(), _TRIAL)
    for m, reached in _exponents(pool, start, hard, sigma):
        tried = [reached, *firsts[1:]] if refine else firsts
        result = best_of(rows, tried, Fuzziness(m, sigma), stopping, progress)
        if _stay_apart(result.centres, hard) or not result.run.converged:
            break
    return result
