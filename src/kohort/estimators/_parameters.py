"""Checks of estimators' parameters. Each returns the value to use, or names what is wrong."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from kohort._metrics import ALIASES, METRICS, Metric
from kohort._types import Seed


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """An integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def real_number(name: str, value: Any, least: float = 0, *, exclusive: bool = False) -> float:
    """A finite number of at least `least`, or above it if `exclusive`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not math.isfinite(number) or number < least or (exclusive and number == least):
        bound = f"{'above' if exclusive else 'of at least'} {least}"
        raise ValueError(f"{name} must be a finite number {bound}; got {value!r}.")
    return number


def optional_number(name: str, value: Any) -> float | None:
    """None, or a finite number of at least 0."""
    return None if value is None else real_number(name, value)


def is_auto(value: Any) -> bool:
    """Whether a parameter is left to the data."""
    return isinstance(value, str) and value == "auto"


def one_of(name: str, value: Any, choices: Collection[Any]) -> Any:
    """One of a few names or flags."""
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def cluster_count(value: Any, n_rows: int, name: str = "n_clusters") -> int:
    """Between 1 and the number of rows."""
    k = whole_number(name, value)
    if k > n_rows:
        raise ValueError(f"n_samples={n_rows} should be >= {name}={k}. Ask for fewer clusters.")
    return k


def checked_metric(value: Any, also: Collection[str] = ()) -> Metric:
    """A callable, or a metric's usual name."""
    name = ALIASES.get(value, value) if isinstance(value, str) else value
    metric: Metric = name if callable(name) else one_of("metric", name, (*METRICS, *also))
    return metric


def checked_threads(n_jobs: Any) -> int:
    """The number of threads that ``n_jobs`` asks for."""
    from kohort._cpu.threads import thread_count

    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}.")
    return thread_count(None if n_jobs is None else int(n_jobs))


def generator(random_state: Seed) -> np.random.Generator:
    """The source of chance for one fit. None follows ``np.random.seed``, as in scikit-learn."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng((random_state or np.random).randint(2**31 - 1))
    return np.random.default_rng(whole_number("random_state", random_state, least=0))
