"""The whole k-means search: starts, refinement, descent and restarts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from kohort._algorithms.breathing import breathe, obvious_centres
from kohort._algorithms.driver import Stopping
from kohort._algorithms.lloyd import Clustering, Objective, descend
from kohort._algorithms.sampling import sample
from kohort._algorithms.seeding import rough_seeds, seed, seeds_again
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats

_MOST_BREATHS = 20


@dataclass(frozen=True)
class Search:
    """Where to start, and how hard to look. The defaults are those of `kohort.KMeans`."""

    init: str | Floats | Callable[[], Floats] = "k-means++"
    n_init: int = 1
    refine: bool = True
    min_distance: float = 0.0


def _pool_size(n: int, k: int) -> int:
    """Enough rows to judge a move by, and few enough that refining costs less than descending."""
    return max(4096, 48 * k, min(128 * k, n // 4), min(512 * k, n // 16))


def _start(
    rows: Rows, k: int, objective: Objective, search: Search, rng: np.random.Generator
) -> Floats:
    init, metric, pool = search.init, objective.metric, None
    if not isinstance(init, str):
        centres = init() if callable(init) else init
    elif init == "k-means++" and search.refine:
        centres, pool = rough_seeds(rows, k, metric, rng)
        if len(pool) < len(rows):
            if (obvious := obvious_centres(rows, pool, centres, objective)) is not None:
                return obvious
            del pool
            centres, pool = seeds_again(rows, centres, metric, rng, _pool_size(len(rows), k))
    else:
        centres = seed(rows, k, init, metric, rng, search.min_distance)
    if not search.refine or k == 1:
        return centres
    if pool is None:
        pool = sample(rows, _pool_size(len(rows), k), rng, centres, metric)
    # The smaller the pool beside all the rows, the more breaths one descent's time will buy.
    breaths = min(_MOST_BREATHS, min((k + 5) // 4, 6) * max(1, len(rows) // (4 * len(pool))))
    return breathe(pool, centres, objective, breaths)


def starts(
    rows: Rows, k: int, objective: Objective, search: Search, rng: np.random.Generator
) -> Iterator[Floats]:
    """The centres that each restart descends from. A start without chance in it comes once."""
    is_line = rows.shape[1] == 1 and objective == Objective()
    if search.refine and is_line and isinstance(rows, MemoryRows):
        from kohort._algorithms.one_column import optimal_centres

        yield optimal_centres(rows, k)
        return
    is_fixed = isinstance(search.init, np.ndarray) or search.init == "first"
    for _ in range(1 if is_fixed else search.n_init):
        yield _start(rows, k, objective, search, rng)


def kmeans(
    rows: Rows,
    k: int,
    rng: np.random.Generator,
    objective: Objective = Objective(),
    search: Search = Search(),
    stopping: Stopping = Stopping(max_iter=300, tol=1e-4),
    progress: str | None = None,
) -> Clustering:
    """The cheapest clustering over the restarts, the earliest on a tie."""
    results = (
        descend(rows, start, objective, stopping, progress, hasten=search.refine)
        for start in starts(rows, k, objective, search, rng)
    )
    best = next(results)
    for result in results:
        if result.cost < best.cost * (1 - 1e-12):  # the same clusters differ by rounding
            best = result
    return best
