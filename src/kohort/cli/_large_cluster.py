"""``kohort cluster`` on a table too large to hold.

A sample decides each column's use, chooses k and explains the groups. All the rows are prepared
into a temporary file, and those are scaled, clustered, counted and written.
"""

import copy
import warnings
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kohort._rows.disk import block_rows, read_mapped, release
from kohort._rows.scratch import Scratch
from kohort._types import Floats, Integers
from kohort.cli._batches import Sample, Streamed, with_warnings
from kohort.cli._explain import label_columns
from kohort.cli._options import PreparationOptions
from kohort.cli._table import Excerpt, Prepared, naming, preparation_for, tell_decisions
from kohort.io.tables import Table
from kohort.preparation import Preparation

_LEAST_SHOWN = 30  # rows of each group, in the sample that explains them
_LABELS_AT_ONCE = 1 << 20


def _standardise(scratch: Scratch, preparation: Preparation, gaps: Floats) -> None:
    """Correct the sample's means and deviations to those of all the rows, outliers included."""
    plan, (n, d) = preparation.decisions(), (scratch.length, *scratch.row_shape)
    used = [column for column in plan if column.use == "distance"]
    size, sums, squares = block_rows(d, scratch.dtype), np.zeros(d), np.zeros(d)
    for X in scratch.blocks(size):
        sums, squares = sums + np.einsum("ij->j", X), squares + np.einsum("ij,ij->j", X, X)
    shifts, factors, at = np.zeros(d), np.ones(d), 0
    for column, missing in zip(used, gaps, strict=True):
        if column.is_numeric:
            filler = (column.unskewed(np.array(column.fill)) - column.center) / column.scale
            mean = (sums[at] - missing * filler) / (n - missing)
            variance = (squares[at] - missing * filler**2) / (n - missing) - mean**2
            if 0 < variance < np.inf:
                shifts[at], factors[at] = mean, variance**-0.5
                column.center += float(mean) * column.scale
                column.scale *= float(variance) ** 0.5
        at += len(column.features)
    preparation.plan_ = [asdict(column) for column in plan]
    for X in scratch.blocks(size):
        X -= shifts
        X *= factors


class LargeTable:
    """A prepared table on disk. `data` is its sample, and `X` maps all its rows."""

    def __init__(self, source: Streamed, options: PreparationOptions) -> None:
        self.source, run = source, source.run
        with run.working("Reading"):
            table, self.sample = self._sampled()
        source.tell_read(self.sample.seen, table.cells.width, table.notes)
        with run.working("Preparing"):
            preparation = self.preparation = self._decide(table.cells, options)
            self.gaps = np.zeros(len(preparation.columns_), np.int64)
            scratch = Scratch(self._prepared())
            if options.scale == "standard":
                _standardise(scratch, preparation, self.gaps)
            gaps = dict(zip(preparation.columns_, self.gaps.tolist(), strict=True))
            for column in preparation.plan_:
                column["gaps"] = gaps.get(column["name"], column["gaps"])
            self.X, self.data = scratch.mapped(), self._excerpt(table)
        if len(table.cells) < len(self.X):
            note = f"A sample of {len(table.cells):,} rows is used to prepare and to explain."
            table.notes.append(note)
            run.note(note)
        run.result["rows"] = len(self.X)
        tell_decisions(run, preparation)

    def _sampled(self, including: Integers | None = None) -> tuple[Table, Sample]:
        sample, notes = Sample(including), dict[str, None]()
        for _, table in self.source:
            sample.add(table.cells)
            notes |= dict.fromkeys(table.notes)
        return Table(sample.trim(), notes=list(notes)), sample

    def _decide(self, cells: pl.DataFrame, options: PreparationOptions) -> Preparation:
        """Complaints about single cells wait for the batches, which know their rows' numbers."""
        lenient = replace(options, fill="median") if options.fill == "none" else options
        with naming(self.source.source):
            preparation = preparation_for(lenient, cells.columns)
            for message in with_warnings(preparation.fit, cells)[1]:
                if "is not compared" in message:
                    self.source.run.warn(f"{message} Those are rows of the sample.")
        return preparation.set_params(fill=options.fill)

    def _prepared(self) -> Iterator[Floats]:
        for before, table in self.source:
            with naming(self.source.source):
                values, messages = with_warnings(self.preparation.read, table.cells, before + 1)
            self.source.warn(messages)
            self.gaps += values.null_count().row(0)
            yield self.preparation.matrix(values)

    def _excerpt(self, table: Table) -> Prepared:
        lenient = copy.copy(self.preparation).set_params(fill="median")
        with warnings.catch_warnings(action="ignore"):
            values = lenient.read(table.cells, described=True)
        X = self.preparation.matrix(values)
        return Prepared(self.source.run, self.source.source, table, self.preparation, values, X)

    def explained(self, fitted: Any, labels: Integers) -> tuple[Prepared, Integers]:
        """The sample and its labels, with enough rows of even the smallest group."""
        if len(labels) > len(self.data.X):
            vars(fitted).pop("labels_", None)  # they would make up nearly all of a saved model
        k = 1 + max(int(part.max()) for part in read_mapped(labels, _LABELS_AT_ONCE))
        sizes, shown = np.zeros(k, np.int64), self._labels_of_sample(labels)
        scarce = np.bincount(shown, minlength=len(sizes)) < _LEAST_SHOWN
        wanted = [np.empty(0, np.int64)]
        for number, part in enumerate(read_mapped(labels, _LABELS_AT_ONCE)):
            for label in np.flatnonzero(scarce & (sizes < _LEAST_SHOWN)):
                wanted.append(
                    number * _LABELS_AT_ONCE + np.flatnonzero(part == label)[:_LEAST_SHOWN]
                )
            sizes += np.bincount(part, minlength=len(sizes))
        if len(np.setdiff1d(including := np.concatenate(wanted), self.sample.positions)):
            table, self.sample = self._sampled(including)
            self.data = self._excerpt(replace(table, notes=self.data.table.notes))
        data = replace(self.data, excerpt=Excerpt(self.sample.positions, sizes))
        return data, self._labels_of_sample(labels)

    def _labels_of_sample(self, labels: Integers) -> Integers:
        parts = []
        for positions in np.array_split(self.sample.positions, 64):
            parts.append(np.asarray(labels[positions]))
            release(labels)
        return np.concatenate(parts)

    def write(self, path: Path | None, fitted: Any, labels: Integers) -> None:
        """Write every row with its label, if a file was asked for."""

        def labelled() -> Iterator[tuple[Table, dict[str, Any]]]:
            for before, table in self.source:
                span = slice(before, before + len(table.cells))
                yield table, label_columns(fitted, np.asarray(self.X[span]), np.array(labels[span]))
                release(self.X)
                release(labels)

        if path:
            self.source.write(path, labelled())
