"""How much more memory this process may take, and the refusal of requests beyond that."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from rich.filesize import decimal

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
# Version 2, then 1: the controller, the limit's file, and the entry for memory that is not cache.
_LAYOUTS = ("", "memory.max", "anon"), ("memory", "memory.limit_in_bytes", "total_rss")
_ALWAYS_FITS = 1 << 24  # asking the system takes longer than a fit this small


def _room_in_control_groups() -> Iterator[int]:
    """What each limit above this process leaves. psutil reports the host, even in a container."""
    membership = _MEMBERSHIP.read_text() if _MEMBERSHIP.exists() else ""
    for controller, limit, used in _LAYOUTS:
        for own in map(Path, re.findall(rf"(?m)^\d+:{controller}:/(.*)$", membership)):
            for group in (_GROUPS / controller / path for path in (own, *own.parents)):
                with suppress(OSError, ValueError):  # no such group here, or the limit is "max"
                    usage = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                    yield int((group / limit).read_text()) - int(usage.get(used, 0))


def available_bytes() -> int:
    """The least room that the machine, its control groups and ``ulimit -v`` leave."""
    room = [psutil.virtual_memory().available, *_room_in_control_groups()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(limit - process.memory_info().vms)
    return max(0, int(min(room)))


def fits_in_memory(n_bytes: float) -> bool:
    """Whether `n_bytes` more can be allocated."""
    return n_bytes <= _ALWAYS_FITS or n_bytes <= available_bytes()


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse an allocation that cannot fit. `what` is a noun phrase, and `remedy` a sentence."""
    if not fits_in_memory(n_bytes):
        raise NotEnoughMemoryError(
            f"{what} needs {decimal(int(n_bytes))} of memory, but only "
            f"{decimal(available_bytes())} is available. {remedy}"
        )


class NotEnoughMemoryError(ValueError, MemoryError):
    """A request that is too large: bad input, and a lack of memory."""
