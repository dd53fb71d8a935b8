"""The whole k-medoids search: which rows to search, the starts, and restarts."""

from dataclasses import dataclass, replace

import numpy as np

from kohort._algorithms.dissimilarities import Dissimilarities, Precomputed
from kohort._algorithms.distinct import distinct
from kohort._algorithms.driver import Run, Stop, Stopping, drive
from kohort._algorithms.pam import (
    CLARA_SAMPLES,
    MedoidState,
    alternate,
    build,
    clara,
    fasterpam,
    pam,
    shortlisted_fasterpam,
)
from kohort._algorithms.sampling import sample
from kohort._algorithms.seeding import plus_plus
from kohort._memory import require_memory
from kohort._metrics import Metric
from kohort._passes import Shard
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

METHODS = ("fasterpam", "pam", "alternate", "clara")
INITS = ("k-medoids++", "build", "random", "first")
_SEARCHES = {"fasterpam": fasterpam, "pam": pam, "alternate": alternate}
_SAMPLE, _SAMPLE_FOR_CALLABLES, _SAMPLE_PER_MEDOID = 16_000, 1_500, 10
_MATRIX_OF_A_SAMPLE = 500e6  # bytes
_POLISHED = 1e-4  # of the cost


@dataclass(frozen=True)
class Search:
    """How to look for medoids. `init` is one of the `INITS`, or indices."""

    method: str
    init: str | Integers
    n_init: int
    sample_size: int | None
    stopping: Stopping
    progress: str | None = None


def _completed(medoids: Integers, k: int, n: int) -> Integers:
    """k different indices: the given ones in order, and then the first that are free."""
    wanted = np.r_[medoids, np.arange(min(n, 2 * k))]
    return wanted[np.sort(np.unique(wanted, return_index=True)[1])[:k]]


def _rows_at(rows: Rows, points: Floats, metric: Metric) -> Integers:
    """The index of a row at each point, or as near as there is."""

    def closest(shard: Shard) -> tuple[Floats, Integers]:
        labels, costs = shard.nearest_costs(points, metric)
        if shard.weights is not None:
            costs[shard.weights == 0] = np.inf
        least, indices = np.full(len(points), np.inf), np.full(len(points), len(shard))
        np.minimum.at(least, labels, costs)
        hits = np.flatnonzero(costs == least[labels])
        np.minimum.at(indices, labels[hits], hits)
        return least, indices + shard.offset

    costs, indices = map(np.array, zip(*rows.map(closest), strict=True))
    found = indices[costs.argmin(axis=0), np.arange(len(points))]
    return _completed(found[np.isfinite(costs.min(axis=0))], len(points), len(rows))


def _start(
    pairs: Dissimilarities, k: int, init: str | Integers, rng: np.random.Generator
) -> Integers:
    match init:
        case np.ndarray():
            return init
        case "build":
            return build(pairs, k)
        case "first":
            return np.arange(k)
        case "random":
            return rng.choice(len(pairs), k, False, pairs.weights / pairs.weights.sum())
        case _:
            return _rows_at(
                pairs.rows, plus_plus(pairs.rows, k, pairs.metric, rng)[0], pairs.metric
            )


def _restarts(
    pairs: Dissimilarities, k: int, search: Search, rng: np.random.Generator, budget: float
) -> Run[MedoidState]:
    n, init = len(pairs), search.init
    if search.method == "clara":
        size = min(n, max(k, search.sample_size or 40 + 2 * k))
        require_memory(8 * size**2, f"A sample of {size:,} rows", "Lower sample_size.")
        samples = clara(pairs, k, size, search.stopping, rng)
        return drive(samples, Stopping(CLARA_SAMPLES), search.progress)
    require_memory(8 * n * k, f"The table of {n:,} rows by {k:,} medoids", "Set sample_size.")
    if search.method == "pam":
        what = f"PAM's matrix of distances between {n:,} rows"
        require_memory(pairs.bytes_to_store(), what, "Use method='fasterpam', which needs none.")
        pairs.store()
    elif search.method == "fasterpam":
        pairs.store_if_worthwhile(budget)
    descend = _SEARCHES[search.method]
    if descend is fasterpam and pairs.can_screen and _is_drawn(init):  # any order will do
        descend = shortlisted_fasterpam
    runs = (
        drive(descend(pairs, _start(pairs, k, init, rng)), search.stopping, search.progress)
        for _ in range(search.n_init if _is_drawn(init) else 1)
    )
    return min(runs, key=lambda run: run.state.cost)


def _is_drawn(init: str | Integers) -> bool:
    return isinstance(init, str) and init in ("k-medoids++", "random")


def _with_medoids(run: Run[MedoidState], medoids: Integers) -> Run[MedoidState]:
    return replace(run, state=run.state._replace(medoids=medoids))


def _search_all(
    pairs: Dissimilarities, k: int, search: Search, rng: np.random.Generator, budget: float
) -> Run[MedoidState]:
    """Search every row of positive weight. Only a drawn start may reorder and merge them."""
    reorders = _is_drawn(search.init) and not isinstance(pairs.metric, Precomputed)
    if reorders:
        kept, weights = distinct(pairs.rows)
    else:
        given = search.init if isinstance(search.init, np.ndarray) else np.empty(0, np.intp)
        kept = np.union1d(np.flatnonzero(pairs.weights), given)
        weights = pairs.weights[kept]
        search = replace(search, init=kept.searchsorted(given)) if len(given) else search
    if len(kept) <= k:
        medoids = _completed(np.r_[kept, np.flatnonzero(pairs.weights)], k, len(pairs))
        return Run(MedoidState(medoids, 0.0, 0), [0.0], Stop.FIXED_POINT)
    # Sorted rows would drag the medoids along, one swap at a time.
    order = rng.permutation(len(kept)) if reorders else np.arange(len(kept))
    if reorders or len(kept) < len(pairs):
        pairs = pairs.among(kept[order], weights[order])
    run = _restarts(pairs, k, search, rng, budget)
    return _with_medoids(run, kept[np.sort(order[run.state.medoids])])


def _sample_size(rows: Rows, k: int, metric: Metric, search: Search) -> int:
    if search.sample_size is not None and search.method != "clara":
        return max(search.sample_size, 2 * k)
    is_exhaustive = search.method in ("pam", "clara") or isinstance(metric, Precomputed)
    if is_exhaustive and isinstance(rows, MemoryRows):
        return len(rows)
    usual = _SAMPLE_FOR_CALLABLES if callable(metric) else _SAMPLE
    return max(usual, _SAMPLE_PER_MEDOID * k, search.sample_size or 0)


def kmedoids(
    rows: Rows, k: int, metric: Metric, search: Search, rng: np.random.Generator
) -> tuple[Run[MedoidState], int]:
    """The run that found the medoids, and the number of rows that its swaps were chosen from.

    Many rows are searched through a sample, whose medoids are then improved on all of them.
    """
    size = _sample_size(rows, k, metric, search)
    if len(rows) <= 3 * size:
        everything = Dissimilarities(rows.in_memory(), metric)
        return _search_all(everything, k, search, rng, np.inf), len(rows)

    given = rows.take(search.init) if isinstance(search.init, np.ndarray) else None
    guide = plus_plus(rows, k, metric, rng)[0] if given is None else given
    pool = sample(rows, size, rng, guide, metric)
    if given is not None:
        search = replace(search, init=_rows_at(pool, given, metric))
    run = _search_all(Dissimilarities(pool, metric), k, search, rng, _MATRIX_OF_A_SAMPLE)
    medoids = _rows_at(rows, pool.take(run.state.medoids), metric)
    if not isinstance(rows, MemoryRows):
        return _with_medoids(run, medoids), len(pool)
    polish = alternate(Dissimilarities(rows, metric), medoids, rng)
    return drive(polish, replace(search.stopping, tol=_POLISHED), search.progress), len(pool)
