"""What commands share when they go through a table in batches."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from kohort._types import Integers, MatrixLike
from kohort.cli._options import ReadingOptions
from kohort.cli._session import Session
from kohort.cli._table import claim_output, naming, reading_of, tell_written
from kohort.io.tables import Table
from kohort.io.tables.batches import read_batches, write_batches

Result = TypeVar("Result")

SAMPLE_ROWS = 200_000
_SAMPLE_BYTES = 1 << 25


class Sample:
    """An even sample of batches of rows, in their order, and always with those in `including`."""

    def __init__(self, including: Integers | None = None) -> None:
        self.including, self.rng = including, np.random.default_rng(0)
        self.rows, self.seen = pl.DataFrame(), 0
        self.positions, self.keys, self.bar = np.empty(0, np.int64), np.empty(0), 1.0

    def add(self, rows: pl.DataFrame) -> None:
        """Each row draws a key, and the lowest keys so far stay."""
        if not self.seen:
            row_bytes = max(rows.estimated_size() / len(rows), 4 * rows.width)
            self.size = min(SAMPLE_ROWS, max(int(_SAMPLE_BYTES / row_bytes), 1000))
        positions, keys = self.seen + np.arange(len(rows)), self.rng.random(len(rows))
        if self.including is not None:
            keys[np.isin(positions, self.including)] = -1
        kept = np.flatnonzero(keys <= self.bar)
        self.rows, self.seen = self.rows.vstack(rows[kept]), self.seen + len(rows)
        self.positions, self.keys = (
            np.r_[self.positions, positions[kept]],
            np.r_[self.keys, keys[kept]],
        )
        if len(self.keys) > 1.25 * self.size:
            self.trim()

    def trim(self) -> pl.DataFrame:
        """The sample so far."""
        if len(drawn := self.keys[self.keys >= 0]) > self.size:
            self.bar = float(np.partition(drawn, self.size - 1)[self.size - 1])
        kept = np.flatnonzero(self.keys <= self.bar)
        self.rows, self.positions, self.keys = (
            self.rows[kept],
            self.positions[kept],
            self.keys[kept],
        )
        return self.rows


def with_warnings(function: Callable[..., Result], *args: object) -> tuple[Result, list[str]]:
    """A function's result, and what it warned of."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        return function(*args), [str(warning.message) for warning in caught]


class Streamed:
    """A table that is read anew for each use. `output` is checked now."""

    def __init__(
        self, run: Session, source: str, options: ReadingOptions, output: Path | None
    ) -> None:
        self.run, self.source, self.reading = run, source, reading_of(options)
        self.topics: set[str] = set()
        claim_output(run, output)
        if output and output.suffix.lower() == ".xlsx":
            raise ValueError(f"Cannot write {output} in batches. Write .csv, or raise --memory.")
        run.note("The table is too large to hold, so it is read in batches.")

    def __iter__(self) -> Iterator[tuple[int, Table]]:
        with naming(self.source):
            yield from read_batches(self.source, self.reading)

    def warn(self, messages: Iterable[str]) -> None:
        """Pass on a batch's warnings, unless an earlier batch gave the like for that column."""
        for message in messages:
            if (
                topic := message.partition(" in row ")[0].rpartition(" '")[0] or message
            ) not in self.topics:
                self.topics.add(topic)
                self.run.warn(f"{message} Later batches may hold more.")

    def tell_read(self, n_rows: int, width: int, notes: Iterable[str]) -> None:
        """Say what the first reading found."""
        self.run.note(f"Read {n_rows:,} rows and {width:,} columns.")
        for note in notes:
            self.run.note(note)

    def write(self, path: Path, batches: Iterable[tuple[Table, Mapping[str, MatrixLike]]]) -> None:
        """Write each batch's rows with its new columns."""
        with self.run.working("Writing"):
            tell_written(self.run, path, write_batches(batches, path))
