"""Parquet files as one table, read page by page however large their row groups are."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import parquet

from kohort._types import Floats

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
_BUFFER = 1 << 16


def _files(source: Paths) -> list[Path]:
    if not isinstance(source, str | os.PathLike):
        return [file for path in source for file in _files(path)]
    path = Path(source).expanduser()
    if path.is_dir():  # writers mark their own records with a leading _ or .
        inside = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
        files = [path / file for file in inside if all(part[0] not in "_." for part in file.parts)]
    else:
        files = [path] if path.exists() else list(map(Path, glob.glob(str(path))))  # noqa: PTH207
    if not files:
        if path.is_dir():
            raise ValueError(f"The folder {str(source)!r} holds no Parquet files. Name a file.")
        raise ValueError(f"No file matches {str(source)!r}. X must be rows or Parquet files.")
    return sorted(files, key=_numbers_in_order)


def _numbers_in_order(file: Path) -> str:
    """Puts part.2 before part.10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file))


@contextmanager
def _opened(file: Path) -> Iterator[parquet.ParquetFile]:
    try:
        with parquet.ParquetFile(file, buffer_size=_BUFFER, pre_buffer=False) as reader:
            yield reader
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"Cannot read {file} as Parquet: {error}") from None


class ParquetTable:
    """A file, a folder, a pattern with ``*``, or a list of those. Columns are matched by name."""

    def __init__(self, source: Paths, *, keep_index: bool = False) -> None:
        self.files, self.length, self.unpacked_bytes = _files(source), 0, 0
        headers: list[pl.DataFrame] = []
        for file in self.files:
            with _opened(file) as reader:
                schema, about = reader.schema_arrow, reader.metadata
            self.length += about.num_rows
            self.unpacked_bytes += sum(
                about.row_group(at).total_byte_size for at in range(about.num_row_groups)
            )
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            names = [name for name in schema.names if keep_index or name not in index]
            if headers and (odd := set(names) ^ set(headers[0].columns)):
                raise ValueError(f"Only one of {file} and {self.files[0]} has column {min(odd)!r}.")
            headers.append(pl.DataFrame(schema.empty_table().select(names)))
        self.header = pl.concat(headers, how="diagonal_relaxed")
        """The columns, without rows. A pandas index is among them only if asked for."""

    def frames(self, size: int) -> Iterator[pl.DataFrame]:
        """The rows in order, at most `size` at a time."""
        schema = self.header.schema
        for file in self.files:
            with _opened(file) as reader:
                if not reader.num_row_groups:
                    continue
                for batch in reader.iter_batches(size, columns=schema.names()):
                    frame = pl.DataFrame(batch.select(schema.names()))
                    yield frame if frame.schema == schema else frame.cast(schema)

    def number_type(self) -> np.dtype[np.generic]:
        """The type of `numbers`. Refuses a column that holds anything else."""
        for name, kind in self.header.schema.items():
            if not (kind.is_numeric() or kind == pl.Boolean):
                raise ValueError(
                    f"Column {name!r} of {self.files[0]} holds {kind}, not numbers. Leave it out "
                    "of the file, or use `kohort cluster`, which prepares such columns."
                )
        return _as_numbers(self.header).dtype

    def numbers(self, size: int) -> Iterator[Floats]:
        """The rows as arrays. Missing values become NaN."""
        return map(_as_numbers, self.frames(size))


def _as_numbers(frame: pl.DataFrame) -> Floats:
    return frame.cast({pl.Decimal: pl.Float64, pl.Boolean: pl.UInt8}).to_numpy(order="c")
