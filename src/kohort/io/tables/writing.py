"""Writing a table's rows back, with new columns, in the format that the file's name asks for."""

import codecs
import csv
import gzip
import io
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl

from kohort._types import MatrixLike
from kohort.io.files import replacing
from kohort.io.tables.table import Table

STANDARD_OUTPUT = Path("-")
_TEXT_ENDINGS = (".csv", ".tsv", ".txt", "")
_SHEET_SHAPE = 1_048_575, 16_384
_LONGEST_CELL = 32_767
_PLAIN = re.compile(r"0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")


def _format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_writable(path: Path, table: Table | None = None) -> None:
    """Refuse, before any work, a format that is unknown or too small for the table."""
    binary = () if path.suffix.lower() == ".gz" else (".parquet", ".xlsx")
    if _format(path) not in (*_TEXT_ENDINGS, *binary):
        raise ValueError(f"Cannot write {path}: end it in .csv, .tsv, .csv.gz, .parquet or .xlsx.")
    if table is None or _format(path) != ".xlsx":
        return
    lengths = table.cells.select(pl.col(pl.String).str.len_chars().max().fill_null(0))
    if (
        len(table.cells) + len(table.above) + len(table.below) > _SHEET_SHAPE[0]
        or table.cells.width >= _SHEET_SHAPE[1] - 10
        or any(length.item() > _LONGEST_CELL for length in lengths)
    ):
        raise ValueError(f"Cannot write {path}: the table is too large for Excel. Write .csv.")


def _flat(rows: pl.DataFrame) -> pl.DataFrame:
    """Lists, records and bytes as text, for formats that have no such cells."""
    return pl.DataFrame(
        pl.Series(cells.name, [cell if cell is None else str(cell) for cell in cells.to_list()])
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration)
        else cells
        for cells in rows
    )


@contextmanager
def text_file(path: Path) -> Iterator[Any]:
    """Where the bytes of delimited text go: standard output, a draft, or a compressed draft."""
    if path == STANDARD_OUTPUT:
        yield sys.stdout.buffer
        return
    with replacing(path) as draft, draft.open("wb") as file:
        is_zipped = path.suffix.lower() == ".gz"
        with gzip.GzipFile("", "wb", 4, file, mtime=0) if is_zipped else file as stream:
            yield stream


def write_text(file: IO[bytes], rows: pl.DataFrame, header: list[str], delimiter: str) -> None:
    """Append delimited rows, below `header` unless that is empty."""
    if header:
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter, lineterminator="\n").writerow(header)
        file.write(line.getvalue().encode())
        file.flush()
    rows = _flat(rows)
    # Where cells have decimal commas, new numbers must too, or a spreadsheet misreads them.
    texts = rows.head(100).select(pl.col(pl.String).str.contains(r"^-?\d+,(\d\d?|\d{4,})$").any())
    commas = any(found.item() for found in texts)
    for batch in rows.iter_slices(200_000):  # Ctrl-C acts between batches
        batch.write_csv(file, include_header=False, separator=delimiter, decimal_comma=commas)


def _storable(cells: pl.Series) -> pl.Series:
    """As text, what a workbook cannot hold: integers beyond 15 digits, and time zones."""
    if cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() >= 1e15).any():
        return cells.cast(pl.String)
    if cells.dtype == pl.Datetime and cells.dtype.time_zone:  # type: ignore[attr-defined]
        return cells.cast(pl.String)
    return cells


def _workbook(rows: pl.DataFrame, header: list[str]) -> bytes:
    import xlsxwriter

    content, plain = io.BytesIO(), {"constant_memory": True, "nan_inf_to_errors": True}
    try:
        with xlsxwriter.Workbook(content, plain) as book:
            _fill_sheet(book, rows, header)
    except xlsxwriter.exceptions.FileCreateError as error:  # its temporary files
        raise error.args[0] from None
    return content.getvalue()


def _fill_sheet(book: Any, rows: pl.DataFrame, header: list[str]) -> None:
    sheet = book.add_worksheet()
    sheet.add_write_handler(str, lambda _, *cell: sheet.write_string(*cell))  # no formulas
    sheet.freeze_panes(1, 0)
    sheet.write_row(0, 0, header, book.add_format({"bold": True}))
    rows = pl.DataFrame(map(_storable, _flat(rows)))
    codes = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
    styles = {kind: book.add_format({"num_format": code}) for kind, code in codes.items()}
    formats = [styles.get(dtype.base_type()) for dtype in rows.dtypes]
    for line, row in enumerate(rows.iter_rows(), 1):
        for at, cell in enumerate(row):
            sheet.write(line, at, _number_or_text(cell), formats[at])


def _number_or_text(cell: object) -> object:
    """Text as a number only if Excel shows it unchanged: ``00007`` and ``1.50`` stay text."""
    return (
        float(cell) if isinstance(cell, str) and len(cell) < 16 and _PLAIN.fullmatch(cell) else cell
    )


def output_delimiter(table: Table, path: Path) -> str:
    """The delimiter that the file's name asks for, or that the table's spreadsheet expects."""
    return "\t" if _format(path) == ".tsv" else ";" if table.delimiter == ";" else ","


def write_table(table: Table, columns: Mapping[str, MatrixLike], path: Path) -> list[str]:
    """Write every row with new `columns`, whole or not at all. Return the names that they got."""
    check_writable(path, table)
    rows, ending = table.extended(columns), _format(path)
    header = [table.header.get(name, name) for name in rows.columns]
    if ending in (".parquet", ".xlsx"):
        with replacing(path) as draft:
            if ending == ".parquet":
                rows.columns = header if len(set(header)) == len(header) else rows.columns
                rows.write_parquet(draft, use_pyarrow=True)  # a full disk is then an OSError
            else:
                draft.write_bytes(_workbook(rows, header))
    else:
        with text_file(path) as file:
            file.write(codecs.BOM_UTF8 * table.needs_bom)
            write_text(file, rows, header, output_delimiter(table, path))
    return rows.columns[table.cells.width :]
