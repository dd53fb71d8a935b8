"""Reading and writing a table that is too large to hold, as a series of smaller tables."""

import codecs
import gzip
import io
import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from kohort._rows.disk import read_mapped
from kohort._types import MatrixLike
from kohort.io.files import replacing
from kohort.io.tables.delimited import Dialect, read_rows, sniff
from kohort.io.tables.encodings import as_utf8, describe_guess
from kohort.io.tables.layout import arranged
from kohort.io.tables.reading import array_table, frame_table
from kohort.io.tables.table import Reading, Table, distinct_names
from kohort.io.tables.writing import output_delimiter, text_file, write_text

BATCH_BYTES = 1 << 24
_PARQUET, _ARRAY, _GZIP = b"PAR1", b"\x93NUM", b"\x1f\x8b"
_WORKBOOKS = b"PK\3\4", b"\xd0\xcf\x11\xe0"
_HELD_PER_CELL = 32  # bytes: the cell, its clean value, its coordinate and a working copy
_HELD_PER_CHARACTER = 8
_GZIP_RATIO = 4


def _signature(path: Path) -> bytes:
    if path.is_dir():
        return _PARQUET
    with path.open("rb") as file:
        return file.read(4)


def bytes_to_hold(source: str) -> float | None:
    """About what a command takes if it reads the table whole. None if there is no other way."""
    path = Path(source)
    if path.is_dir():
        return np.inf
    if source == "-" or not path.is_file() or (signature := _signature(path)) in _WORKBOOKS:
        return None
    size = path.stat().st_size
    if signature == _PARQUET:
        from kohort._rows.parquet import ParquetTable

        table = ParquetTable(path)
        return size + table.unpacked_bytes + _HELD_PER_CELL * table.length * table.header.width
    if signature.startswith(_GZIP):
        return size * _HELD_PER_CHARACTER * _GZIP_RATIO
    return size * _HELD_PER_CHARACTER


def _parquet_batches(path: Path) -> Iterator[Table]:
    from kohort._rows.parquet import ParquetTable

    table = ParquetTable(path, keep_index=True)
    row_bytes = max(8 * table.header.width, table.unpacked_bytes // max(table.length, 1), 64)
    return map(frame_table, table.frames(max(1, 2 * BATCH_BYTES // row_bytes)))


def _array_batches(path: Path) -> Iterator[Table]:
    array = np.load(path, "r", allow_pickle=False)
    row_bytes = max(2 * array[:1].nbytes, 64)
    for rows in read_mapped(array, max(1, 2 * BATCH_BYTES // row_bytes)):
        yield array_table(rows.copy())


def _whole_rows(text: IO[str]) -> str:
    """Some lines, ending outside quotes. A lone quote, as in 5" pipe, is given up on."""
    lines = [text.read(BATCH_BYTES // 2), text.readline()]
    quotes, room = sum(line.count('"') for line in lines), BATCH_BYTES // 2
    while quotes % 2 and room > 0 and (line := text.readline()):
        lines.append(line)
        quotes, room = quotes + line.count('"'), room - len(line)
    return "".join(lines)


def _pieces(text: IO[str]) -> Iterator[tuple[str, bool]]:
    """The text in runs of whole rows, each with whether it is the last. That one is never short."""
    piece = _whole_rows(text)
    while len(following := _whole_rows(text)) >= BATCH_BYTES // 2:
        yield piece, False
        piece = following
    yield piece + following, True


def _body(content: bytes, dialect: Dialect, lines_before: int) -> pl.DataFrame:
    try:
        return read_rows(content, dialect)
    except ValueError:  # again with its place in the file, so that the message names the line
        skipped = replace(dialect, skip_lines=dialect.skip_lines + lines_before)
        return read_rows(b"\n" * lines_before + content, skipped)


def _text_batches(file: IO[bytes], reading: Reading) -> Iterator[Table]:
    head = file.read(1 << 21)
    is_wide = b"\0" in head[:4]
    encoding = as_utf8(head if is_wide else head[: head.rfind(b"\n") + 1], reading.encoding)[1]
    file.seek(0)
    # Text that begins as UTF-8 keeps its bytes, as it may turn out to be in a code page.
    errors, late = "surrogateescape" if encoding == "utf_8" else "strict", None
    has_line_feeds = b"\n" in head.rstrip(b"\n")
    text = io.TextIOWrapper(file, encoding, errors, newline="" if has_line_feeds else None)
    dialect, lines, told = None, 0, "utf_8"
    for piece, is_last in _pieces(text):
        content, found = as_utf8(piece.encode(errors=errors), late)
        late = None if found == "utf_8" else found
        content = content.removesuffix(b"\x1a")
        if is_first := dialect is None:
            content = content.removeprefix(codecs.BOM_UTF8)
            dialect = sniff(content, reading)
        assert dialect is not None
        # Named, a column that is empty in this batch is kept for the others.
        names = dialect.header and distinct_names(dialect.header)
        table = arranged(_body(content, dialect, lines), names, dialect.titles)
        if not is_first:
            table.cells, table.above = table.above.vstack(table.cells), pl.DataFrame()
        if not is_last:
            table.cells, table.below = table.cells.vstack(table.below), pl.DataFrame()
        table.notes = [note for note in table.notes if _applies(note, is_first, is_last)]
        if not reading.encoding and (taken := late or encoding) != told:
            table.notes.append(describe_guess(content, told := taken))
        table.header = dict(zip(names or (), dialect.header or (), strict=True))
        table.delimiter = dialect.delimiter
        table.needs_bom = head.startswith(codecs.BOM_UTF8) or encoding != "utf_8"
        yield table
        dialect, lines = replace(dialect, skip_lines=0), lines + content.count(b"\n")


def _applies(note: str, is_first: bool, is_last: bool) -> bool:
    return is_last if note.startswith("Took the last") else is_first


def _batches(path: Path, reading: Reading) -> Iterator[Table]:
    if (signature := _signature(path)) in (_PARQUET, _ARRAY):
        yield from _parquet_batches(path) if signature == _PARQUET else _array_batches(path)
        return
    try:
        with gzip.open(path) if signature.startswith(_GZIP) else path.open("rb") as file:
            yield from _text_batches(file, reading)  # type: ignore[arg-type]
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"The gzip file is damaged: {error}.") from error
    except UnicodeError as error:
        raise ValueError(f"Cannot read the text: {error}. Check --encoding.") from error


def read_batches(source: str, reading: Reading = Reading()) -> Iterator[tuple[int, Table]]:
    """Consecutive parts of a table, each with the number of data rows before it."""
    before = 0
    for table in _batches(Path(source), reading):
        yield before, table
        before += len(table.cells)
    if not before:
        raise ValueError("It has no data rows.")


def write_batches(
    batches: Iterable[tuple[Table, Mapping[str, MatrixLike]]], path: Path
) -> list[str]:
    """`write_table` for a table in parts, to text or Parquet."""
    extended = ((table, table.extended(columns)) for table, columns in batches)
    table, first = next(extended)
    parts = itertools.chain([first], (rows for _, rows in extended))
    header, added = (
        [table.header.get(name, name) for name in first.columns],
        first.columns[table.cells.width :],
    )
    if path.suffix.lower() == ".parquet":
        from pyarrow.parquet import ParquetWriter

        names = header if len(set(header)) == len(header) else first.columns
        schema = first.head(0).to_arrow().rename_columns(names).schema
        # Dictionaries slow the writing of measurements several times over.
        repetitive = [
            name for name, dtype in zip(names, first.dtypes, strict=True) if not dtype.is_float()
        ]
        with (
            replacing(path) as draft,
            ParquetWriter(draft, schema, use_dictionary=repetitive) as out,
        ):
            for rows in parts:
                out.write_table(rows.to_arrow().rename_columns(names).cast(schema))
    else:
        with text_file(path) as file:
            file.write(codecs.BOM_UTF8 * table.needs_bom)
            for rows in parts:
                write_text(file, rows, header * (rows is first), output_delimiter(table, path))
    return added
