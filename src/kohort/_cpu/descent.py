"""Lloyd's passes in one call, for rows so few that a pass takes less time than calling it would."""

from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.compiler import kernel
from kohort._cpu.exact import PlainSearch, label_rows
from kohort._cpu.grid import snap_into
from kohort._cpu.nearest.lane_search import LaneSearch, label_panels
from kohort._cpu.stride import starting_pace, stride
from kohort._cpu.tally import (
    FRESH_STARTS,
    Ledger,
    Summary,
    Tally,
    book_moves,
    empty_summary,
    summarise,
)
from kohort._passes import HardSums
from kohort._types import Floats, Integers

_MOST_WORK = 4_000_000  # values times centres, with some columns more for each row's upkeep
_MOST_PASSES = 500


class Descent(NamedTuple):
    """The cost after each pass, and the last pass."""

    history: list[float]
    centres: Floats
    change: float
    sums: HardSums


def is_brief(X: Floats, k: int) -> bool:
    """Whether a pass is too short to share among threads."""
    return len(X) * (k + 6) * (X.shape[1] + 8) < _MOST_WORK


@kernel
def _descend(
    tickets: Integers,
    worker: int,
    X: Floats,
    lanes: Any,
    labels: Integers,
    ledger: Ledger,
    summary: Summary,
    pace: Any,
    centres: Floats,
    following: Floats,
    tol: float,
    history: Floats,
) -> tuple[int, float]:
    """The number of passes and the last change; no passes if a cluster falls empty."""
    means, stats, passes = summary.means, summary.stats, 0
    while True:
        tickets[0] = 0
        if lanes is None:
            label_rows(tickets, worker, X, centres, labels)
        else:
            grid, packed, needs_packing, snapped, scratch = lanes
            snap_into(grid, snapped)
            label_panels(
                tickets, worker, X, grid, packed, needs_packing, snapped, scratch, len(X), labels
            )
        for _ in range(FRESH_STARTS):
            tickets[0] = 0
            book_moves(tickets, worker, X, labels, ledger, ledger.sums)
            if not summarise(ledger, centres, summary):
                break
        for c in range(len(centres)):
            if stats[0, c] == 0:
                return 0, 0.0
        history[passes], change, overshoots = stride(
            pace, centres, centres, means, (stats[1], stats[2], means), following
        )
        passes += 1
        if change <= tol or passes == len(history):
            return passes, change
        for c in range(len(centres)):
            for j in range(centres.shape[1]):
                centres[c, j] = following[c, j] if overshoots else means[c, j]


def descend(
    search: PlainSearch | LaneSearch,
    tally: Tally,
    start: Floats,
    max_iter: int,
    tol: float,
    *,
    hasten: bool,
) -> Descent | None:
    """Squared Euclidean costs and means. None if this needs more than plain passes, or too many."""
    centres, summary = start.copy(), empty_summary(start)
    lanes = search.prepared(centres) if isinstance(search, LaneSearch) else None
    history, tickets = np.empty(min(max_iter, _MOST_PASSES)), np.zeros(1, np.int64)
    state = summary, starting_pace(start, hasten=hasten, is_euclidean=True), centres
    rows = tickets, 0, search.X, lanes, search.labels, tally.ledger
    passes, change = _descend(*rows, *state, np.empty_like(start), tol, history)
    if passes == 0 or (change > tol and passes < max_iter):
        return None
    return Descent(history[:passes].tolist(), centres, change, summary.sums)
