"""CSV and its relatives. The standard library finds the dialect; Polars reads the rows."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import polars as pl

from kohort.io.tables.layout import HEAD_ROWS, Row, arranged, find_header
from kohort.io.tables.table import Reading, Table

_DELIMITERS = "\t;|,"  # on a tie the comma loses, since it may be a decimal mark
_HEAD_BYTES = 2**21
_CODE_PAGES = [
    *("utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1250", "cp1251", "cp1253"),
    *("cp1254", "cp1255", "cp1256", "cp1257", "cp932", "gb18030", "cp949", "cp950", "mac_roman"),
]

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


def _as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text in UTF-8, and the encoding that it was in."""
    if encoding is None:
        try:
            if b"\0" not in content[:4] and (content.isascii() or content.decode()):
                return content, "utf_8"
        except UnicodeDecodeError:
            pass
        import charset_normalizer

        matches = charset_normalizer.from_bytes(content, cp_isolation=_CODE_PAGES)
        if not matches:
            raise ValueError("It is not text in a known encoding. Name one with --encoding.")
        # A few accents fit many code pages equally well; the list has the commonest first.
        best = [match for match in matches if match.chaos <= matches[0].chaos + 0.002]
        encoding = min((e for m in best for e in m.could_be_from_charset), key=_CODE_PAGES.index)
    try:
        return content.decode(encoding).encode(), encoding
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"Cannot read it as {encoding}: {error}. Check --encoding.") from error


def _sniff_delimiter(head: str) -> str:
    if stated := re.match(r'"?sep=(.)', head):
        return stated[1]
    lines = [line for line in head.split("\n")[:HEAD_ROWS] if line.strip()]
    # Titles mislead the sniffer, and so does quoted text, over which it is also slow.
    bare = re.sub(r'"[^"]*"', "", "\n".join(lines)).split("\n")
    later = bare[len(bare) // 4 :][:40] if len(bare) > 20 else bare
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        delimiter = sniffer.sniff("\n".join(later).replace("'", ""), _DELIMITERS).delimiter
    except csv.Error:  # rows of unequal length, or one column
        delimiter = max(_DELIMITERS, key=lambda mark: sum(mark in line for line in later))
    if not any(delimiter in line for line in later):
        widths = {len(line.split()) for line in later}
        return " " if len(widths) == 1 and widths != {1} and later else ","
    is_one_column = "," not in bare[0] and all(
        re.fullmatch(r"-?\d+(,\d+)?\s*", s) for s in bare[1:]
    )
    return ";" if is_one_column else delimiter


def _rows(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of the line on which it ends."""
    spaced = delimiter == " " or f'{delimiter} "' in text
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
    delimiter = reading.delimiter or _sniff_delimiter(head)
    numbered = list(islice(_rows(head, delimiter, strict=False), HEAD_ROWS))
    rows = [[] if row and row[0].startswith("sep=") else row for _, row in numbered]
    header, start = find_header(rows, reading.header)
    titles = sum(any(map(str.strip, row)) for row in rows[:start]) - (header is not None)
    body = [row for row in rows[start:] if any(map(str.strip, row))]
    has_one_more = header and all(len(row) == len(header) + 1 and row[-1] for row in body)
    if header and has_one_more and len({row[0] for row in body}) == len(body) > 2:
        header = ["", *header]  # R gives its row names no heading
    width = len(header) if header else max(map(len, body[:1]), default=1)
    return Dialect(delimiter, header, titles, numbered[start - 1][0] if start else 0, width)


def _read_irregular(content: bytes, dialect: Dialect) -> pl.DataFrame:
    """Slowly read what Polars refuses, or name the line that is wrong."""
    rows, width = [], dialect.width
    for line, row in _rows(content.decode(), dialect.delimiter, strict=True):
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
    if dialect.delimiter == " ":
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
    content, encoding = _as_utf8(content, reading.encoding)
    needs_bom = content.startswith(codecs.BOM_UTF8) or encoding != "utf_8"
    content = content.removeprefix(codecs.BOM_UTF8)
    if b"\n" not in content.rstrip(b"\n")[:_HEAD_BYTES]:
        content = content.replace(b"\r", b"\n")
    dialect = sniff(content, reading)
    table = arranged(read_rows(content, dialect), dialect.header, dialect.titles)
    table.delimiter, table.needs_bom = dialect.delimiter, needs_bom
    if encoding != "utf_8" and not reading.encoding:
        table.notes.append(f"Took the text to be encoded in {encoding.replace('_', '-')}.")
    return table
