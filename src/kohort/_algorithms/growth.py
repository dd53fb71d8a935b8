"""k-means for every k in turn, each started from the last with its costliest cluster split."""

from collections.abc import Iterator, Sequence

from kohort._algorithms.breathing import breathe, breathe_in
from kohort._algorithms.driver import Stopping
from kohort._algorithms.lloyd import LloydState, Objective, run_lloyd
from kohort._rows.base import as_points
from kohort._rows.memory import MemoryRows


def grow(
    rows: MemoryRows, ks: Sequence[int], passes: int, breaths: int = 0
) -> Iterator[LloydState]:
    """The last state for each of the rising `ks`. Ends early once every row is on a centre."""
    objective, stopping = Objective(), Stopping(passes, tol=1e-4)
    state = run_lloyd(rows, as_points(rows.X[:1]), objective, stopping).state
    for k in ks:
        while (missing := k - len(state.centres)) > 0:
            if state.cost == 0:
                return
            centres = breathe_in(rows, state.updated, objective, min(missing, 1 + k // 8))
            if breaths and len(centres) == k:
                centres = breathe(rows, centres, objective, breaths)
            state = run_lloyd(rows, centres, objective, stopping).state
        yield state
