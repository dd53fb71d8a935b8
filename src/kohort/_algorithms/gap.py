"""How much better the data cluster than shapes without groups (after Tibshirani et al. 2001)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kohort._algorithms.growth import grow
from kohort._rows.memory import MemoryRows
from kohort._types import Floats

_REFERENCES = 4
_AXES = 32
_PASSES = 6
_DEVIATIONS = 4
_LEAST_LEAD = 0.02


@dataclass(frozen=True)
class Gaps:
    """For each k from 1, the references' mean log cost less the data's, and their deviation."""

    values: Floats
    deviations: Floats
    least_deviation: float
    """What sampling alone gives a log cost."""

    @property
    def errors(self) -> Floats:
        """The gap statistic's standard errors."""
        return self.deviations * np.sqrt(1 - 1 / _REFERENCES**2)

    def show_groups(self) -> bool:
        """Whether some k lowers the data's cost by clearly more than it lowers the references'."""
        # A deviation from a few references is rough: pool it with those of the nearby k.
        variances = np.pad(self.deviations[1:] ** 2, 3, mode="edge")
        pooled = np.sqrt(np.convolve(variances, np.ones(7) / 7, "valid")).clip(self.least_deviation)
        return bool((self.values[1:] - self.values[0] > _DEVIATIONS * pooled + _LEAST_LEAD).any())


class References:
    """Draws without groups, of the data's size and along its principal axes."""

    def __init__(self, rows: MemoryRows, ks: Sequence[int], rng: np.random.Generator) -> None:
        self.rows, self.ks, self.rng = rows, ks, rng
        offsets = rows.X - rows.X.mean(axis=0, dtype=np.float64)
        axes, lengths, _ = np.linalg.svd(offsets, full_matrices=False)
        self.lengths = lengths[: min(_AXES, len(rows) - 1)] / lengths[0]
        self.coordinates = axes[:, : len(self.lengths)] * self.lengths
        self.own = self._log_costs(self.coordinates)

    def uniform(self) -> Gaps:
        """Against rows uniform in the bounding box: the gap statistic."""
        low, high = self.coordinates.min(axis=0), self.coordinates.max(axis=0)
        return self._gaps(lambda: self.rng.uniform(low, high, self.coordinates.shape))

    def gaussian(self) -> Gaps:
        """Against one Gaussian with exactly the data's covariance."""

        def draw() -> Floats:
            noise = self.rng.normal(size=self.coordinates.shape)
            return np.linalg.qr(noise - noise.mean(axis=0)).Q * self.lengths

        return self._gaps(draw)

    def _gaps(self, draw: Callable[[], Floats]) -> Gaps:
        curves = np.array([self._log_costs(draw()) for _ in range(_REFERENCES)])
        dimensions = (self.lengths**2).sum() ** 2 / (self.lengths**4).sum()
        sampling = 1.2 / np.sqrt(len(self.rows)) / dimensions
        return Gaps(curves.mean(axis=0) - self.own, curves.std(axis=0, ddof=1), sampling)

    def _log_costs(self, points: Floats) -> Floats:
        rows = MemoryRows(np.ascontiguousarray(points), None, points.dtype, 1.0, self.rows.threads)
        costs = [state.cost for state in grow(rows, self.ks, _PASSES)]
        return np.log(np.pad(costs, (0, len(self.ks) - len(costs))) + 1e-12)
