"""Standing in for many rows with the centres of a fine k-means clustering."""

import numpy as np

from kohort._algorithms.driver import Stopping
from kohort._algorithms.kmeans import Search, kmeans
from kohort._algorithms.lloyd import Objective
from kohort._metrics import Metric
from kohort._rows.base import Rows
from kohort._types import Floats, Integers

_PASSES = 6  # the centres need to cover the rows, not to converge


def micro_clusters(
    rows: Rows, count: int, metric: Metric, rng: np.random.Generator
) -> tuple[Floats, Integers]:
    """At most `count` centres, none empty, and each row's nearest."""
    objective = Objective(metric, "mode" if metric == "hamming" else "mean")
    search, stopping = Search(refine=False), Stopping(_PASSES, tol=1e-4)
    result = kmeans(rows, min(count, len(rows)), rng, objective, search, stopping)
    centres = result.centres[result.sums.counts > 0]
    return centres, np.asarray(rows.collect(lambda shard: shard.nearest(centres, metric)))
