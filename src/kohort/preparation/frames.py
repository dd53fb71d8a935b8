"""Any table as a Polars frame, and its columns by name."""

import difflib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import polars as pl
from sklearn.utils.validation import check_array

from kohort._types import MatrixLike

Result = TypeVar("Result")

_ROWS_FOR_THREADS = 50_000


def literal_name(name: str) -> str:
    """A name that Polars will not take for a pattern."""
    return f"{name}_" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def as_frame(table: MatrixLike, names: Sequence[str] = ()) -> pl.DataFrame:
    """A data frame of any library, or an array, whose columns get `names` or x0, x1 and so on."""
    if isinstance(table, pl.DataFrame):
        return pl.DataFrame(cells.alias(literal_name(cells.name)) for cells in table)
    if hasattr(table, "columns"):
        import narwhals

        frame = narwhals.from_native(table, eager_only=True)
        return pl.DataFrame([_series(str(name), frame.get_column(name)) for name in frame.columns])
    array = check_array(table, dtype=np.float64, ensure_all_finite=False)
    if names and len(names) != array.shape[1]:
        raise ValueError(
            f"X has {array.shape[1]} features, but Preparation is expecting {len(names)} "
            "features as input."
        )
    return pl.from_numpy(
        array, list(names) or [f"x{i}" for i in range(array.shape[1])], orient="row"
    )


def _series(name: str, column: MatrixLike) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return pl.Series(literal_name(name), column.to_numpy())
    cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
    text = [None if is_gap else str(cell) for cell, is_gap in cells]
    return pl.Series(literal_name(name), text, pl.String)


def readable(table: pl.DataFrame) -> pl.DataFrame:
    """The columns that hold numbers or words, with words of every type as text."""
    as_text = (pl.Boolean, pl.Categorical, pl.Enum, pl.Null)
    return pl.DataFrame(
        cells.cast(pl.String) if cells.dtype in as_text else cells
        for cells in table
        if cells.dtype in (pl.String, *as_text) or cells.dtype.is_numeric()
    )


def _key(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").split())


def find_columns(wanted: Iterable[str], present: Sequence[str]) -> list[str]:
    """The table's own spelling of each name: case, spaces and underscores may differ."""
    exact, loose = set(present), dict[str, list[str]]()
    for name in present:
        loose.setdefault(_key(name), []).append(name)
    found, missing = list[str](), list[str]()
    for name in wanted:
        matches = [name] if name in exact else loose.get(_key(name), [])
        if len(matches) == 1:
            found.append(matches[0])
        else:
            near = difflib.get_close_matches(name, present, 1, 0.75) if len(missing) < 10 else []
            missing.append(f"{name!r} (is it {near[0]!r}?)" if near else repr(name))
    if missing:
        raise ValueError(f"There is no column {listed(missing)}. The table has {listed(present)}.")
    return found


def listed(items: Sequence[str], most: int = 20) -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def side_by_side(work: Callable[..., Result], *items: Iterable[Any], rows: int) -> list[Result]:
    """Map over the columns or batches of a table, on threads if it has enough rows."""
    if rows < _ROWS_FOR_THREADS:
        return list(map(work, *items))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, *items))
