"""The passes over a dense block of rows, each sent to the kernel that suits its shape."""

from collections.abc import Mapping

import numpy as np

from kohort._cpu.descent import Descent, descend, is_brief
from kohort._cpu.exact import PlainSearch, own_costs
from kohort._cpu.fuzzy import FuzzyPass
from kohort._cpu.mixture import MixturePass
from kohort._cpu.nearest.choice import Search, for_one_pass, for_passes, still_suits
from kohort._cpu.nearest.lane_search import LaneSearch
from kohort._cpu.pairwise import CallableTargets, Targets, targets, working_dtype
from kohort._cpu.tally import Tally
from kohort._metrics import Metric
from kohort._passes import (
    Fuzziness,
    FuzzySums,
    Gaussians,
    GaussianSums,
    HardSums,
    Posterior,
    TwoNearest,
    pin,
)
from kohort._types import Array, Floats, Integers


class DenseShard:
    """A `kohort._passes.Shard`. `magnitude` is the greatest absolute value in `X`."""

    def __init__(
        self, X: Floats, weights: Floats | None, magnitude: float, threads: int, offset: int = 0
    ) -> None:
        self.X, self.weights, self.magnitude = X, weights, magnitude
        self.threads, self.offset = threads, offset
        self.is_fleeting = False
        """Set if the rows will see a pass or two, too few to repay a costly memo."""
        self.forget()

    def forget(self) -> None:
        self._search: Search | None = None
        self._tally: Tally | None = None
        self._last: tuple[Floats, Integers] | None = None
        self._as_targets: tuple[Metric, Targets | CallableTargets] | None = None

    def __len__(self) -> int:
        return len(self.X)

    def take(self, indices: Integers) -> Floats:
        return self.X[indices]

    def bounding_box(self) -> Floats:
        counts = True if self.weights is None else self.weights[:, None] > 0
        low = self.X.min(axis=0, where=counts, initial=np.inf)
        return np.array([low, self.X.max(axis=0, where=counts, initial=-np.inf)], np.float64)

    def nearest(self, centres: Floats, metric: Metric) -> Integers:
        if metric != "euclidean":
            return self.nearest_costs(centres, metric)[0]
        if self._last is not None and np.array_equal(self._last[0], centres):
            return self._last[1].astype(np.int32)
        return for_one_pass(self.X, self.threads, len(centres)).assign(centres).astype(np.int32)

    def nearest_costs(self, centres: Floats, metric: Metric) -> tuple[Integers, Floats]:
        if metric == "euclidean":
            labels = self.nearest(centres, metric)
            return labels, own_costs(self.X, centres, labels, self.threads)
        found = self._targets(centres, metric).cheapest(self.X, 1)
        return found.labels[:, 0], found.costs[:, 0].astype(np.float64, copy=False)

    def two_nearest(self, centres: Floats, metric: Metric) -> TwoNearest:
        return self._targets(centres, metric).cheapest(self.X, 2)

    def costs(self, centres: Floats, metric: Metric) -> Floats:
        return self._targets(centres, metric).costs(self.X)

    def costs_from(self, points: Floats, metric: Metric) -> Floats:
        if self._as_targets is None or self._as_targets[0] != metric:
            self._as_targets = metric, self._targets(self.X, metric)
        return self._as_targets[1].costs(points)

    def hard_sums(
        self, centres: Floats, metric: Metric, pinned: Mapping[int, int] | None = None
    ) -> HardSums:
        tally = self._tally_for(centres)
        if metric == "euclidean":
            self._last = None
            labels = self._repeated_search(centres).assign(centres)
            self._last = centres.copy(), labels
            return tally.update(pin(labels, pinned, self.offset), centres)
        labels, costs = self.nearest_costs(centres, metric)
        labels = pin(labels, pinned, self.offset)
        sums = tally.update(labels, centres)
        weighted = costs if self.weights is None else costs * self.weights
        sums.costs = np.bincount(labels, weighted, len(centres))
        return sums

    def descend(self, start: Floats, max_iter: int, tol: float, *, hasten: bool) -> Descent | None:
        """All of Lloyd's passes at once, if the rows are few enough for that to save time."""
        if self.is_fleeting or not is_brief(self.X, len(start)):
            return None
        search, self._last = self._repeated_search(start), None
        if type(search) is not PlainSearch and type(search) is not LaneSearch:
            return None
        found = descend(search, self._tally_for(start), start, max_iter, tol, hasten=hasten)
        if found is not None:
            self._last = found.centres.copy(), search.labels[: len(self)]
        return found

    def fuzzy_sums(self, centres: Floats, fuzziness: Fuzziness) -> FuzzySums:
        prepared = FuzzyPass(self.X, self.magnitude, self.threads, centres, fuzziness)
        return prepared.sums(self.weights)

    def memberships(self, centres: Floats, fuzziness: Fuzziness) -> Floats:
        return FuzzyPass(self.X, self.magnitude, self.threads, centres, fuzziness).memberships()

    def gaussian_sums(self, gaussians: Gaussians) -> GaussianSums:
        return MixturePass(self.X, self.threads, gaussians).sums(self.weights)

    def posterior(self, gaussians: Gaussians, wanted: Posterior) -> Array:
        return MixturePass(self.X, self.threads, gaussians).by_row(wanted)

    def _tally_for(self, centres: Floats) -> Tally:
        if self._tally is None or self._tally.k != len(centres):
            self._tally = self._as_targets = None
            self._tally = Tally(self.X, self.weights, centres, self.threads)
        return self._tally

    def _repeated_search(self, centres: Floats) -> Search:
        if self._search is None or not still_suits(self._search, len(centres), self.is_fleeting):
            self._search = None  # free the old one first
            self._search = for_passes(self.X, self.threads, centres, self.is_fleeting)
        return self._search

    def _targets(self, points: Floats, metric: Metric) -> Targets | CallableTargets:
        magnitude = max(self.magnitude, float(points.max()), -float(points.min()))
        return targets(points, metric, working_dtype(self.X.dtype, magnitude), self.threads)
