"""What a race is, and how one contender is measured."""

import ctypes
import gc
import re
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_PATIENCE = 1.0  # seconds of repeats


@dataclass(frozen=True)
class Race:
    """A job for several contenders, one of them named ``kohort``.

    Each contender is called with the input, and `cost` with the input and its result. A contender
    that times itself, such as an R script, returns a `Timed`.
    """

    name: str
    load: Callable[[], Any]
    contenders: dict[str, Callable[[Any], Any]]
    cost: Callable[[Any, Any], float]
    target: float
    """The least ratio of the fastest peer's time to kohort's."""


@dataclass(frozen=True)
class Timed:
    """A result with the time that counts for it."""

    result: Any
    seconds: float


def _resident_megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3


def _time(contender: Callable[[Any], Any], data: Any) -> Timed:
    start = time.perf_counter()
    result = contender(data)
    return result if isinstance(result, Timed) else Timed(result, time.perf_counter() - start)


def measure(race: Race, name: str) -> dict[str, float]:
    """The best time of several, the cost, and on Linux the peak memory of a warm call."""
    warnings.simplefilter("ignore")
    data, contender = race.load(), race.contenders[name]
    first = _time(contender, data)
    times, cost = [first.seconds], float(race.cost(data, first.result))
    del first
    gc.collect()
    peak_reset = Path("/proc/self/clear_refs")
    if peak_reset.exists():
        ctypes.CDLL(None).malloc_trim(0)  # or freed memory would be reused unseen
        peak_reset.write_text("5")
        before = _resident_megabytes("VmRSS")
    # A slow peer runs once: its warm-up is lost in its time. Kohort's first call may compile.
    if name == "kohort" or times[0] < 10:
        times.append(_time(contender, data).seconds)
    measured = peak_reset.exists() and len(times) > 1
    megabytes = _resident_megabytes("VmHWM") - before if measured else float("nan")
    while len(times) > 1 and sum(times[1:]) < _PATIENCE and len(times) < 200:
        times.append(_time(contender, data).seconds)
    return {"seconds": min(times), "cost": cost, "megabytes": megabytes}
