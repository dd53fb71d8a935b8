"""Starting or joining a Dask cluster, and sending it work from here."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import dask.array as da
from distributed import Client, KilledWorker, LocalCluster

from kohort._rows.disk import block_rows, read_mapped
from kohort._types import Array

Result = TypeVar("Result")
_PATIENCE = 20  # seconds
_ATTEMPTS = 3


def local_cluster(workers: int | None = None) -> LocalCluster:
    """Worker processes that listen on loopback alone, with no dashboard."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=workers and 1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health routes remain
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """A client of the scheduler at `address`, or of a new cluster if that is ``"local"``."""
    with ExitStack() as stack:
        target = stack.enter_context(local_cluster()) if address == "local" else address
        try:
            client = stack.enter_context(Client(target, timeout=_PATIENCE))
            client.wait_for_workers(1, _PATIENCE)
        except (OSError, ValueError) as error:
            raise ValueError(
                f"Found no Dask scheduler with workers at {address} ({error}). Give an address "
                "such as tcp://HOST:8786, or local."
            ) from None
        yield client


def _sent(client: Client, X: Array) -> Any:
    size = min(4 * block_rows(X.shape[1], X.dtype), -(-len(X) // len(client.nthreads())))
    workers, chunks = list(client.nthreads()), []
    for number, block in enumerate(read_mapped(X, size)):
        future = client.scatter(block, workers[number % len(workers)], hash=False)
        chunks.append(da.from_delayed(future, block.shape, X.dtype))
    return da.concatenate(chunks)


def with_rows_sent(client: Client, X: Array, use: Callable[[Any], Result]) -> Result:
    """Call `use` on a copy of `X` on the workers. No task can rebuild it, so a loss starts over."""
    for _ in range(_ATTEMPTS):
        try:
            return use(_sent(client, X))
        except (CancelledError, KilledWorker):
            client.wait_for_workers(1, _PATIENCE)
    raise ValueError("The cluster keeps losing workers. Give them more memory, or do without it.")


def in_order(
    client: Client, function: Callable[..., Result], items: Iterable[Any]
) -> Iterator[Result]:
    """`map` on the workers, with only a few items under way at a time."""
    pending: deque[Any] = deque()
    most = min(sum(client.nthreads().values()), 8)
    for item in items:
        pending.append(client.submit(function, item, pure=False))
        if len(pending) > most:
            yield pending.popleft().result()
    yield from (future.result() for future in pending)
