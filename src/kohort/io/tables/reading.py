"""Opening a table. Its first bytes tell the format, so a wrong ending or a pipe does no harm."""

import gzip
import io
import sys
import zlib
from pathlib import Path

import numpy as np
import polars as pl

from kohort._memory import require_memory
from kohort._types import Array
from kohort.io.tables.delimited import read_delimited
from kohort.io.tables.layout import HEAD_ROWS, arranged, find_header
from kohort.io.tables.table import Reading, Table
from kohort.preparation.frames import as_frame, literal_name

EXAMPLES = ("breast_cancer", "diabetes", "digits", "iris", "wine")


def _example(name: str) -> Table:
    from sklearn import datasets

    if name not in EXAMPLES:
        raise ValueError(f"There is no such example. Choose from {', '.join(EXAMPLES)}.")
    example = getattr(datasets, f"load_{name}")()
    cells = pl.from_numpy(example.data, list(map(str, example.feature_names)), orient="row")
    if "target_names" in example:
        cells = cells.with_columns(target=example.target_names[example.target].astype(str))
    return Table(cells)


def _unzipped(content: bytes) -> bytes:
    text = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(content)) as file:
            while text.write(file.read(2**24)):
                require_memory(2 * text.tell(), "Reading it", "Unpack it first.")
        return text.getvalue()
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"The gzip file is damaged: {error}.") from error


def _read_parquet(content: bytes, _: Reading) -> Table:
    try:
        cells = pl.read_parquet(content)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"The Parquet file is damaged: {error}") from error
    return frame_table(cells)


def frame_table(cells: pl.DataFrame) -> Table:
    """A table of a frame whose columns may have any names."""
    header = {literal_name(name): name for name in cells.columns}
    return Table(as_frame(cells), header)


def _read_array(content: bytes, _: Reading) -> Table:
    try:
        array = np.load(io.BytesIO(content), allow_pickle=False)
    except ValueError as error:
        raise ValueError(f"The .npy file is damaged, or holds no plain numbers: {error}") from error
    return array_table(array)


def array_table(array: Array) -> Table:
    """A table of an array's columns, or of its fields."""
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiubUV":
        raise ValueError(f"It holds {array.dtype} of shape {array.shape}, not rows and columns.")
    if array.dtype.names:
        return Table(pl.DataFrame(array.ravel()))
    columns = array.T if array.ndim == 2 else [array]
    return Table(pl.DataFrame({f"x{at}": column for at, column in enumerate(columns)}))


def _read_workbook(content: bytes, reading: Reading) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        if reading.sheet not in (None, *book.sheet_names):
            raise ValueError(f"It has no sheet {reading.sheet!r}, only {book.sheet_names}.")
        heads = {
            name: book.load_sheet(
                name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string"
            )
            for name in ([reading.sheet] if reading.sheet else book.sheet_names)
        }
        # A cover sheet or a list of notes often comes first.
        name = max(heads, key=lambda name: (heads[name].width > 1, heads[name].height >= 10))
        head = heads[name].to_polars().fill_null("").rows()
        header, start = find_header(head, reading.header)
        sheet = book.load_sheet(name, header_row=None, skip_rows=start, schema_sample_rows=None)
        body = pl.DataFrame(map(_narrowed, sheet.to_polars()))
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"It is not a readable workbook ({reason}). Unpack or resave it."
        ) from error
    table = arranged(body, header, sum(map(any, head[:start])) - (header is not None))
    if len(heads) > 1:
        table.notes.append(f"Read sheet {name!r} of {book.sheet_names}; --sheet picks another.")
    return table


def _narrowed(cells: pl.Series) -> pl.Series:
    """Whole numbers and days as such: a workbook stores only floats and moments."""
    if cells.dtype.is_float() and ((cells == cells.floor()) & (cells.abs() < 2**53)).all():
        return cells.cast(pl.Int64)
    if cells.dtype == pl.Datetime and (cells == cells.dt.truncate("1d")).all():
        return cells.cast(pl.Date)
    return cells


_READERS = {
    b"PAR1": _read_parquet,
    b"\x93NUM": _read_array,
    b"PK\3\4": _read_workbook,
    b"\xd0\xcf\x11\xe0": _read_workbook,
}


def read_table(source: str, reading: Reading = Reading()) -> Table:
    """Read a file, ``-`` for standard input, or ``example:NAME``."""
    if source.startswith("example:"):
        return _example(source.removeprefix("example:"))
    content = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    if content.startswith(b"\x1f\x8b"):
        content = _unzipped(content)
    table = _READERS.get(content[:4], read_delimited)(content, reading)
    if table.cells.is_empty():
        raise ValueError("It has no data rows.")
    return table
