"""Rows in a Dask array. Passes run where the chunks are, and only summaries come back.

A shard is the result of a task, so the scheduler rebuilds it when its worker dies.
"""

import copy
import functools
import pickle
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np
from distributed import Client, Future, get_client, get_worker, wait

from kohort._passes import Shard
from kohort._rows.base import Result
from kohort._rows.blocks import Block, BlockRows, Check, checked_shard
from kohort._rows.disk import DiskRows
from kohort._types import Array, Floats

_TASK_BYTES = 1 << 30  # a task needs all its shards in its worker's memory at once


class _Held:
    """A shard on a worker. Its size keeps the scheduler from moving it; memos never travel."""

    def __init__(self, block: Block, check: Check) -> None:
        rows = check(block)
        self.block, self.check = block._replace(X=rows.X), check
        self.shard = rows.shard
        self.shard.offset = block.offset

    def __sizeof__(self) -> int:
        return int(1.5 * dask.sizeof.sizeof(self.block.X))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Held, (self.block, self.check)


def _hold(X: Array, weights: Floats | None, offset: int, check: Callable[..., Any]) -> _Held:
    threads = get_worker().state.nthreads
    return _Held(Block(X, weights, offset), functools.partial(check, cores=threads))


def _run(compute: bytes, *held: _Held) -> list[Any]:
    function = pickle.loads(compute)
    return [function(each.shard) for each in held]


class _Workers:
    """The shards of an array on a cluster."""

    def __init__(self, client: Client, X: Any, weights: Any, check: Check) -> None:
        chunks = X.to_delayed().ravel()
        shares = [None] * len(chunks) if weights is None else weights.to_delayed()
        lengths = np.array(X.chunks[0])
        parts = zip(chunks, shares, (lengths.cumsum() - lengths).tolist(), strict=True)
        hold = dask.delayed(functools.partial(_hold, check=check), pure=False)
        self.client, self.sizes = client, lengths[lengths > 0] * X.shape[1] * X.dtype.itemsize
        self.shards: list[Future] = client.compute(
            [hold(*part) for part, length in zip(parts, lengths, strict=True) if length]
        )
        self.latest: list[Future] = []
        wait(self.shards)
        client.gather([shard for shard in self.shards if shard.status != "finished"])  # raises
        self.threads: dict[str, int] = {}

    def _balance(self, threads: dict[str, int]) -> None:
        """Move shards from the fullest worker to the emptiest: each pass waits for the fullest."""
        self.threads, homes = threads, self.client.who_has(self.shards)
        held: dict[str, list[int]] = {worker: [] for worker in threads}
        for index, shard in enumerate(self.shards):
            for home in homes[shard.key][:1]:
                held.get(home, []).append(index)
        loads, moves = {worker: self.sizes[held[worker]].sum() for worker in held}, {}
        while held:
            full = max(held, key=lambda worker: loads[worker] / threads[worker])
            empty = min(held, key=lambda worker: loads[worker] / threads[worker])
            index = min(held[full], key=self.sizes.__getitem__, default=0)
            size = self.sizes[index]
            if (loads[empty] + size) / threads[empty] >= loads[full] / threads[full]:
                break
            held[full].remove(index)
            held[empty].append(index)
            loads[full], loads[empty], moves[index] = loads[full] - size, loads[empty] + size, empty
        while moves:  # one at a time to each worker: a task that queues is stolen back
            for worker, index in {worker: index for index, worker in moves.items()}.items():
                self.shards[index] = self.client.submit(
                    copy.copy, self.shards[index], workers=worker, allow_other_workers=True
                )
                del moves[index]
            wait(self.shards)

    def _neighbours(self) -> Iterator[list[int]]:
        """Runs of shards that share a worker: the scheduler's work grows with the tasks."""
        homes, runs = self.client.who_has(self.shards), defaultdict(list)
        loads: dict[Any, int] = defaultdict(int)
        for index, shard in enumerate(self.shards):
            home = min(homes[shard.key], default=index)  # a lost shard may be rebuilt anywhere
            runs[home, loads[home] // _TASK_BYTES].append(index)
            loads[home] += self.sizes[index]
        yield from runs.values()

    def map(self, compute: Callable[[Shard], Result]) -> list[Result]:
        if (threads := self.client.nthreads()) != self.threads:  # workers came or went
            self._balance(threads)
        runs, packed, name = list(self._neighbours()), cloudpickle.dumps(compute), uuid.uuid4().hex
        graph = {
            (f"kohort-pass-{name}", number): (_run, packed, *(self.shards[index] for index in run))
            for number, run in enumerate(runs)
        }
        # The client spaces its messages out: releasing the last pass first would delay this one.
        self.latest = self.client.get(graph, list(graph), sync=False)
        found: dict[int, Result] = {}
        for run, results in zip(runs, self.client.gather(self.latest), strict=True):
            found.update(zip(run, results, strict=True))
        return [found[index] for index in range(len(self.shards))]


def _apply(
    X: Array, weights: Floats | None, offset: Array, compute: Any, check: Any, empty: Array
) -> Array:
    if not X.shape[0]:
        return empty
    block = Block(X, weights, int(offset[0]))
    return compute(checked_shard(block, functools.partial(check, cores=1)))


class DaskRows(BlockRows):
    """Nothing is computed until a pass needs it. Without a client, chunks stream through here.

    `X` has whole rows in each chunk, and `weights` the same chunks. `check` takes ``cores``.
    """

    def __init__(self, X: Any, weights: Any, check: Check) -> None:
        super().__init__(X.shape[1], X.dtype, check)
        self.X, self.weights = X, weights

    @property
    def shape(self) -> tuple[int, int]:  # type: ignore[override]
        if np.isnan(self.X.shape[0]):
            self.X = self.X.copy().compute_chunk_sizes()
        return self.X.shape

    @functools.cached_property
    def _shards(self) -> _Workers | DiskRows:
        shape = self.shape
        if not shape[0]:
            raise ValueError(f"Found array with 0 sample(s) (shape={shape}). X needs rows.")
        try:
            client = get_client()
        except ValueError:
            weights = None if self.weights is None else self.weights.compute()
            rows = DiskRows(self._read, shape, self.X.dtype, weights, self.check)
            if isinstance(self.X._meta, np.ndarray):
                rows.decode_once()
            return rows
        return _Workers(client, self.X, self.weights, self.check)

    def _read(self, _: int) -> Iterator[Array]:
        chunks, step = self.X.to_delayed().ravel(), self.stand_in.threads
        for first in range(0, len(chunks), step):
            yield from dask.compute(*chunks[first : first + step])

    def map(self, compute: Callable[[Shard], Result]) -> list[Result]:
        return self._shards.map(compute)

    def as_collected(self, values: Array) -> Array:
        return da.from_array(values, chunks=(self.X.chunks[0],), name=False)

    def collect(self, compute: Callable[[Shard], Array]) -> Array:
        """A lazy Dask array, computed from `X` so that it holds no memory on the workers."""
        empty = compute(self.stand_in.shard)[:0]
        lengths = np.nan_to_num(self.X.chunks[0]).astype(np.int64)
        offsets = da.from_array(lengths.cumsum() - lengths, chunks=1)
        axes = "ikl"[: empty.ndim]
        return da.blockwise(
            functools.partial(_apply, compute=compute, check=self.check, empty=empty),
            axes,
            *(self.X, "ij", self.weights, None if self.weights is None else "i", offsets, "i"),
            new_axes=dict(zip(axes[1:], empty.shape[1:], strict=True)),
            adjust_chunks={"i": self.X.chunks[0]},
            name=f"kohort-{uuid.uuid4().hex}",
            align_arrays=False,
            concatenate=True,
            meta=empty,
        )
