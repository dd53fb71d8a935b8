"""Lloyd's passes in one call, for rows so few that a pass takes less time than calling it would."""

from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.exact import PlainSearch, label_rows
from kohort._cpu.grid import snap_into
from kohort._cpu.nearest.lane_search import LaneSearch, label_panels
from kohort._cpu.stride import starting_pace, stride
from kohort._cpu.tally import Ledger, Summary, Tally, close_books, empty_summary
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


def is_brief(n: int, d: int, k: int) -> bool:
    """Whether a pass is too short to share among threads."""
    return n * (k + 6) * (d + 8) < _MOST_WORK


@inlined
def _label(tickets: Integers, X: Floats, centres: Floats, lanes: Any, labels: Integers) -> None:
    tickets[0] = 0
    if lanes is None:
        label_rows(tickets, np.intp(0), X, centres, labels)
    else:
        grid, packed, snapped, scratch = lanes
        snap_into(grid, snapped)
        label_panels(
            tickets, np.intp(0), X, grid, packed, np.bool_(False), snapped, scratch, len(X), labels
        )


@kernel
def _descend(
    tickets: Integers,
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
        _label(tickets, X, centres, lanes, labels)
        close_books(tickets, X, labels, ledger, centres, summary)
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
    rows = tickets, search.X, lanes, search.labels, tally.ledger
    passes, change = _descend(*rows, *state, np.empty_like(start), tol, history)
    if passes == 0 or (change > tol and passes < max_iter):
        return None
    return Descent(history[:passes].tolist(), centres, change, summary.sums)
