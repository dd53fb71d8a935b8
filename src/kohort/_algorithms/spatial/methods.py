"""The four ways to share pixels among segments, each with its use of the neighbours."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kohort._algorithms import mixture_starts
from kohort._algorithms.covariances import Floor
from kohort._algorithms.driver import Run, Stopping, drive
from kohort._algorithms.fuzzy import FuzzyState, fuzzy_sums
from kohort._algorithms.fuzzy_search import EXPONENTS, gaps
from kohort._algorithms.kmeans import kmeans
from kohort._algorithms.lloyd import Objective, descend, hard_sums
from kohort._algorithms.mixture import Mixture, expectation_maximisation, gaussian_sums, maximise
from kohort._algorithms.sampling import sample
from kohort._algorithms.seeding import plus_plus
from kohort._algorithms.spatial.smoothing import blend, denoise
from kohort._cpu.stencil import NeighbourlyPass, Stencil
from kohort._passes import Fuzziness
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

_ROUGH_POOL = 8192
_POOL = 100_000
_FUZZY_POOL = 50_000
_MIXTURE_STOPPING = Stopping(max_iter=300, tol=2e-3)
_STOPPING = Stopping(max_iter=300, tol=2e-4)
_PURIFYING_STEPS = 3
_AS_GOOD = 1.01  # as k-means, by its own cost
_MOST_PENALISED_EXPONENT = 1.5
_KERNEL_WIDTH = 5 / 3  # in gaps between centres
_LEAST_DEVIATION = 0.02  # in gaps between centres


class Pixels(NamedTuple):
    """An image to segment, with rough centres for it and the weight of each pixel's neighbours."""

    stencil: Stencil
    planes: Floats
    centres: Floats
    weight: float
    uses_neighbours: bool
    """False if they were ruled out, rather than given no weight for lack of noise."""
    m: float | None = None
    """The fuzzy exponent, or None for the greatest that keeps the centres apart."""


class Partition(NamedTuple):
    """Centres, each pixel's label, and a way to get the pixels-by-centres memberships."""

    centres: Floats
    labels: Integers
    memberships: Callable[[], Floats]
    run: Run[Any]


def matrix_rows(X: Floats, threads: int) -> MemoryRows:
    """Pixels for the passes that know nothing of neighbours."""
    X = np.ascontiguousarray(X, np.float32)
    return MemoryRows(X, None, X.dtype, float(max(X.max(), -X.min())), threads)


def as_rows(stencil: Stencil, planes: Floats) -> MemoryRows:
    """The same for the pixels of a mask."""
    return matrix_rows(stencil.rows(planes), stencil.threads)


def rough_centres(rows: MemoryRows, k: int, rng: np.random.Generator) -> Floats:
    """k-means on a sample that misses no small, far group. Fewer than k if few rows differ."""
    found = kmeans(plus_plus(rows, k, "euclidean", rng, _ROUGH_POOL)[1], k, rng)
    return found.centres[found.sums.counts > 0]


def mixture_around(
    rows: MemoryRows, centres: Floats, form: str, floor: Floor, rng: np.random.Generator
) -> Mixture:
    """The Gaussians of the rows nearest to each centre."""
    given = mixture_starts.Given(None, centres, None)
    return mixture_starts.start(rows, len(centres), form, floor, "kmeans", given, rng, refine=False)


def _smoothed(pixels: Pixels, rng: np.random.Generator) -> tuple[MemoryRows, MemoryRows, Floats]:
    """The denoised rows, a large sample of them, and their rough centres."""
    stencil, planes, centres, weight = pixels[:4]
    rows = as_rows(stencil, denoise(stencil, planes, weight, centres))
    centres = rough_centres(rows, len(centres), rng)
    return rows, sample(rows, _POOL, rng, centres), centres


def _one_hot(labels: Integers, k: int) -> Floats:
    return np.eye(k, dtype=np.float32)[labels]


def hard(pixels: Pixels, rng: np.random.Generator) -> Partition:
    """k-means on the denoised pixels."""
    rows, pool, start = _smoothed(pixels, rng)
    found = descend(pool, start, Objective(), Stopping(max_iter=300, tol=1e-6))
    labels = rows.shard.nearest(found.centres, "euclidean")
    return Partition(found.centres, labels, partial(_one_hot, labels, len(start)), found.run)


def _purities(stencil: Stencil, labels: Integers) -> Floats:
    """The square of the share of each pixel's window that has its label."""
    plane = np.zeros(stencil.size, np.uint8)
    plane[stencil.inside] = labels + 1
    alike, present = (stencil.count_alike(p)[stencil.inside] + 1 for p in (plane, stencil.inside))
    return (alike / present) ** 2


def gaussian(pixels: Pixels, rng: np.random.Generator) -> Partition:
    """A mixture with one shared covariance, on the denoised pixels.

    It differs from k-means in letting segments differ in size, and bands vary together. A pixel on
    an edge mixes two segments, so the last steps take the means and the covariance from the others.
    """
    rows, pool, centres = _smoothed(pixels, rng)
    floor = Floor((_LEAST_DEVIATION * gaps(centres)[0]) ** 2 if len(centres) > 1 else None)
    start = mixture_around(pool, centres, "tied", floor, rng)
    run = drive(expectation_maximisation(pool, start, floor), _MIXTURE_STOPPING)
    mixture = run.state.updated
    if pixels.uses_neighbours:
        labels = rows.shard.posterior(mixture.gaussians, "labels")
        purities = _purities(pixels.stencil, labels)
        interior = sample(rows.like(rows.X, purities), _POOL, rng, mixture.means)
        for _ in range(_PURIFYING_STEPS):
            sizes = maximise(gaussian_sums(pool, mixture.gaussians), "tied", floor).weights
            mixture = maximise(gaussian_sums(interior, mixture.gaussians), "tied", floor)
            mixture = mixture._replace(weights=sizes)
    posterior = partial(rows.shard.posterior, mixture.gaussians)
    memberships = partial(posterior, "responsibilities")
    return Partition(mixture.means, posterior("labels"), memberships, run)


def _with_scatter(pixels: Pixels) -> MemoryRows:
    """Rows whose squared distance to ``(v, 0)`` is ``(e + weight * <e>) / (1 + weight)``.

    That is the squared distance of the blended pixel, plus the scatter of its window.
    """
    stencil, planes, _, weight = pixels[:4]
    squares = np.einsum("dp,dp->p", planes, planes)
    blended = blend(stencil, np.vstack([planes, squares]), weight)
    blended[-1] -= np.einsum("dp,dp->p", blended[:-1], blended[:-1])
    blended[-1] = np.sqrt(blended[-1].clip(0)) if weight else 0
    return as_rows(stencil, blended)


def _flat_states(rows: MemoryRows, centres: Floats, m: float) -> Iterator[FuzzyState]:
    """Fuzzy c-means with the centres' last column held at 0."""
    gap = gaps(centres)[0]
    while True:
        sums = fuzzy_sums(rows, centres, Fuzziness(m))
        sums.means[:, -1] = 0
        yield FuzzyState(sums.objective, sums.means, float(abs(sums.means - centres).max() / gap))
        centres = sums.means


def _stay_apart(centres: Floats, start: Floats) -> bool:
    return bool((gaps(centres) >= gaps(start) / 2).all())


def fuzzy(pixels: Pixels, rng: np.random.Generator) -> Partition:
    """Fuzzy c-means that also counts the neighbours' distances (SFCM: Ahmed et al. 2002)."""
    rows, start = _with_scatter(pixels), np.pad(pixels.centres, [(0, 0), (0, 1)])
    pool = sample(rows, _FUZZY_POOL, rng, start)
    blended = pool.like(pool.take(np.arange(len(pool)))[:, :-1].astype(np.float32), pool.weights)
    least = descend(blended, pixels.centres, Objective(), _STOPPING).cost
    for m in [pixels.m] if pixels.m else EXPONENTS:
        run = drive(_flat_states(pool, start, m), _STOPPING)
        centres = run.state.updated
        # The scatter counts against every centre alike, which draws them in long before they merge.
        cost = hard_sums(blended, centres[:, :-1].copy(), "euclidean").costs.sum()
        if _stay_apart(centres, start) and (not pixels.weight or cost <= _AS_GOOD * least):
            break
    memberships = partial(rows.shard.memberships, centres, Fuzziness(m))
    return Partition(centres[:, :-1], rows.shard.nearest(centres, "euclidean"), memberships, run)


def _neighbourly_states(
    sweeper: NeighbourlyPass, centres: Floats, fuzziness: Fuzziness
) -> Iterator[FuzzyState]:
    """`change` is the membership that moves for each pixel: a few may waver for ever."""
    n = np.count_nonzero(sweeper.stencil.mask)
    while True:
        sums, moved = sweeper.sweep(centres, fuzziness)
        centres = sums.means
        yield FuzzyState(sums.objective, centres, moved / n)


def kernel_fuzzy(pixels: Pixels, rng: np.random.Generator) -> Partition:
    """Kernel fuzzy c-means that leans to the neighbours' memberships (SKFCM: Zhang & Chen 2004)."""
    stencil, planes, start, weight = pixels[:4]
    sigma = _KERNEL_WIDTH * float(np.median(gaps(start))) if len(start) > 1 else 1.0
    # At 2, noisy memberships are so even that the penalty hardly tells the centres apart.
    exponents = [m for m in EXPONENTS if m <= _MOST_PENALISED_EXPONENT or not weight]
    for m in [pixels.m] if pixels.m else exponents:
        sweeper = NeighbourlyPass(stencil, planes, len(start), weight)
        run = drive(_neighbourly_states(sweeper, start, Fuzziness(m, sigma)), _STOPPING)
        if _stay_apart(run.state.updated, start) or not run.converged:
            break
    labels = sweeper.memberships.argmax(axis=0)[stencil.inside]
    return Partition(run.state.updated, labels, partial(stencil.rows, sweeper.memberships), run)


METHODS = {"kmeans": hard, "fcm": fuzzy, "kfcm": kernel_fuzzy, "gmm": gaussian}
