"""``kohort predict`` in one pass over batches of rows, here or on a cluster."""

import functools
import itertools
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kohort._types import Array
from kohort.cli._batches import Sample, Streamed, with_warnings
from kohort.cli._saved import SavedModel
from kohort.cli._session import Session
from kohort.cli._table import naming
from kohort.io.tables import Table

_MOST_FAR_ROWS = 100_000
Answer = tuple[pl.DataFrame, dict[str, Array], list[str]]


def _answer(saved: SavedModel, source: str, batch: tuple[int, pl.DataFrame]) -> Answer:
    with naming(source):
        values, messages = with_warnings(saved.read, batch[1], batch[0] + 1)
        return values, saved.new_columns(values), messages


def _answers(
    saved: SavedModel, source: str, batches: Iterable[tuple[int, pl.DataFrame]], client: Any
) -> Iterator[Answer]:
    """Each batch's clean values, new columns and warnings. `client` may be None."""
    answer, batches = functools.partial(_answer, saved, source), iter(batches)
    if client is None:
        return map(answer, batches)
    from kohort._rows.clusters import in_order

    first = next(batches)
    with naming(source):
        saved.match(first[1].columns)
    return in_order(client, answer, itertools.chain([first], batches))


def predict_whole(
    saved: SavedModel, run: Session, source: str, cells: pl.DataFrame, client: Any
) -> tuple[pl.DataFrame, dict[str, Array]]:
    """The clean values and new columns of a table that is held."""
    values, columns, messages = next(_answers(saved, source, [(0, cells)], client))
    for message in messages:
        run.warn(message)
    return values, columns


def predict_in_batches(
    saved: SavedModel, source: Streamed, output: Path | None, client: Any
) -> None:
    """Label, count and write the rows. A sample tells whether the columns have shifted."""
    sample, counts, gaps, notes = Sample(), Counter[Any](), Counter[str](), dict[str, None]()
    waiting, far, n_far, name, width = deque[Table](), list[int](), 0, "", 0

    def cells() -> Iterator[tuple[int, pl.DataFrame]]:
        for before, table in source:
            waiting.append(table)
            yield before, table.cells

    def labelled() -> Iterator[tuple[Table, dict[str, Array]]]:
        nonlocal n_far, name, width
        for values, columns, messages in _answers(saved, source.source, cells(), client):
            table, name = waiting.popleft(), next(iter(columns))
            source.warn(messages)
            notes.update(dict.fromkeys(table.notes))
            gaps.update(values.null_count().row(0, named=True))
            counts.update(saved.counts(columns))
            found = sample.seen + 1 + np.flatnonzero(columns.get("far", ()))
            far.extend(found[: _MOST_FAR_ROWS - len(far)].tolist())
            n_far, width = n_far + len(found), table.cells.width
            sample.add(values)
            yield table, columns

    if output:
        source.write(output, labelled())
    else:
        with source.run.working("Predicting"):
            deque(labelled(), maxlen=0)
    source.tell_read(sample.seen, width, notes)
    saved.tell_differences(source.run, sample.trim(), gaps)
    saved.tell_counts(source.run, name, sample.seen, dict(sorted(counts.items())), far, n_far)
