"""The ISODATA estimator."""

from typing import Self

import numpy as np

from kohort._algorithms.driver import Stopping
from kohort._algorithms.isodata import Rules, settle
from kohort._algorithms.isodata_rules import (
    Pilot,
    default_min_size,
    pilot,
    row_weight,
    settle_guided,
)
from kohort._algorithms.seeding import INITS, seed
from kohort._rows.base import Rows
from kohort._types import Floats, MatrixLike, Seed
from kohort.estimators._centres import CentreClusterer
from kohort.estimators._fitting import all_or_nothing
from kohort.estimators._input import checked_centres
from kohort.estimators._parameters import (
    cluster_count,
    generator,
    one_of,
    optional_number,
    real_number,
    whole_number,
)


class ISODATA(CentreClusterer):
    """K-means that drops, splits and merges clusters (Ball & Hall 1965; Tou & Gonzalez 1974).

    Thresholds that are not given come from a pilot clustering. They keep the groups that lie well
    apart, if there are from a third to twice `n_clusters`, and otherwise about `n_clusters`.

    Parameters
    ----------
    n_clusters : int, default=8
        The desired number of clusters; the result may have more or fewer.
    min_size : float, optional
        Drop clusters with fewer rows, or less weight. By default 2% of an even share.
    max_std : float, optional
        Split clusters with a greater standard deviation in some column.
    min_distance : float, optional
        Merge clusters whose centres are closer.
    max_merges : int, default=2
        The most merges in one iteration.
    init : str or array of shape (n_starts, n_features), default="auto"
        One of `KMeans`' names, or any number of centres. ``"auto"`` is ``"k-means++"``; but with
        no threshold given, it is the pilot's centres unless that start leads to the same groups.
    max_iter : int, default=300
        The most iterations. Reaching it raises a ``ConvergenceWarning``.
    tol : float, default=1e-5
        Stop after two iterations without an event in which the centres' mean squared movement is
        at most `tol` times the rows' mean cost. With 0, go on until no label changes.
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
    n_clusters_ : int
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of squared distances to the centres.
    events_ : list of dict
        Each has the ``"iteration"``, the ``"event"`` (``"drop"``, ``"split"`` or ``"merge"``), the
        ``"clusters"`` as they were numbered then, and the ``"value"`` that crossed the threshold.
        A split also has its ``"feature"``.
    min_size_, max_std_, min_distance_ : float
        The thresholds used.
    n_iter_ : int
    converged_ : bool
    cost_history_ : ndarray of shape (n_iter_,)

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from kohort import ISODATA
    >>> corners = [[x, y] for x in (0, 12, 24) for y in (0, 12)]
    >>> X, _ = make_blobs(600, centers=corners, random_state=0)
    >>> model = ISODATA(4, random_state=0).fit(X)
    >>> model.n_clusters_, [event["event"] for event in model.events_]
    (6, ['split', 'split'])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        min_size: float | None = None,
        max_std: float | None = None,
        min_distance: float | None = None,
        max_merges: int = 2,
        init: str | MatrixLike = "auto",
        max_iter: int = 300,
        tol: float = 1e-5,
        random_state: Seed = None,
        n_jobs: int | None = None,
        device: str = "auto",
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_size = min_size
        self.max_std = max_std
        self.min_distance = min_distance
        self.max_merges = max_merges
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: MatrixLike, y: object = None, sample_weight: MatrixLike = None) -> Self:
        """Cluster the rows of `X`. A weight counts as that many copies of its row."""
        stopping = Stopping(whole_number("max_iter", self.max_iter), real_number("tol", self.tol))
        rows, rng = self._rows(X, sample_weight, reset=True), generator(self.random_state)
        rules, guide = self._rules(rows, rng)
        start, progress = self._start(rows, rules, rng), "ISODATA" if self.verbose else None
        if guide is None:
            result = settle(rows, start, rules, stopping, progress)
        else:
            result = settle_guided(rows, start, guide, rules, stopping, progress)
        centres = result.centres

        self.cluster_centers_, self.n_clusters_ = centres.astype(rows.dtype), len(centres)
        self.labels_ = rows.collect(lambda shard: shard.nearest(centres, "euclidean"))
        self.inertia_, self.events_ = float(result.sums.costs.sum()), result.events
        self.min_size_, self.max_std_ = rules.min_size, rules.max_std
        self.min_distance_ = rules.min_distance
        self.cost_history_ = np.array(result.run.history)
        self.n_iter_, self.converged_ = len(result.run.history), result.run.converged

        result.run.warn_unless_converged("ISODATA")
        return self

    def _rules(self, rows: Rows, rng: np.random.Generator) -> tuple[Rules, Pilot | None]:
        """The rules, and the pilot if everything was left to it."""
        desired, unit = cluster_count(self.n_clusters, len(rows)), row_weight(rows)
        max_merges = whole_number("max_merges", self.max_merges, least=0)
        min_size, max_std, min_distance = (
            optional_number(name, getattr(self, name))
            for name in ("min_size", "max_std", "min_distance")
        )
        if min_size is None:
            min_size = default_min_size(rows, desired, unit)
        if max_std is not None and min_distance is not None:
            return Rules(desired, min_size, max_std, min_distance, max_merges, unit), None
        found = pilot(rows, desired, min_size, unit, rng)
        is_free = max_std is min_distance is None and str(self.init) == "auto"
        # Beside a given threshold, the other must not undo its work.
        if max_std is None:
            max_std = max(found.max_std, min_distance or 0)
        if min_distance is None:
            min_distance = min(found.min_distance, np.inf if self.max_std is None else max_std)
        rules = Rules(desired, min_size, max_std, min_distance, max_merges, unit)
        return rules, found if is_free else None

    def _start(self, rows: Rows, rules: Rules, rng: np.random.Generator) -> Floats:
        if not isinstance(self.init, str):
            count = np.shape(self.init)[0] if np.ndim(self.init) else 1
            return checked_centres(self.init, count, rows.shape[1])
        name = one_of("init", self.init, ("auto", *INITS))
        name = "k-means++" if name == "auto" else name
        return seed(rows, rules.desired, name, "euclidean", rng, rules.min_distance)
