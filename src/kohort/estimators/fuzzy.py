"""The fuzzy c-means estimators."""

import warnings
from collections.abc import Callable
from typing import Literal, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from kohort._algorithms.driver import Stopping
from kohort._algorithms.fuzzy import FuzzyClustering, fuzzy_sums
from kohort._algorithms.fuzzy_search import (
    Bulk,
    best_of,
    find_bulk,
    fuzziest_apart,
    fuzzy_starts,
    gaps,
)
from kohort._memory import require_memory
from kohort._passes import Fuzziness
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, MatrixLike, Seed
from kohort.estimators._centres import CentreClusterer, warn_if_few_distinct
from kohort.estimators._fitting import all_or_nothing
from kohort.estimators._input import rows_for
from kohort.estimators._parameters import (
    cluster_count,
    generator,
    is_auto,
    real_number,
    whole_number,
)
from kohort.estimators._starts import checked_search

_MERGED = 0.02  # centres this many radii apart are one
_WIDTHS = 1e-150, 1e150


class FuzzyCMeans(CentreClusterer):
    """Fuzzy c-means (Dunn 1973; Bezdek 1981): each row belongs to every cluster, by degrees.

    Minimises the sum of ``u**m`` times the squared distance, where a row's memberships ``u`` add up
    to 1. Fitting never stores the memberships.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    m : float or "auto", default="auto"
        The fuzziness, above 1; near 1 this is k-means. ``"auto"`` is 2, or lower where 2 would
        merge the centres, as it does with many columns.
    init : str, array of shape (n_clusters, n_features) or callable, default="k-means++"
        As for `KMeans`. The default start is refined as it is there.
    n_init : int or "auto", default="auto"
        The number of starts; the lowest objective is kept. ``"auto"`` is 10 for ``"random"`` and a
        callable, and otherwise 1.
    min_distance : float, optional
        The least distance between starting centres; ``init="spread"`` needs it.
    max_iter : int, default=1000
        The most iterations from one start. Reaching it raises a ``ConvergenceWarning``.
    tol : float, default=1e-4
        Stop when no centre moves more than `tol` times the data's spread.
    random_state : int, RandomState or Generator, optional
        One seed gives one result, bit for bit, for any `n_jobs`.
    n_jobs : int, optional
        The number of threads; by default, every core that the process may use.
    device : {"auto", "cpu", "cuda"}, default="auto"
        Where to compute; ``"auto"`` is where the data is.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        The cluster of greatest membership, which is the nearest.
    objective_ : float
        The weighted objective at `cluster_centers_`.
    m_ : float
        The fuzziness used.
    n_iter_ : int
    converged_ : bool
    cost_history_ : ndarray of shape (n_iter_,)
        The objective before each iteration.

    Examples
    --------
    >>> from kohort import FuzzyCMeans
    >>> model = FuzzyCMeans(2, init=[[1], [3]]).fit([[0], [0], [4], [4]])
    >>> model.predict_proba([[0], [1], [2]]).round(3).tolist()
    [[1.0, 0.0], [0.9, 0.1], [0.5, 0.5]]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float | Literal["auto"] = "auto",
        init: str | MatrixLike | Callable[..., MatrixLike] = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        min_distance: float | None = None,
        max_iter: int = 1000,
        tol: float = 1e-4,
        random_state: Seed = None,
        n_jobs: int | None = None,
        device: str = "auto",
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.init = init
        self.n_init = n_init
        self.min_distance = min_distance
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> Self:
        """Cluster the rows of `X`. A weight counts as that many copies of its row."""
        m = None if is_auto(self.m) else real_number("m", self.m, 1, exclusive=True)
        stopping = Stopping(whole_number("max_iter", self.max_iter), real_number("tol", self.tol))
        rows, rng = self._rows(X, sample_weight, reset=True), generator(self.random_state)
        k = cluster_count(self.n_clusters, len(rows))
        search = checked_search(self, rows, k, "euclidean", rng)
        sigma, bulk = self._kernel(rows, k, rng)
        firsts = fuzzy_starts(rows, k, search, rng, bulk)
        progress = "fuzzy c-means" if self.verbose else None
        if m is None:
            result = fuzziest_apart(
                rows, firsts, sigma, stopping, progress, rng, bulk, refine=search.refine
            )
        else:
            result = best_of(rows, firsts, Fuzziness(m, sigma), stopping, progress)
        centres = result.centres

        self.cluster_centers_ = centres.astype(rows.dtype)
        self.labels_ = rows.collect(lambda shard: shard.nearest(centres, "euclidean"))
        self.objective_ = result.objective
        self.m_ = result.fuzziness.m
        if sigma is not None:
            self.sigma_ = sigma
        self.cost_history_ = np.array(result.run.history)
        self.n_iter_ = len(result.run.history)
        self.converged_ = result.run.converged

        result.run.warn_unless_converged(type(self).__name__)
        if result.objective == 0:
            warn_if_few_distinct(len(np.unique(centres, axis=0)), k)
        else:
            _warn_if_merged(result, firsts)
        return self

    def predict_proba(self, X: MatrixLike) -> Floats:
        """Each row's memberships, of shape (n_samples, n_clusters). They add up to 1."""
        rows, centres, _ = self._fitted(X)
        if isinstance(rows, MemoryRows):
            size = len(rows) * len(centres) * rows.dtype.itemsize
            require_memory(size, "The table of memberships", "Pass X in parts, or use predict.")
        fuzziness = self._fuzziness()
        memberships = rows.collect(lambda shard: shard.memberships(centres, fuzziness))
        return memberships.astype(rows.dtype, copy=False)

    def membership_matrix(self, X: MatrixLike) -> Floats:
        """The same as `predict_proba`."""
        return self.predict_proba(X)

    def score(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> float:
        """The objective of `X` at the fitted centres, negated so that higher is better."""
        rows, centres, _ = self._fitted(X, sample_weight)
        return -fuzzy_sums(rows, centres, self._fuzziness()).objective

    def _rows(
        self, X: MatrixLike, sample_weight: MatrixLike = None, *, reset: bool, scan: bool = True
    ) -> Rows:
        return rows_for(self, X, sample_weight, reset=reset, scan=scan)

    def _kernel(
        self, rows: Rows, k: int, rng: np.random.Generator
    ) -> tuple[float | None, Bulk | None]:
        return None, None

    def _fuzziness(self) -> Fuzziness:
        return Fuzziness(self.m_, getattr(self, "sigma_", None))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags


class KernelFuzzyCMeans(FuzzyCMeans):
    """Fuzzy c-means in which far rows lose their pull (Zhang & Chen 2003).

    The dissimilarity is ``1 - exp(-|x - centre|**2 / sigma**2)``, and centres stay in the space of
    the rows. The other parameters and attributes are those of `FuzzyCMeans`.

    Parameters
    ----------
    sigma : float or "auto", default="auto"
        The kernel's width, in the data's units. ``"auto"`` is about the root mean square distance
        between rows, leaving out the farthest tenth.

    Attributes
    ----------
    sigma_ : float
        The width used.

    Examples
    --------
    >>> from kohort import KernelFuzzyCMeans
    >>> X = [[0], [1], [2], [10], [11], [12]] * 3 + [[500]]
    >>> model = KernelFuzzyCMeans(2, random_state=0).fit(X)
    >>> sorted(model.cluster_centers_.round(1).ravel().tolist())
    [1.0, 11.0]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float | Literal["auto"] = "auto",
        sigma: float | Literal["auto"] = "auto",
        init: str | MatrixLike | Callable[..., MatrixLike] = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        min_distance: float | None = None,
        max_iter: int = 1000,
        tol: float = 1e-4,
        random_state: Seed = None,
        n_jobs: int | None = None,
        device: str = "auto",
        verbose: int = 0,
    ) -> None:
        super().__init__(
            n_clusters,
            m=m,
            init=init,
            n_init=n_init,
            min_distance=min_distance,
            max_iter=max_iter,
            tol=tol,
            random_state=random_state,
            n_jobs=n_jobs,
            device=device,
            verbose=verbose,
        )
        self.sigma = sigma

    def _kernel(self, rows: Rows, k: int, rng: np.random.Generator) -> tuple[float, Bulk]:
        bulk = find_bulk(rows, k, rng)
        sigma = bulk.sigma
        if not is_auto(self.sigma):
            sigma = real_number("sigma", self.sigma, exclusive=True)
        if not _WIDTHS[0] <= sigma <= _WIDTHS[1]:
            raise ValueError(f"sigma must be between {_WIDTHS[0]} and {_WIDTHS[1]}; got {sigma}.")
        return sigma, bulk


def _warn_if_merged(result: FuzzyClustering, firsts: list[Floats]) -> None:
    apart = gaps(result.centres)
    if merged := np.count_nonzero(apart <= _MERGED * result.radius):
        cause = f"m={result.fuzziness.m:g} is too fuzzy for X. Use a lower m, or m='auto'"
        if all(gaps(start)[0] == 0 for start in firsts):
            cause = "they started equal, and equal centres never separate. Use another init"
        message = f"{merged} of the {len(apart)} centres have merged: {cause}."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
