"""Where the data lies in a sheet: below titles, names and units, above totals and footnotes."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

import polars as pl

from kohort.io.tables.table import Table, distinct_names
from kohort.preparation.cells import GAPS

Row = Sequence[str]

HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+−(\s$€£¥]*[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?[)%\s$€£¥]*")
_NOTE = re.compile(r"(?i)^[*#`©†]|^(?:source|note)s?\b|\w: |(?:\s+\S+){5}")
_TOTAL = re.compile(
    r"(?i)\W*(?:grand |overall )?(?:totals?|sum|average|mean|summe|gesamt|totale|totaal)\W*"
)


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _numeric_positions(rows: Sequence[Row]) -> set[int]:
    """The columns that hold numbers in most of the later rows."""
    later = rows[len(rows) // 2 :][-20:]
    found = [at for row in later for at, cell in enumerate(row) if _NUMBER.fullmatch(cell)]
    counts = pl.Series(found, dtype=pl.Int64).value_counts()
    return {at for at, count in counts.rows() if count >= len(later) / 2}


def _holds_numbers(row: Row, numeric: set[int]) -> bool:
    cells = [row[at] for at in numeric if at < len(row) and row[at].strip().lower() not in GAPS]
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells) / 2


def _are_numbered_names(row: Row, numeric: set[int]) -> bool:
    """Whether a row's numbers are years, or run evenly as 0, 1, 2 or wavelengths do."""
    cells = [row[at].strip() for at in sorted(numeric) if at < len(row)]
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    if not steps or min(steps) <= 0 or len(numbers) < len(cells) - 1:
        return False
    are_years = 1900 <= numbers[0] < numbers[-1] <= 2100
    is_even = len(steps) == 1 and (len(numbers) >= 5 or numbers[:2] == [0, 1])
    return are_years or is_even


def find_header(head: Sequence[Row], given: int | None) -> tuple[Row | None, int]:
    """The row of names, if there is one, and the number of rows that precede the data."""
    if given is not None:
        if given > len(head):
            raise ValueError(f"There is no row {given} to take the column names from.")
        return (head[given - 1] if given else None), given
    rows = {at: row for at, row in enumerate(head) if _filled(row)}
    if not rows:
        raise ValueError("It is empty.")
    numeric = _numeric_positions(list(rows.values()))
    usual = median(len(_filled(row)) for row in list(rows.values())[len(rows) // 2 :])
    full = [at for at, row in rows.items() if len(_filled(row)) > usual / 2]
    data = next((at for at in full if _holds_numbers(rows[at], numeric)), None)
    if data is None:
        names = next(at for at in full if len(_filled(rows[at])) >= usual - 1)
    elif _are_numbered_names(rows[data], numeric) and data == full[0]:
        names = data
    elif above := [at for at in rows if at < data and len(_filled(rows[at])) >= usual / 2]:
        # Rows of gaps may come first among the data, and group names above the column names.
        names = max(above, key=lambda at: len({c.lower() for c in _filled(rows[at])} - {*GAPS}))
    else:
        return None, data
    return rows[names], names + 1


def _is_blank(cells: pl.Expr) -> pl.Expr:
    return cells.cast(pl.String).str.strip_chars().fill_null("") == ""


def _as_text(rows: pl.DataFrame) -> list[Row]:
    return list(rows.select(pl.all().cast(pl.String).fill_null("")).iter_rows())


def _is_units(row: Row, numeric: set[int]) -> bool:
    cells = [row[at] for at in numeric if row[at].strip().lower() not in GAPS]
    has_words = len(cells) >= max(len(numeric) / 2, 2) and not any(map(_NUMBER.fullmatch, cells))
    return has_words or not "".join(row).strip("-–— ")


def _is_footnote(row: Row) -> bool:
    return len(row) > 2 and _filled(row) == [row[0].strip()] and bool(_NOTE.search(row[0]))


def _is_total(row: Row) -> bool:
    return bool(_TOTAL.fullmatch(_filled(row)[0]))


def arranged(body: pl.DataFrame, header: Row | None, titles: int) -> Table:
    """Name the columns, drop what is empty, and set units and footers aside."""
    notes = [f"Skipped {titles} row{'s' * (titles > 1)} above the table."] if titles else []
    if header is None:
        notes.append("Found no row of column names, so the columns are x0, x1 and so on.")
        header = [f"x{at}" for at in range(body.width)]
    spelled = [*header, *[""] * body.width][: body.width]
    own = dict(zip(distinct_names(spelled), spelled, strict=True))
    body.columns = list(own)
    unnamed = [name for name in own if not own[name].strip()]
    body = body.drop(name for name in unnamed if body.select(_is_blank(pl.col(name)).all()).item())
    if body.width and body.select(_is_blank(pl.first()).any()).item():
        body = body.filter(~pl.all_horizontal(_is_blank(pl.all())))
    if body.is_empty():
        raise ValueError("It has no data rows.")

    head, tail = _as_text(body.head(40)), _as_text(body.tail(20))
    first, last = int(len(head) > 2 and _is_units(head[0], _numeric_positions(head))), len(body)
    # A word that also begins earlier rows is a value of that column, not a total's label.
    has_totals = not any(map(_is_total, tail[:-4]))
    while len(tail) > 2 and (_is_footnote(row := tail.pop()) or (has_totals and _is_total(row))):
        last -= 1
    if first:
        notes.append("Took the row below the column names for units, not data.")
    if aside := len(body) - last:
        notes.append(
            f"Took the last {f'{aside} rows' if aside > 1 else 'row'} for totals or notes."
        )
    return Table(body[first:last], own, body[:first], body[last:], notes=notes)
