"""CSV and its relatives. The standard library finds the dialect; Polars reads the rows."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import polars as pl

from kohort.io.tables.encodings import as_utf8, describe_guess
from kohort.io.tables.layout import HEAD_ROWS, Row, arranged, find_header
from kohort.io.tables.table import Reading, Table

_DELIMITERS = "\t;|,"  # on a tie the comma loses, since it may be a decimal mark
_HEAD_BYTES = 2**21

csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class Dialect:
    """What the first lines of a file tell about the rest."""

    delimiter: str
    header: Row | None
    titles: int
    """The rows with text above the header."""
    skip_lines: int
    """The lines before the data."""
    width: int
    spaced: bool = False
    """Whether spaces pad the cells, outside their quotes."""


def _agreeing_lines(lines: list[str], mark: str) -> int:
    counts = Counter(line.count(mark) for line in lines if mark in line)
    return max(counts.values(), default=0)


def _sniff_delimiter(lines: list[str]) -> str:
    # Titles mislead the sniffer, so it sees later lines; on a tie, the header's mark wins.
    later = lines[len(lines) // 4 :][:40] if len(lines) > 20 else lines
    if not any(mark in line for line in later for mark in _DELIMITERS):
        widths = {len(line.split()) for line in later}
        return " " if len(widths) == 1 and widths != {1} else ","
    if "," not in lines[0] and all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in lines[1:]):
        return ";"  # one column, with decimal commas
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(_DELIMITERS, key=lambda mark: -_agreeing_lines(lines, mark))
    try:
        return sniffer.sniff(re.sub("['\"]", "", "\n".join(later)), _DELIMITERS).delimiter
    except csv.Error:  # rows of unequal length
        return max(sniffer.preferred, key=lambda mark: sum(mark in line for line in lines))


def _rows(text: str, delimiter: str, *, spaced: bool, strict: bool) -> Iterator[tuple[int, Row]]:
    """Each row, with the number of the line on which it ends."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=strict)
    line = 0
    try:
        for row in reader:
            yield (line := reader.line_num), row
    except csv.Error as error:
        raise ValueError(
            f"The quotes in line {line + 1} do not pair up ({error}). Close the quote, or double "
            "it inside a quoted cell."
        ) from error


def sniff(content: bytes, reading: Reading) -> Dialect:
    """The dialect of UTF-8 text, from its first lines."""
    head = content[:_HEAD_BYTES].decode(errors="ignore")
    if re.match(r"\s*(\[\s*[{\[]|\{\s*\"|<[?!h])", head):
        raise ValueError("It holds JSON or markup. Save the table as CSV, Excel or Parquet.")
    start_of_head = "\n".join(head.split("\n", HEAD_ROWS)[:HEAD_ROWS])
    lines = [line for line in re.sub(r'"[^"]*"', '""', start_of_head).split("\n") if line.strip()]
    stated = re.match(r'"?sep=([ -~\t])', head)
    delimiter = reading.delimiter or (stated[1] if stated else _sniff_delimiter(lines))
    spaced = delimiter == " " or any(f'{delimiter} "' in line for line in lines)
    numbered = list(islice(_rows(head, delimiter, spaced=spaced, strict=False), HEAD_ROWS))
    rows = [[] if row and row[0].startswith("sep=") else row for _, row in numbered]
    header, start = find_header(rows, reading.header)
    titles = sum(any(map(str.strip, row)) for row in rows[:start]) - (header is not None)
    body = [row for row in rows[start:] if any(map(str.strip, row))]
    has_one_more = header and all(len(row) == len(header) + 1 and row[-1] for row in body)
    if header and has_one_more and len({row[0] for row in body}) == len(body) > 2:
        header = ["", *header]  # R gives its row names no heading
    width = len(header) if header else max(map(len, body[:1]), default=1)
    return Dialect(delimiter, header, titles, numbered[start - 1][0] if start else 0, width, spaced)


def _read_irregular(content: bytes, dialect: Dialect) -> pl.DataFrame:
    """Slowly read what Polars refuses, or name the line that is wrong."""
    rows, width = [], dialect.width
    for line, row in _rows(content.decode(), dialect.delimiter, spaced=dialect.spaced, strict=True):
        if line <= dialect.skip_lines:
            continue
        if any(map(str.strip, row[width:])):
            raise ValueError(
                f"Line {line} has {len(row)} cells, but the table has {width} columns. Quote cells "
                f"that contain {dialect.delimiter!r}, or check --delimiter and --header."
            )
        rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
    return pl.DataFrame(rows, {str(at): pl.String for at in range(width)}, orient="row")


def read_rows(content: bytes, dialect: Dialect) -> pl.DataFrame:
    """The cells of UTF-8 text, all as text."""
    if dialect.spaced:
        return _read_irregular(content, dialect)
    try:
        return pl.read_csv(
            content,
            has_header=False,
            separator=dialect.delimiter,
            skip_lines=dialect.skip_lines,
            schema={str(at): pl.String for at in range(dialect.width)},
        )
    except pl.exceptions.PolarsError:
        return _read_irregular(content, dialect)


def read_delimited(content: bytes, reading: Reading) -> Table:
    """Read delimited text in any encoding."""
    content, encoding = as_utf8(content, reading.encoding)
    needs_bom = content.startswith(codecs.BOM_UTF8) or encoding != "utf_8"
    content = content.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")  # the DOS end mark
    if b"\n" not in content.rstrip(b"\n")[:_HEAD_BYTES]:
        content = content.replace(b"\r", b"\n")
    dialect = sniff(content, reading)
    table = arranged(read_rows(content, dialect), dialect.header, dialect.titles)
    table.delimiter, table.needs_bom = dialect.delimiter, needs_bom
    if encoding != "utf_8" and not reading.encoding:
        table.notes.append(describe_guess(content, encoding))
    return table
