"""The one loop around every iterative method: stopping, history, progress and the warning."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, Protocol, TypeVar

from sklearn.exceptions import ConvergenceWarning


class Step(Protocol):
    """What an algorithm yields after each pass."""

    @property
    def cost(self) -> float:
        """The objective; lower is better."""

    @property
    def change(self) -> float:
        """What ``tol`` is compared with. Exactly 0 at a fixed point."""


State = TypeVar("State", bound=Step)


class Stop(Enum):
    """Why a run ended."""

    FIXED_POINT = auto()
    COST = auto()
    TOLERANCE = auto()
    MAX_ITER = auto()


@dataclass(frozen=True)
class Stopping:
    """When to stop."""

    max_iter: int
    tol: float = 0.0
    cost_threshold: float | None = None
    min_improvement: float | None = None

    def check(self, change: float, history: list[float]) -> Stop | None:
        """The first rule that fires after the latest pass."""
        if change == 0:
            return Stop.FIXED_POINT
        if self.cost_threshold is not None and history[-1] <= self.cost_threshold:
            return Stop.COST
        improvement = history[-2] - history[-1] if len(history) > 1 else float("inf")
        if self.min_improvement is not None and improvement < self.min_improvement:
            return Stop.COST
        if change <= self.tol:
            return Stop.TOLERANCE
        return Stop.MAX_ITER if len(history) >= self.max_iter else None


@dataclass(frozen=True)
class Run(Generic[State]):
    """The last state of a run, and the cost after each pass."""

    state: State
    history: list[float]
    stop: Stop

    @property
    def converged(self) -> bool:
        """Whether a rule other than ``max_iter`` ended the run."""
        return self.stop is not Stop.MAX_ITER

    def warn_unless_converged(self, method: str) -> None:
        """Call this on the run that is kept, from ``fit``."""
        if not self.converged:
            warnings.warn(
                f"{method} did not converge in max_iter={len(self.history)} passes; the result is "
                "the last state reached. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=4,
            )


@contextmanager
def _progress_bar(title: str, total: int) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    columns = title, BarColumn(), MofNCompleteColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=total)
        yield lambda cost: bar.update(task, advance=1, description=f"cost {cost:.6g}")


def _iterate(
    states: Iterator[State], stopping: Stopping, report: Callable[[float], None] | None
) -> Run[State]:
    history: list[float] = []
    while True:
        state = next(states)
        history.append(state.cost)
        if report is not None:
            report(state.cost)
        if stop := stopping.check(state.change, history):
            return Run(state, history, stop)


def drive(states: Iterator[State], stopping: Stopping, progress: str | None = None) -> Run[State]:
    """Run an endless generator of states until it should stop. `progress` titles a progress bar."""
    if progress is None:
        return _iterate(states, stopping, None)
    with _progress_bar(progress, stopping.max_iter) as report:
        return _iterate(states, stopping, report)
