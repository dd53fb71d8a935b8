"""From memory maps, Parquet files and Dask collections to `Rows` that are never held whole."""

import functools
from typing import Any

import numpy as np

from kohort._rows import disk
from kohort._rows.base import Rows
from kohort._rows.blocks import Block
from kohort._rows.disk import DiskRows, block_rows, read_mapped
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, MatrixLike
from kohort.estimators._input import checked_weights, memory_rows


def _checked(block: Block, cores: int | None = None, **options: Any) -> MemoryRows:
    """`cores` is what a Dask task may use, unless ``n_jobs`` says otherwise."""
    if options["n_jobs"] in (None, -1):
        options["n_jobs"] = cores
    rows = memory_rows(block.X, first_row=block.offset, **options)
    return rows if block.weights is None else rows.like(rows.X, block.weights)


def _from_parquet(
    source: Any, sample_weight: MatrixLike, options: dict[str, Any], *, repeated: bool
) -> tuple[Rows, MatrixLike]:
    from kohort._rows.parquet import ParquetTable

    table = ParquetTable(source)
    dtype, (n, d) = table.number_type(), (table.length, table.header.width)
    if n * d * dtype.itemsize <= disk.SMALL_BYTES:
        X = np.concatenate([np.empty((0, d), dtype), *table.numbers(block_rows(d, dtype))])
        return memory_rows(X, sample_weight, **options), table.header
    check = functools.partial(_checked, **options)
    rows = DiskRows(table.numbers, (n, d), dtype, checked_weights(sample_weight, n), check)
    if repeated:
        rows.decode_once()
    return rows, table.header


def _weights_chunk(weights: MatrixLike) -> Floats:
    """One chunk may be all zero, so it is checked with a 1 at its end."""
    checked = checked_weights(np.append(weights, 1), len(weights) + 1)
    assert checked is not None
    return checked[:-1]


def _dask_weights(weights: MatrixLike, lengths: tuple[int, ...]) -> Any:
    import dask.array as da

    if hasattr(weights, "to_dask_array"):
        weights = weights.astype(float).to_dask_array()
    if not isinstance(weights, da.Array):
        return da.from_array(checked_weights(weights, sum(lengths)), chunks=(lengths,))
    weights = weights.copy().compute_chunk_sizes() if np.isnan(weights.size) else weights
    if weights.shape != (sum(lengths),):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {sum(lengths)} rows.")
    weights = weights.rechunk((lengths,)).map_blocks(_weights_chunk, meta=np.empty(0))
    checked_weights(weights.sum().compute(), 1)
    return weights


def _from_dask(
    X: Any, sample_weight: MatrixLike, options: dict[str, Any]
) -> tuple[Rows, MatrixLike]:
    from kohort._rows.dask import DaskRows

    if X.ndim != 2 or not X.shape[1] > 0:
        raise ValueError("Expected a 2D array with a known number of columns. Reshape your data.")
    header = np.empty((0, X.shape[1]))
    if hasattr(X, "to_dask_array"):
        header = X._meta
        for name, kind in X.dtypes.items():
            if kind.kind not in "fiub":
                raise ValueError(f"Column {name!r} of X holds {kind}, not numbers. Leave it out.")
        is_plain = all(isinstance(kind, np.dtype) for kind in X.dtypes)
        X = (
            X if is_plain and header.to_numpy().dtype != object else X.astype(float)
        ).to_dask_array()
    rows = DaskRows(X.rechunk({1: -1}), None, functools.partial(_checked, **options))
    if sample_weight is not None:
        len(rows)  # a frame's partitions have no known lengths until now
        rows.weights = _dask_weights(sample_weight, rows.X.chunks[0])
    return rows, header


def large_rows(
    X: MatrixLike, sample_weight: MatrixLike, *, repeated: bool, **options: Any
) -> tuple[Rows, MatrixLike]:
    """The rows, and something in memory with the same columns. `options` go to `memory_rows`."""
    if isinstance(X, np.memmap):
        read, check = functools.partial(read_mapped, X), functools.partial(_checked, **options)
        n, d = X.shape
        return DiskRows(read, (n, d), X.dtype, checked_weights(sample_weight, n), check), X[:0]
    if hasattr(X, "__dask_graph__"):
        return _from_dask(X, sample_weight, options)
    return _from_parquet(X, sample_weight, options, repeated=repeated)
