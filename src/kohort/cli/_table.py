"""What every command on a table does: read it, prepare it, say so, and write the results.

This module imports the library, so a command imports it inside its body.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from kohort._types import Floats, Integers, MatrixLike
from kohort.cli._options import PreparationOptions, ReadingOptions
from kohort.cli._session import Session, refuse_overwriting
from kohort.io.tables import (
    STANDARD_OUTPUT,
    Reading,
    Table,
    check_writable,
    read_table,
    write_table,
)
from kohort.preparation import Preparation
from kohort.preparation.frames import find_columns, listed

if TYPE_CHECKING:
    from kohort.report import Section


def source_name(source: str) -> str:
    """What messages and reports call a table."""
    return "standard input" if source == "-" else source


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Put the table's name before any complaint about its contents."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{source_name(source)}: {error}") from error


def reading_of(options: ReadingOptions) -> Reading:
    """The reader's settings, from what was typed."""
    delimiter = {"tab": "\t", "\\t": "\t"}.get(options.delimiter or "", options.delimiter)
    if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"--delimiter takes one plain character, or tab; got {delimiter!r}.")
    return Reading(delimiter, options.encoding, options.header, options.sheet)


def claim_output(run: Session, output: Path | None) -> None:
    """Check where the rows will be written, and keep standard output for them if it is there."""
    if output == STANDARD_OUTPUT:
        if run.as_json:
            raise ValueError("-o - and --json both write to standard output. Choose one.")
        run.prints_result = False
    if output:
        check_writable(output)


def read(run: Session, source: str, options: ReadingOptions, output: Path | None = None) -> Table:
    """Read a table and say so. `output` is where its rows will be written, to be checked now."""
    reading = reading_of(options)
    claim_output(run, output)
    with run.working("Reading"), naming(source):
        table = read_table(source, reading)
    if output:
        check_writable(output, table)
    run.note(f"Read {len(table.cells):,} rows and {table.cells.width:,} columns.")
    for note in table.notes:
        run.note(note)
    return table


def write(run: Session, table: Table, columns: Mapping[str, MatrixLike], path: Path | None) -> None:
    """Write the table's rows with new columns, if a file was asked for."""
    if path:
        with run.working("Writing"):
            names = write_table(table, columns, path)
        tell_written(run, path, names)


def tell_written(run: Session, path: Path, names: Sequence[str]) -> None:
    """Say where the rows went, and with which new columns."""
    run.note(f"Wrote {'the rows' if path == STANDARD_OUTPUT else path}, adding {listed(names)}.")


def _names(text: str | None, present: Sequence[str]) -> list[str] | None:
    """Names from ``a,b``. A name may itself contain commas."""
    if text is None:
        return None
    parts, names = text.split(","), []
    while parts:
        lengths = range(min(len(parts), 5), 1, -1)
        length = next((n for n in lengths if ",".join(parts[:n]).strip() in present), 1)
        names.append(",".join(parts[:length]).strip())
        del parts[:length]
    return find_columns(filter(None, names), present)


def preparation_for(
    options: PreparationOptions, present: Sequence[str], reserve: Sequence[str] = ()
) -> Preparation:
    """An unfitted preparation, for a table with the columns `present`."""
    log = {"auto": "auto", "none": []}.get(options.log)
    return Preparation(
        _names(options.columns, present),
        include=_names(options.include, present),
        exclude=[*(_names(options.exclude, present) or ()), *find_columns(reserve, present)],
        numeric=_names(options.numeric, present),
        categorical=_names(options.categorical, present),
        log=_names(options.log, present) if log is None else log,
        fill=options.fill,
        scale=options.scale,
        decimal=options.decimal,
    )


def tell_decisions(run: Session, preparation: Preparation) -> None:
    """Print each column's use, and put it in the JSON result."""
    used, unused = preparation.decisions("distance"), preparation.decisions("none")
    scaled = {"standard": ", standardised", "robust": ", scaled robustly"}.get(
        preparation.scale, ""
    )
    lines = {
        f"Comparing rows by{scaled and ' these columns'}{scaled}": [c.name for c in used],
        "Describing the groups only": [c.name for c in preparation.decisions("description")],
        "Left out": [f"{c.name} ({c.reason})" for c in unused],
    }
    for title, names in lines.items():
        if names:
            run.note(f"{title}: {listed(names)}.")
    changed = [column for column in used if column.steps()]
    for column in changed[:20]:
        run.note(f"  {column.name}: {column.steps()}.")
    if len(changed) > 20:
        run.note(f"  And {len(changed) - 20:,} more columns; --json and --report list them all.")
    run.result["columns"] = preparation.columns_
    run.result["preparation"] = [
        {"column": c.name, "kind": c.kind, "use": c.use, "gaps": c.gaps, "steps": c.steps()}
        for c in preparation.decisions()
    ]


@dataclass(frozen=True)
class Excerpt:
    """Where a sample's rows lie in their table, and the size of each group in the whole of it."""

    positions: Integers
    sizes: Integers


@dataclass(frozen=True)
class Prepared:
    """A table that is ready for an estimator."""

    run: Session
    source: str
    table: Table
    preparation: Preparation
    values: pl.DataFrame
    """The columns that are used or describe the groups, clean and in their own units."""
    X: Floats
    excerpt: Excerpt | None = None
    """Set if these rows are only a sample."""

    def column(self, name: str) -> pl.Series:
        """A column of the file as trimmed text, with nulls for gaps."""
        from kohort.preparation.cells import words

        with naming(self.source):
            return words(self.table.cells[find_columns([name], self.table.cells.columns)[0]])

    def row_names(self) -> list[str]:
        """The cells of a column that tells all rows apart, words before numbers; else 1, 2, 3."""
        candidates = [c for c in self.preparation.decisions() if c.kind in ("identifier", "text")]
        named = [self.column(c.name) for c in candidates if self._is_flat(c.name)]
        for names in sorted(named, key=lambda names: not names.str.contains(r"\p{L}").any()):
            if names.n_unique() == names.count() == len(names):
                return names.to_list()
        return [str(row) for row in range(1, len(self.X) + 1)]

    def _is_flat(self, name: str) -> bool:
        dtype = self.table.cells.schema[name]
        return dtype == pl.String or dtype.is_numeric()

    def write(self, path: Path | None, columns: Mapping[str, MatrixLike]) -> None:
        """Write the rows with new columns, if a file was asked for."""
        write(self.run, self.table, columns, path)

    def save(
        self, path: Path | None, estimator: Any, labels: Integers | None = None, **extras: Any
    ) -> None:
        """Save the preparation and a fitted estimator for ``kohort predict``, if asked to.

        With `labels`, a new row counts as far if it lies outside every group; without, if it lies
        outside the data as a whole. `extras` become attributes of the pipeline.
        """
        if path:
            from sklearn.pipeline import make_pipeline

            from kohort.explanation.novelty import measure_reach
            from kohort.io.models import save

            pipeline = make_pipeline(self.preparation, estimator)
            vars(pipeline).update(extras, reach_=measure_reach(self.X, labels))
            save(pipeline, path)
            self.run.note(f"Saved the model to {path}.")

    def report(self, path: Path, title: str, lead: str, sections: Sequence["Section"]) -> None:
        """Write a page with these sections, the run's warnings and the preparation's log."""
        from kohort.report import preparation_section, write_page

        log = preparation_section(self.preparation, self.table.notes)
        title = f"{title} {Path(source_name(self.source)).name}"
        with self.run.working("Drawing the report"):
            write_page(path, title, lead, [*sections, log], self.run.warnings)
        self.run.note(f"Wrote the report to {path}.")


def prepare(
    run: Session,
    source: str,
    options: PreparationOptions,
    output: Path | None = None,
    *other_outputs: Path | None,
    reserve: Sequence[str] = (),
) -> Prepared:
    """Check the outputs, read and prepare the table, and say what was done.

    `output` is where the rows will be written. Columns in `reserve`, such as a classifier's
    target, stay out of the preparation. The JSON result gets `rows`, `columns` and `preparation`.
    """
    refuse_overwriting([source], output, *other_outputs)
    table = read(run, source, options, output)
    with run.working("Preparing"), naming(source):
        preparation = preparation_for(options, table.cells.columns, reserve)
        values = preparation.fit_read(table.cells)
        X = preparation.matrix(values)
    run.result["rows"] = len(X)
    tell_decisions(run, preparation)
    if all(values[name].has_nulls() for name in preparation.columns_):
        nulls = pl.selectors.by_name(preparation.columns_).is_null()
        if len(empty := values.select(pl.all_horizontal(nulls)).to_series().arg_true() + 1):
            rows = listed(empty.cast(pl.String).to_list(), 10)
            run.note(f"  Nothing but gaps in these columns, so the result is a guess: row {rows}.")
    return Prepared(run, source, table, preparation, values, X)
