"""One pool of threads for kernels that release the GIL.

Work is cut into parts by its shape alone, and threads claim parts as they come free, so the number
of threads never shows in a result. Numba's own ``parallel=True`` aborts under concurrent callers
or after a fork.
"""

import functools
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import joblib
import numpy as np
from numba import config

_WORK_PER_THREAD = 100_000  # in processor cycles: about what waking a thread costs
_INTERRUPTIBLE_WORK = 1e9
_NO_PARTS_LEFT = 2**40


@functools.cache
def _usable_cores() -> int:
    return int(min(joblib.cpu_count(), config.NUMBA_NUM_THREADS))


def thread_count(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``: None and -1 mean every usable core, -2 all but one."""
    if n_jobs is None:
        return _usable_cores()
    return n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs)


class _Job:
    """A thread's share of a call. Whoever holds the lock first decides whether it runs."""

    def __init__(self, call: Callable[[], object], finished: SimpleQueue[None]) -> None:
        self.call: Callable[[], object] | None = call
        self.finished = finished
        self.error: Exception | None = None
        self.lock = threading.Lock()

    def run(self) -> None:
        with self.lock:
            try:
                if self.call is not None:
                    self.call()
            except Exception as error:
                self.error = error
        self.finished.put(None)

    def withdraw(self) -> None:
        """Wait for the job if it has started, and cancel it if not."""
        with self.lock:
            self.call = None


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.jobs: SimpleQueue[_Job] = SimpleQueue()
        self.size = 0

    def submit(self, jobs: list[_Job]) -> None:
        while self.size < len(jobs):
            self.size += 1
            threading.Thread(target=self._serve, name="kohort", daemon=True).start()
        for job in jobs:
            self.jobs.put(job)

    def _serve(self) -> None:
        while True:
            self.jobs.get().run()


_POOL = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_POOL.reset)


def share(kernel: Callable[..., object], *args: Any, threads: int, work: float) -> None:
    """Call ``kernel(tickets, worker, *args)`` on up to `threads` threads.

    The kernel loops ``for first in claimed(tickets, n, step)``; `worker`, below `threads`, picks
    its scratch space. `work` is a rough count of processor cycles: small jobs stay on one thread.
    """
    tickets = np.zeros(1, np.int64)
    threads = max(1, min(threads, int(work // _WORK_PER_THREAD)))
    # Python sees Ctrl-C only between kernels, so through a long job the caller just waits.
    waits = work > _INTERRUPTIBLE_WORK and threading.current_thread() is threading.main_thread()
    if threads == 1 and not waits:
        kernel(tickets, 0, *args)
        return
    workers = range(0 if waits else 1, threads)
    finished: SimpleQueue[None] = SimpleQueue()
    jobs = [_Job(functools.partial(kernel, tickets, w, *args), finished) for w in workers]
    try:
        _POOL.submit(jobs)
        if waits:
            finished.get()  # a job ends only once every part is claimed
        else:
            kernel(tickets, 0, *args)
    finally:
        tickets[0] = _NO_PARTS_LEFT
        for job in jobs:
            job.withdraw()
    for job in jobs:
        if job.error is not None:
            raise job.error
