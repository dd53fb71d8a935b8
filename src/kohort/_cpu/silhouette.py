"""Each row's mean distance to its own cluster and to the next best, in linear memory.

The rows asked about sit in the lanes. All rows pass by in cluster order, so one running sum serves
each cluster in turn.
"""

from typing import Any

import numpy as np

from kohort._cpu.compiler import kernel
from kohort._cpu.memory import LANES, lanes, load, peek, store
from kohort._cpu.pairwise import TAGS, inverse_lengths
from kohort._cpu.simd import convert, minimum, splat, sqrt, where, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import ROWS, consecutive, pack_panels, six, tile
from kohort._types import Floats, Integers


@kernel
def _sum_distances(
    tickets: Integers,
    _: int,
    tag: Any,
    takes_root: bool,
    X: Floats,
    panels: Floats,
    labels: Integers,
    ends: Integers,
    own_sums: Floats,
    next_means: Floats,
) -> None:
    n, d, width = ends[-1], X.shape[1], lanes(panels, 2)
    for panel in claimed(tickets, len(panels), 1):
        mine, cluster, begin = load(labels, panel * width, width), 0, 0
        running = own = nothing = zeros(np.float64, width)
        other = splat(np.inf, nothing)
        for first in range(0, n, ROWS):
            costs = tile(tag, six(zeros(X.dtype, width)), X, consecutive(first, d), panels, panel)
            for r in range(ROWS):
                running += convert(sqrt(costs[r]) if takes_root else costs[r], np.float64)
                if first + r + 1 == peek(ends, cluster):
                    mean = running / (first + r + 1 - begin)
                    own = where(mine == cluster, running, own)
                    other = where(mine == cluster, other, minimum(other, mean))
                    running, begin = nothing, first + r + 1
                    cluster = min(cluster + 1, len(ends) - 1)
        store(own_sums, panel * width, own)
        store(next_means, panel * width, other)


def distance_sums(
    X: Floats, labels: Integers, metric: str, dtype: np.dtype[Any], threads: int
) -> tuple[Floats, Floats]:
    """Each row's summed distance to its own cluster, and its least mean distance to another.

    Both are right up to a common factor. `labels` uses every number from 0 to its greatest.
    """
    (n, d), order = X.shape, labels.argsort(kind="stable")
    ordered = np.zeros((n + ROWS, d), dtype)
    ordered[:n] = X[order]
    if metric == "cosine":
        ordered[:n] *= inverse_lengths(ordered[:n])[:, None]
    panels = pack_panels(ordered[:n], dtype)
    room = panels.shape[0] * panels.shape[2]
    sorted_labels, ends = (
        np.resize(labels[order], room).astype(np.int32),
        np.bincount(labels).cumsum(),
    )
    sums, args = np.empty((2, room)), (ordered, panels, sorted_labels, ends)
    work = n * n * (d + 8) / LANES
    share(
        _sum_distances,
        TAGS[metric],
        metric == "euclidean",
        *args,
        *sums,
        threads=threads,
        work=work,
    )
    own, other = sums[:, order.argsort()]
    return own, other
