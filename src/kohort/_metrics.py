"""The metrics, and how a distance relates to the cost that k-means adds up."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from kohort._types import Floats


class TableMetric(ABC):
    """A symmetric metric that measures many pairs in one call."""

    @abstractmethod
    def table(self, X: Floats, points: Floats) -> Floats:
        """The rows-by-points table of distances, as a new C-ordered array."""


Metric: TypeAlias = str | Callable[[Floats, Floats], float] | TableMetric

METRICS = ("euclidean", "manhattan", "chebyshev", "cosine", "hamming")
ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


def as_distances(costs: Floats, metric: Metric) -> Floats:
    """Turn costs into distances, in place. Only the Euclidean cost differs: it is the square."""
    return np.sqrt(costs, out=costs) if metric == "euclidean" else costs
