"""The numbers and categories in a table's cells, however people spelled them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from kohort.preparation.frames import side_by_side

GAPS = [
    *("", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "<na>", "#n/a", "nan", "null"),
    *("\\n", "missing", "(blank)"),
]
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR)"
_UNIT = r"\d\s*([\p{L}%°‰][\p{L}²³/.]{0,7})$"
_FULL_WIDTH = dict(zip("０１２３４５６７８９．，－", "0123456789.,-", strict=True))
_SAMPLE = 2000
_NO_ROWS = pl.Series(dtype=pl.UInt32)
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
        text.str.replace_many(_FULL_WIDTH)
        .str.strip_suffix(unit)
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


def _proven_mark(bare: pl.Series) -> str | None:
    """The decimal mark with which more of the cells are numbers."""
    point, comma = (int(bare.str.contains(_pattern(mark)).sum()) for mark in ".,")
    if point == comma or max(point, comma) <= len(bare) / 2:
        return None
    return "." if point > comma else ","


def _likely_mark(bare: pl.Series) -> str | None:
    """Beside a bare 950, the 0 of 1.230 is no decimal: a format pads every cell or none."""
    marked = bare.filter(bare.str.contains(r"^-?[1-9]\d{0,2}[.,]\d{3}$"))
    is_padded = len(marked) >= 50 or marked.str.ends_with("0").any()
    if is_padded and bare.str.contains(r"^-?[1-9]\d\d$").any():
        return "." if "," in marked[0] else ","
    return None


def _finite(values: pl.Series) -> pl.Series:
    finite = values.is_finite()
    return values if finite.all() else values.set(~finite.fill_null(False), None)


@dataclass(frozen=True)
class _Spelling:
    """How a sample of a column's cells writes numbers."""

    mark: str | None = None
    likely_mark: str | None = None
    unit: str = ""
    doubt: str | None = None
    has_numbers: bool = True


def _spelling(cells: pl.Series, plain: pl.Series) -> _Spelling:
    sample = spread_sample(cells)
    if plain.null_count() == cells.null_count():  # most columns: plain numbers throughout
        dotted = sample.filter(sample.str.contains(".", literal=True))
        if not len(dotted) or not dotted.str.contains(r"[1-9]\d{0,2}\.\d{3}\b").all():
            return _Spelling("." if len(dotted) else None)
    text = words(sample).drop_nulls()
    unit = _common_unit(text)
    bare = _bare(text, unit)
    doubts = bare.filter(bare.str.contains(r"^-?[1-9]\d{0,2},\d{3}$"))
    has_numbers = text.is_empty() or bare.str.contains(r"^[+-]?[\d.,]+([eE][+-]?\d+)?$").any()
    doubt = doubts[0] if len(doubts) else None
    return _Spelling(_proven_mark(bare), _likely_mark(bare), unit, doubt, has_numbers)


def _read_text(cells: pl.Series, plain: pl.Series, spelling: _Spelling, decimal: str) -> Numbers:
    """Read again only the cells that the plain cast missed, or may have misread."""
    if decimal == ",":  # a cell with a point is spoiled here, and read with the rest below
        swapped = cells.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
        plain = swapped.cast(pl.Float64, strict=False).rechunk()
    values = _finite(plain)
    if values.null_count() == cells.null_count():
        return Numbers(values, _NO_ROWS, decimal)
    rows = (values.is_null() & cells.is_not_null()).arg_true()
    text = words(cells.gather(rows))
    if not spelling.has_numbers:
        return Numbers(values, rows.filter(text.is_not_null()), decimal)
    bare = _bare(text, spelling.unit)
    found = _parse(bare, decimal)
    if found.count() < bare.count():  # typed by several hands: 3.5 among 3,5 has one meaning
        found = found.fill_null(_parse(bare, _OTHER_MARK[decimal]))
    found = _finite(found)
    strays = rows.filter(found.is_null() & text.is_not_null())
    return Numbers(values.clone().scatter(rows, found), strays, decimal)


def _agreed(marks: Iterable[str | None]) -> str | None:
    found = set(marks) - {None}
    return found.pop() if len(found) == 1 else None


def read_numbers(
    table: pl.DataFrame, decimal: str | None = None, usual: Mapping[str, str] | None = None
) -> dict[str, Numbers]:
    """Read every column as numbers.

    Unless `decimal` is given, a column's decimal mark is the one that its cells prove, else the
    one that the other columns prove, else its `usual` one.
    """
    plain = table.select(pl.all().cast(pl.Float64, strict=False)).rechunk()
    pairs = zip(table, plain, strict=True)
    spellings = {c.name: _spelling(c, values) for c, values in pairs if c.dtype == pl.String}
    shared = _agreed(s.mark for s in spellings.values())
    shared = shared or _agreed(s.likely_mark for s in spellings.values() if s.mark is None)

    def read(cells: pl.Series, values: pl.Series) -> Numbers:
        if (spelling := spellings.get(cells.name)) is None:
            return Numbers(_finite(values), values.is_infinite().arg_true())
        mark = decimal or spelling.mark or shared or (usual or {}).get(cells.name)
        numbers = _read_text(cells, values, spelling, mark or ".")
        return numbers if mark else replace(numbers, doubt=spelling.doubt)

    return dict(zip(table.columns, side_by_side(read, table, plain, rows=len(table)), strict=True))


def level_key(spelling: str) -> str:
    """What is left of a category's value once case, width, spacing and a final stop are ignored."""
    return " ".join(unicodedata.normalize("NFKC", spelling).casefold().rstrip(".").split())


def levels_of(text: pl.Series) -> list[str]:
    """A category's values, commonest first, each in its commonest spelling."""
    counts = text.drop_nulls().alias("text").value_counts(name="n")
    spellings: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for spelling, count in counts.sort("n", "text", descending=[True, False]).iter_rows():
        totals[spellings.setdefault(level_key(spelling), spelling)] += count
    return [level for level, _ in totals.most_common()]


def respelled(text: pl.Series, levels: list[str]) -> pl.Series:
    """Text in which ``MALE`` and ``male`` have both become the level's own spelling."""
    known = {level_key(level): level for level in levels}
    own = {spelling: known.get(level_key(spelling)) for spelling in text.drop_nulls().unique()}
    return text.replace({old: new for old, new in own.items() if new not in (None, old)})
