"""The numbers and categories in a table's cells, however people spelled them."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

GAPS = [
    *("", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "<na>", "#n/a", "nan", "null"),
    *("\\n", "missing", "(blank)"),
]
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR)"
_UNIT = r"\d\s*([\p{L}%°‰][\p{L}²³/.]{0,7})$"
_SAMPLE = 2000
_OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers."""

    values: pl.Series
    """Finite floats, null where the cell is a gap or a stray."""
    strays: pl.Series
    """The rows that hold something other than a number or a gap."""
    decimal: str = "."
    doubt: str | None = None
    """A cell such as ``1,234``, where nothing in the table tells what the comma means."""


def spread_sample(cells: pl.Series) -> pl.Series:
    """A few thousand cells from the whole length of a column."""
    filled = cells.drop_nulls()
    return filled.sample(_SAMPLE, seed=0) if len(filled) > _SAMPLE else filled


def words(cells: pl.Series) -> pl.Series:
    """Cells as trimmed text, with nulls for gaps."""
    text = cells.cast(pl.String).str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(GAPS).fill_null(False), None)


def _bare(text: pl.Series, unit: str) -> pl.Series:
    """Numbers without currency, unit or spacing, and with a plain minus in front."""
    return (
        text.str.strip_suffix(unit)
        .str.replace_all(rf"^=?\"|\"$|{_CURRENCY}|['’]", "")
        .str.strip_chars()
        .str.replace_all(r"\s(\d{3})\b", "${1}")
        .str.replace(r"^\(\s*(.*?)\s*\)$|^(.*\d)-$|^[−–-]\s*(.*)$", "-${1}${2}${3}")
    )


def _common_unit(text: pl.Series) -> str:
    units = text.str.extract(_UNIT).drop_nulls()
    unit = units.mode().sort()[0] if len(units) else ""
    return unit if unit == "%" or (units == unit).sum() > 0.8 * len(text) else ""


def _pattern(decimal: str) -> str:
    grouped = (
        rf"[1-9]\d{{0,2}}(?:[{_OTHER_MARK[decimal]}]\d{{2,3}})*[{_OTHER_MARK[decimal]}]\d{{3}}"
    )
    return rf"^[+-]?(?:{grouped}|\d*)(?:[{decimal}]\d*)?(?:[eE][+-]?\d+)?$"


def _parse(bare: pl.Series, decimal: str) -> pl.Series:
    plain = bare.str.replace_all(_OTHER_MARK[decimal], "", literal=True)
    values = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return values.set(~bare.str.contains(_pattern(decimal)).fill_null(False), None)


def _evident_mark(bare: pl.Series) -> str | None:
    """The decimal mark that a column's own cells prove, if they do."""
    point, comma = (bare.str.contains(_pattern(mark)) for mark in ".,")
    if max(point.sum(), comma.sum()) <= len(bare) / 2:
        return None
    if point.sum() != comma.sum():
        return "." if point.sum() > comma.sum() else ","
    # Beside a bare 950, the 0 of 1.230 is no decimal: a format pads every cell or none.
    marked = bare.filter(point & bare.str.contains("[.,]"))
    is_padded = len(marked) >= 50 or marked.str.ends_with("0").any()
    if is_padded and bare.str.contains(r"^-?[1-9]\d\d$").any():
        return "." if "," in marked[0] else ","
    return None


def _finite(values: pl.Series) -> pl.Series:
    finite = values.is_finite()
    return values if finite.all() else values.set(~finite.fill_null(False), None)


def _read_text(cells: pl.Series, plain: pl.Series, unit: str, decimal: str) -> Numbers:
    """Read again only the cells that the plain cast missed, or may have misread."""
    values = _finite(plain) if decimal == "." else plain.clear(len(plain))
    rows = (values.is_null() & cells.is_not_null()).arg_true()
    if not len(rows):
        return Numbers(values, rows, decimal)
    text = words(cells.gather(rows))
    bare = _bare(text, unit)
    # In a column typed by several hands, 3.5 among 3,5 can mean only one thing.
    found = _finite(_parse(bare, decimal).fill_null(_parse(bare, _OTHER_MARK[decimal])))
    strays = rows.filter(found.is_null() & text.is_not_null())
    return Numbers(values.clone().scatter(rows, found), strays, decimal)


def read_numbers(
    table: pl.DataFrame, decimal: str | None = None, usual: Mapping[str, str] | None = None
) -> dict[str, Numbers]:
    """Read every column as numbers.

    Unless `decimal` is given, a column's decimal mark is the one that its cells prove, else the
    one that the other columns prove, else its `usual` one.
    """
    plain = table.select(pl.all().cast(pl.Float64, strict=False))
    units, samples, marks = {}, {}, {}
    for cells in table:
        if cells.dtype == pl.String:
            text = words(spread_sample(cells)).drop_nulls()
            units[cells.name] = _common_unit(text)
            samples[cells.name] = _bare(text, units[cells.name])
            marks[cells.name] = decimal or _evident_mark(samples[cells.name])
    proven = set(filter(None, marks.values()))
    shared = proven.pop() if len(proven) == 1 else None

    read = {}
    for cells, values in zip(table, plain, strict=True):
        name = cells.name
        if name not in marks:
            read[name] = Numbers(_finite(values), values.is_infinite().arg_true())
            continue
        mark = marks[name] or shared or (usual or {}).get(name)
        numbers = _read_text(cells, values, units[name], mark or ".")
        doubts = samples[name].filter(samples[name].str.contains(r"^-?[1-9]\d{0,2},\d{3}$"))
        doubt = doubts[0] if mark is None and len(doubts) else None
        read[name] = Numbers(numbers.values, numbers.strays, numbers.decimal, doubt)
    return read


def levels_of(text: pl.Series) -> list[str]:
    """A category's values, commonest first, each in its commonest spelling."""
    counts = text.drop_nulls().alias("text").value_counts(name="n")
    spellings: dict[str, str] = {}
    for spelling in counts.sort("n", "text", descending=[True, False])["text"]:
        spellings.setdefault(spelling.lower(), spelling)
    return list(spellings.values())


def respelled(text: pl.Series, levels: list[str]) -> pl.Series:
    """Text in which ``MALE`` and ``male`` have both become the level's own spelling."""
    known = {level.lower(): level for level in levels}
    spellings = text.drop_nulls().unique().to_list()
    return text.replace({s: known[s.lower()] for s in spellings if known.get(s.lower(), s) != s})
