"""Naming the cells that are not taken at face value. `first` is the number of the first row."""

import warnings

import polars as pl

from kohort.preparation.cells import Numbers
from kohort.preparation.columns import Column
from kohort.preparation.kinds import MOST_CODES


def _places(cells: pl.Series, rows: pl.Series, first: int) -> str:
    named = ", ".join(f"{str(cells[row])[:40]!r} in row {row + first}" for row in rows[:3])
    return named + f" and {len(rows) - 3:,} more" * (len(rows) > 3)


def report_misfits(column: Column, cells: pl.Series, read: Numbers, first: int) -> None:
    """Warn of strays and gap codes in a numeric column, and refuse to guess at its commas."""
    name = f"Column {column.name!r}"
    if read.doubt is not None:
        doubt = f"{name} holds {read.doubt}, and nothing in the table tells what its comma marks."
        if read.values.abs().is_between(0, 1000, closed="none").any():
            raise ValueError(f"{doubt} Name the decimal mark: --decimal . or --decimal ,")
        # Every cell has the comma, so only the column's unit is in doubt.
        warnings.warn(f"{doubt} Took it for thousands; for decimals use --decimal ,", stacklevel=2)
    if len(read.strays):
        places, gaps = (
            _places(cells, read.strays, first),
            "gaps" if len(read.strays) > 1 else "a gap",
        )
        warnings.warn(f"{name} holds numbers, but also {places}: taken as {gaps}.", stacklevel=2)
    if column.gap_code is not None and len(rows := (read.values == column.gap_code).arg_true()):
        warnings.warn(
            f"{name} holds {_places(cells, rows, first)}, far from its other values: taken as a "
            "code for gaps. Name the column as numeric to keep such values.",
            stacklevel=2,
        )


def report_lost_numbers(column: Column, cells: pl.Series, read: Numbers) -> None:
    """Warn if words keep a column of measurements out of the distance."""
    if len(read.strays) and read.values.n_unique() > MOST_CODES + 1:
        has_few_words = cells.gather(read.strays).n_unique() <= MOST_CODES
        if has_few_words and read.values.count() <= len(read.strays):
            warnings.warn(
                f"Column {column.name!r} is not compared, as it holds more words than numbers: "
                f"{_places(cells, read.strays, 1)}. Name it as numeric to take those as gaps.",
                stacklevel=2,
            )


def require_numbers(column: Column, cells: pl.Series, read: Numbers, first: int) -> None:
    """Refuse a column of words where the fitted table had numbers."""
    if column.is_numeric and len(read.strays) > 2 and not read.values.count():
        places = _places(cells, read.strays, first)
        raise ValueError(f"Column {column.name!r} should hold numbers, but has none: {places}.")
