"""From what users pass to checked `Rows`."""

import math
import os
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from kohort._cpu.extent import greatest_magnitude
from kohort._metrics import Metric
from kohort._rows import disk
from kohort._rows.base import Rows
from kohort._rows.memory import MemoryRows
from kohort._types import Array, Floats, Matrix, MatrixLike
from kohort.estimators._device import checked_card, on_host
from kohort.estimators._parameters import checked_threads

SQUARABLE = 1e-140, 1e140
_ALWAYS_SCANNED = 1 << 16
_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


def _refuse_rounded_integers(X: Array, name: str) -> None:
    low, high = X.min(axis=0), X.max(axis=0)
    for column, (least, greatest) in enumerate(zip(low.tolist(), high.tolist(), strict=True)):
        magnitude = max(-least, greatest)
        if magnitude > 2**53 and 0 < greatest - least < 1e6 * math.ulp(magnitude):
            raise ValueError(
                f"Column {column} of {name} holds integers near {magnitude:.3g} whose differences "
                "are beyond the precision of float64. Subtract an offset first."
            )


def _as_floats(X: MatrixLike, name: str, *, accept_sparse: bool) -> tuple[Matrix, np.dtype[Any]]:
    """C-ordered or CSR floats, copied only if need be, and the type for results."""
    X = on_host(X)
    if np.ma.is_masked(X):
        raise ValueError(f"{name} has masked values. Fill them or drop their rows first.")
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _FLOATS):
        X = check_array(X, accept_sparse and "csr", ensure_all_finite=False, input_name=name)
    if X.dtype.kind not in "fiubO":
        raise ValueError(f"{name} must hold real numbers; got {X.dtype}.")
    is_single = X.dtype.kind == "f" and X.dtype.itemsize == 4
    result = _FLOATS[0] if is_single else _FLOATS[1]
    storage = _FLOATS[0] if is_single or X.dtype.itemsize <= 2 else _FLOATS[1]
    if not isinstance(X, np.ndarray):
        X = sparse.csr_array(X, dtype=storage, copy=not X.has_canonical_format)
        X.sum_duplicates()
        return X, result
    if X.dtype.kind in "iu" and X.dtype.itemsize == 8 and max(-int(X.min()), X.max()) > 2**53:
        _refuse_rounded_integers(X, name)
    return np.require(X, storage, ["C", "A", "E"]), result


def _checked_magnitude(X: Matrix, name: str, threads: int, first_row: int) -> float:
    values = X if isinstance(X, np.ndarray) else np.ascontiguousarray(X.data)
    magnitude = greatest_magnitude(values, threads)
    if not math.isfinite(magnitude):
        at = int(np.argmax(np.isnan(values) if math.isnan(magnitude) else np.isinf(values)))
        row = at // X.shape[1] if isinstance(X, np.ndarray) else (X.indptr <= at).sum() - 1
        row += first_row
        what = "NaN" if math.isnan(magnitude) else "infinity"
        raise ValueError(f"{name} contains {what}, first in row {row}. Fill it or drop the row.")
    if magnitude > SQUARABLE[1] or 0 < magnitude < SQUARABLE[0]:
        raise ValueError(
            f"The values of {name} reach {magnitude:.3g}, so their squares are out of the range of "
            f"float64. Rescale them to between {SQUARABLE[0]} and {SQUARABLE[1]}."
        )
    return magnitude


def _refuse_zero_rows(X: Matrix, name: str, first_row: int) -> None:
    filled = X.any(axis=1) if isinstance(X, np.ndarray) else (X != 0).sum(axis=1) > 0
    if not filled.all():
        raise ValueError(
            f"Row {first_row + filled.argmin()} of {name} is a zero vector, which has no cosine "
            "distance. Drop it or choose another metric."
        )


def checked_weights(sample_weight: MatrixLike, n_rows: int) -> Floats | None:
    """One finite, non-negative float64 weight a row, not all zero."""
    if sample_weight is None:
        return None
    weights = np.asarray(on_host(sample_weight))
    if weights.dtype.kind not in "fiubO" or np.ma.is_masked(sample_weight):
        raise ValueError("sample_weight must hold real numbers, none of them masked.")
    weights = np.full(n_rows, weights, float) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    weights = np.require(weights, np.float64, ["C", "A", "W"])
    if not (weights.min() >= 0 and math.isfinite(weights.sum())):
        raise ValueError("sample_weight must be finite and not negative; NaN is not a weight.")
    if not weights.any():
        raise ValueError(
            "sample_weight is zero for every row: at least one weight must be above 0."
        )
    return weights


def memory_rows(
    X: MatrixLike,
    sample_weight: MatrixLike = None,
    *,
    n_jobs: int | None = None,
    metric: Metric = "euclidean",
    accept_sparse: bool = False,
    name: str = "X",
    first_row: int = 0,
    card: str | None = None,
    scan: bool = True,
) -> MemoryRows:
    """Check an array, data frame or sparse matrix, and its weights. `card` names a GPU.

    Without `scan`, a large array goes unread: it suits only `nearest`, which labels bad rows -1.
    """
    if card is not None:
        from kohort.estimators._card import card_rows

        return card_rows(X, sample_weight, card, n_jobs=n_jobs, metric=metric, first_row=first_row)
    threads = checked_threads(n_jobs)
    X, dtype = _as_floats(X, name, accept_sparse=accept_sparse)
    is_read = scan or not isinstance(X, np.ndarray) or X.size < _ALWAYS_SCANNED
    magnitude = _checked_magnitude(X, name, threads, first_row) if is_read else math.inf
    if metric == "cosine":
        _refuse_zero_rows(X, name, first_row)
    return MemoryRows(X, checked_weights(sample_weight, X.shape[0]), dtype, magnitude, threads)


def checked_centres(points: MatrixLike, k: int, d: int, metric: Metric = "euclidean") -> Floats:
    """A float64 copy of the starting centres given as ``init``."""
    rows = memory_rows(points, metric=metric, accept_sparse=True, name="init")
    if rows.shape != (k, d):
        what = (
            f"number of clusters {k}" if len(rows) != k else f"number of features of the data {d}"
        )
        raise ValueError(
            f"The shape of the initial centers {rows.shape} does not match the {what}. "
            f"init must have shape {(k, d)}."
        )
    return rows.take(np.arange(k))


def match_columns(estimator: BaseEstimator, X: MatrixLike, d: int, *, reset: bool) -> None:
    """Record the number and names of the columns, or check them against the recorded ones."""
    if type(X) is np.ndarray and not hasattr(estimator, "feature_names_in_"):
        if reset:  # scikit-learn's own check takes longer than a small prediction
            estimator.n_features_in_ = d
        if estimator.n_features_in_ == d:
            return
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def tell_if_not_in_memory(rows: Rows, consequence: str) -> None:
    """Call this from ``fit``, to say how a method makes do with rows on disk or on a cluster."""
    if not isinstance(rows, MemoryRows):
        warnings.warn(f"The {len(rows):,} rows are not in memory, so {consequence}.", stacklevel=4)


def _is_elsewhere(X: MatrixLike) -> bool:
    """Whether `X` is a large memory map, a Dask collection, or names files."""
    if isinstance(X, np.ndarray):
        return isinstance(X, np.memmap) and X.ndim == 2 and X.nbytes > disk.SMALL_BYTES
    first = X[0] if isinstance(X, list | tuple) and X else X
    return isinstance(first, str | os.PathLike) or type(X).__module__.startswith("dask")


def rows_for(
    estimator: BaseEstimator,
    X: MatrixLike,
    sample_weight: MatrixLike = None,
    *,
    reset: bool,
    metric: Metric = "euclidean",
    accept_sparse: bool = False,
    scan: bool = True,
) -> Rows:
    """The rows for one of an estimator's methods. `reset` is true in ``fit``."""
    options = {"n_jobs": estimator.n_jobs, "metric": metric, "accept_sparse": accept_sparse}
    options["card"] = checked_card(getattr(estimator, "device", "cpu"), X, metric)
    if _is_elsewhere(X):
        from kohort.estimators._large import large_rows

        large, header = large_rows(X, sample_weight, repeated=reset, **options)
        match_columns(estimator, header, header.shape[1], reset=reset)
        return large
    rows = memory_rows(X, sample_weight, scan=scan, **options)
    match_columns(estimator, X, rows.shape[1], reset=reset)
    return rows.streamed_if_large()
