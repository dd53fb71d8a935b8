"""What a column holds, judged by its name and its cells."""

import re
from typing import Literal

import numpy as np
import polars as pl

from kohort._types import Floats
from kohort.preparation.cells import Numbers, spread_sample, words

Kind = Literal["number", "code", "category", "identifier", "text", "date", "constant", "empty"]

MOST_CODES = 10
MOST_LEVELS = 50
_ID_WORDS = {"id", "uid", "uuid", "zip", "zipcode", "postcode", "phone", "unnamed"}
_ID_ENDINGS = {"number", "no", "nr", "num", "code", "key", "#"}
_COUNTER_NAMES = {"index", "idx", "row", "rowid", "rownames"}
_DATE_WORDS = {"date", "datetime", "timestamp"}
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?i)^(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{4}-\d\d$|\d{1,2}:\d\d"
    rf"|(?:\w+,? |\d{{1,2}}[-./] ?)*{_MONTH}[-./, ]+\d)"
)


def _name_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def _counts_rows(values: Floats, distinct: int) -> bool:
    """Whether whole numbers run 1, 2, 3, in any order, with restarts, or with rows left out."""
    if len(values) < 8:
        return False
    steps = np.diff(values)
    if (steps == 1).mean() > 0.9 and distinct > MOST_CODES:
        return True
    if distinct < len(values):
        return False
    if len(values) < 20:
        return bool((steps == 1).all())
    is_even = (steps > 0).all() and np.corrcoef(values, np.arange(len(values)))[0, 1] > 0.995
    return bool(is_even or np.ptp(values) < 1.05 * len(values))


def _whole_kind(cells: pl.Series, numbers: pl.Series) -> Kind:
    name, values, distinct = _name_words(cells.name), numbers.to_numpy(), numbers.n_unique()
    low, high = values.min(), values.max()
    is_compact_date = 19000101 <= low <= high <= 21001231 and (values % 10_000 <= 1231).all()
    if is_compact_date or (_DATE_WORDS & {name[0], name[-1]} and low > 10_000):
        return "date"
    if distinct <= min(MOST_CODES, len(values) / 3):
        return "code"
    if "year" in name and 1800 < low <= high < 2200:
        return "code"
    is_padded = cells.dtype == pl.String and spread_sample(cells).str.contains(r"^0\d{3,}$").any()
    is_named = (
        _ID_WORDS & {name[0], name[-1]}
        or "".join(name) in _COUNTER_NAMES
        or (name[-1] in _ID_ENDINGS and (distinct > len(values) / 4 or name[-1] == "code"))
    )
    is_serial = distinct == len(values) >= 20 and low >= 1e8 and high < 10 * low
    is_identifier = is_padded or is_named or is_serial or _counts_rows(values, distinct)
    return "identifier" if is_identifier else "number"


def _text_kind(cells: pl.Series) -> Kind:
    text = words(spread_sample(cells)).drop_nulls().str.to_lowercase()
    distinct = text.n_unique()
    if text.str.contains(_DATE).sum() > 0.8 * len(text):
        return "date"
    if distinct == 1 and words(cells).drop_nulls().str.to_lowercase().n_unique() == 1:
        return "constant"
    if distinct <= min(MOST_LEVELS, max(len(text) / 2, 2)):
        return "category"
    is_short = text.str.count_matches(" ").sum() < 2 * len(text)
    return "identifier" if is_short and distinct > len(text) / 4 else "text"


def _is_whole(values: pl.Series) -> bool:
    return ((values == values.floor()) & (values.abs() < 2.0**63)).all()


def holds_numbers(numbers: Numbers) -> bool:
    """Whether most of the filled cells are numbers."""
    return numbers.values.count() > len(numbers.strays)


def kind_of(cells: pl.Series, numbers: Numbers) -> Kind:
    """What a column holds."""
    if not numbers.values.count() and not len(numbers.strays):
        return "empty"
    if not holds_numbers(numbers):
        return _text_kind(cells)
    values = numbers.values.drop_nulls()
    sample = spread_sample(cells)
    if not cells.dtype.is_float() and sample.cast(pl.String).str.contains(r"^\d{16,}$").all():
        return "identifier"  # longer than a float, or any measurement
    kind: Kind = "number"
    if values.min() == values.max():
        kind = "constant"
    elif _is_whole(values[:100]) and _is_whole(values):
        kind = _whole_kind(cells, values)
    has_many_words = len(numbers.strays) > max(len(values) / 10, 1)
    return _text_kind(cells) if has_many_words and kind in ("constant", "code") else kind
