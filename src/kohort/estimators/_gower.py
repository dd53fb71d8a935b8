"""From a table of numbers and categories, with gaps, to the codes that `Gower` measures."""

from collections.abc import Iterator
from datetime import date
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
from sklearn.utils.validation import check_array

from kohort._cpu.gower import GAP
from kohort._types import Array, Floats, MatrixLike
from kohort.estimators._input import memory_rows

Scale: TypeAlias = tuple[float, float] | list[str]
"""A column of numbers has its least value and range; one of categories, their names."""
Column: TypeAlias = Array
"""float64 with NaN in its gaps, or objects: text, with None in its gaps."""


def _with_gaps(values: MatrixLike, gaps: Array) -> Array:
    return np.where(gaps, np.array(None), np.asarray(values, object))


def _numbers(values: Array) -> Floats:
    if values.dtype.kind in "iu" and len(values):  # refuses those that float64 would make equal
        values = memory_rows(values[:, None], name="a table's integers").X[:, 0]
    return values.astype(np.float64)


def _plain_column(values: Array) -> Column:
    """Numbers if every value is one, or a date, and otherwise text."""
    if values.dtype.kind in "fiub":
        return _numbers(values)
    # NaN differs from itself, and pandas' NA neither does nor does not.
    present = [value if str(value == value) == "True" else None for value in values.tolist()]
    if any(isinstance(value, str | bytes) for value in present):
        return np.array([None if value is None else str(value) for value in present], object)
    if any(isinstance(value, date) for value in present):
        moments = np.array(present, "datetime64[us]")
        return np.where(np.isnat(moments), np.nan, moments.astype(np.int64))
    return np.array(present, np.float64)


def _series_column(series: Any) -> Column:
    dtype = series.dtype
    if dtype == nw.Object:
        return _plain_column(_with_gaps(series.to_numpy(), series.is_null().to_numpy()))
    if dtype.is_nested():
        raise ValueError(f"Column {series.name!r} holds lists or records. Drop or unpack it.")
    gaps = series.is_null().to_numpy()
    present = series.drop_nulls()
    if dtype == nw.Enum:
        ranks = {name: rank for rank, name in enumerate(dtype.categories)}
        values = np.array([ranks[name] for name in present.to_list()], np.float64)
    elif dtype in (nw.Date, nw.Datetime):
        values = present.dt.timestamp("us").to_numpy().astype(np.float64)
    elif dtype == nw.Duration:
        values = present.dt.total_microseconds().to_numpy().astype(np.float64)
    elif dtype.is_numeric() or dtype == nw.Boolean:
        values = _numbers(present.to_numpy())
    else:
        values = np.array(list(map(str, present.to_list())), object)
    column = np.full(len(series), None if values.dtype == object else np.nan, values.dtype)
    column[~gaps] = values
    return column


def _cells(X: MatrixLike) -> Array:
    if np.ma.isMaskedArray(X):
        X = _with_gaps(X.data, np.ma.getmaskarray(X))
    kind = object if isinstance(X, list | tuple) else None
    return check_array(X, dtype=kind, ensure_all_finite=False, input_name="X")


def _columns(X: MatrixLike) -> Iterator[Column]:
    if (frame := nw.from_native(X, eager_only=True, pass_through=True)) is X:
        return map(_plain_column, _cells(X).T)
    return map(_series_column, frame.iter_columns())


def read_columns(X: MatrixLike) -> list[Column]:
    """The columns of a data frame, an array or a list of rows."""
    columns = list(_columns(X))
    if not (columns and len(columns[0])):
        raise ValueError("X needs at least one row and one column.")
    for index, column in enumerate(columns):
        if column.dtype != object and np.isinf(column).any():
            raise ValueError(f"Column {index} of X contains infinity. Replace it, or leave a gap.")
    return columns


def _present(column: Column) -> Array:
    return column != np.array(None) if column.dtype == object else ~np.isnan(column)


def scale_of(column: Column, weights: Floats | None) -> Scale:
    """What is needed to code a column. Rows of weight 0 do not widen its range."""
    if column.dtype == object:
        return sorted(set(column[_present(column)]))
    values = column[_present(column) & (True if weights is None else weights > 0)]
    return (float(values.min()), float(np.ptp(values))) if len(values) else (0.0, 0.0)


def encode(columns: list[Column], scales: list[Scale]) -> Floats:
    """The coded rows. An unknown category, or a number a range beyond the known, is 1 from all."""
    codes = np.full((len(columns[0]), len(columns)), GAP)
    for index, (column, scale) in enumerate(zip(columns, scales, strict=True)):
        present = _present(column)
        values = column[present]
        if len(values) and (column.dtype == object) != isinstance(scale, list):
            held = "categories" if isinstance(scale, list) else "numbers"
            raise ValueError(f"Column {index} of X must hold {held}, as it did in fit.")
        if isinstance(scale, list):
            known = {name: code for code, name in enumerate(scale)}
            codes[present, index] = [known.get(name, -1) for name in values]
        else:
            least, span = scale
            codes[present, index] = np.clip((values - least) / (span or np.inf), -1, 2)
    if (blank := (codes == GAP).all(axis=1)).any():
        raise ValueError(f"Row {blank.argmax()} of X has no values, so no distances. Drop it.")
    return codes


def original_rows(X: MatrixLike, columns: list[Column], indices: Array) -> Array:
    """Some rows as users wrote them: floats, or objects with text for what is not a number."""
    rows = np.column_stack([column[indices] for column in columns])
    if (frame := nw.from_native(X, eager_only=True, pass_through=True)) is not X:
        for index, series in enumerate(frame[indices.tolist()].iter_columns()):
            if series.dtype in (nw.Enum, nw.Object) or series.dtype.is_temporal():
                rows = rows.astype(object)
                values = _with_gaps(series.to_list(), series.is_null().to_numpy())
                rows[:, index] = [
                    v if isinstance(v, int | float | None) else str(v) for v in values
                ]
    return rows
