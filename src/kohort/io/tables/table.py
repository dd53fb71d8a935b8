"""A table's cells, with what is needed to write them back as they were."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from kohort._types import MatrixLike
from kohort.preparation.frames import literal_name


@dataclass(frozen=True)
class Reading:
    """The user's word on what is otherwise detected."""

    delimiter: str | None = None
    encoding: str | None = None
    header: int | None = None
    """The row of the column names, from 1; 0 if there is none."""
    sheet: str | None = None


@dataclass
class Table:
    """The rows of a file. Cells of text files stay text."""

    cells: pl.DataFrame
    """The data rows, under names that are trimmed and distinct."""
    header: dict[str, str] = field(default_factory=dict)
    """The file's own spelling of those names."""
    above: pl.DataFrame = field(default_factory=pl.DataFrame)
    """A row of units: written back, but not data."""
    below: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Totals and footnotes, likewise."""
    delimiter: str = ","
    needs_bom: bool = False
    """Whether the file came from a program that takes unmarked text for a Windows code page."""
    notes: list[str] = field(default_factory=list)

    def extended(self, columns: Mapping[str, MatrixLike]) -> pl.DataFrame:
        """Every row, with new columns at the end. A name that is taken gets a number."""
        names = distinct_names([*self.cells.columns, *columns])[self.cells.width :]
        rows = self.cells.hstack(list(map(pl.Series, names, columns.values())))
        parts = [part for part in (self.above, rows, self.below) if part.width]
        return pl.concat(parts, how="diagonal")


def distinct_names(header: Iterable[str]) -> list[str]:
    """Names with tidy spacing, none empty, and none equal to another in any letter case."""
    names: dict[str, str] = {}
    for position, cell in enumerate(header, 1):
        name = stem = literal_name(" ".join(cell.split())) or f"unnamed_{position}"
        copy = 1
        while name.casefold() in names:
            name = f"{stem}_{(copy := copy + 1)}"
        names[name.casefold()] = name
    return list(names.values())
