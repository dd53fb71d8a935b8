"""The rules that turn a cluster's rows into its centre, other than the mean that passes return."""

from collections.abc import Callable

import numpy as np

from kohort._rows.base import as_points
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

_VALUES_AT_ONCE = 1 << 20


def _sorted_with_weights(columns: Floats, weights: Floats) -> tuple[Floats, Floats]:
    order = columns.argsort(axis=1)
    return np.take_along_axis(columns, order, axis=1), weights[order].cumsum(axis=1)


def _median(columns: Floats, weights: Floats | None) -> Floats:
    """The midpoint where the weight divides evenly, as for an even count."""
    each = np.arange(len(columns))
    if weights is None:
        columns.sort(axis=1)
        low, high = (columns.shape[1] - 1) // 2, columns.shape[1] // 2
    else:
        columns, running = _sorted_with_weights(columns, weights)
        half = running[:, -1:] / 2
        low = (running < half * (1 - 1e-12)).sum(axis=1)
        high = (running <= half * (1 + 1e-12)).sum(axis=1)
    return (columns[each, low] + columns[each, high]) / 2


def _mode(columns: Floats, weights: Floats | None) -> Floats:
    """The least value on a tie."""
    weights = np.ones(columns.shape[1]) if weights is None else weights
    columns, running = _sorted_with_weights(columns, weights)
    starts_run = columns[:, 1:] != columns[:, :-1]
    running[:, 1:] -= np.maximum.accumulate(np.where(starts_run, running[:, :-1], 0), axis=1)
    return columns[np.arange(len(columns)), running.argmax(axis=1)]


COLUMN_RULES: dict[str, Callable[[Floats, Floats | None], Floats]] = {
    "median": _median,
    "mode": _mode,
}


def centres_by_column(rows: MemoryRows, labels: Integers, centres: Floats, rule: str) -> Floats:
    """Apply a rule to each column of each cluster. An empty cluster keeps its centre."""
    updated, (k, d) = centres.copy(), centres.shape
    if rows.weights is not None:
        labels = np.where(rows.weights > 0, labels, k)
    order = labels.astype(np.min_scalar_type(k)).argsort(kind="stable")
    clusters = np.split(order, np.bincount(labels, minlength=k).cumsum())[:k]
    for cluster, members in enumerate(clusters):
        if len(members):
            weights = None if rows.weights is None else rows.weights[members]
            step = max(1, _VALUES_AT_ONCE // len(members))
            for span in (slice(first, first + step) for first in range(0, d, step)):
                columns = as_points(rows.X[:, span][members].T)
                updated[cluster, span] = COLUMN_RULES[rule](columns, weights)
    return updated
