"""The metrics, and how a distance relates to the cost that k-means adds up."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from kohort._types import Floats

Metric: TypeAlias = str | Callable[[Floats, Floats], float]

METRICS = ("euclidean", "manhattan", "chebyshev", "cosine", "hamming")
ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


def as_distances(costs: Floats, metric: Metric) -> Floats:
    """Turn costs into distances, in place. Only the Euclidean cost differs: it is the square."""
    return np.sqrt(costs, out=costs) if metric == "euclidean" else costs
