"""The transformer that decides each column's use and makes the matrix."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kohort._memory import require_memory
from kohort._types import Array, Floats, MatrixLike
from kohort.estimators._parameters import one_of
from kohort.preparation.cells import Numbers, levels_of, read_numbers, respelled, words
from kohort.preparation.columns import Column, gap_code
from kohort.preparation.frames import as_frame, find_columns, listed, readable, side_by_side
from kohort.preparation.kinds import holds_numbers, kind_of
from kohort.preparation.misfits import report_lost_numbers, report_misfits, require_numbers

Names = Sequence[str] | None

MOST_LEVELS_ON_REQUEST = 1000
_BATCH = 8000
_REASONS = {"identifier": "an identifier", "text": "free text", "date": "a date"}


class Preparation(TransformerMixin, BaseEstimator):
    """Turn a table, as people keep them, into a matrix in which distances make sense.

    Identifiers, free text, dates and constants are left out. Categories, and whole-number codes
    with few values, only describe the groups, unless little else is there. Gaps are filled,
    strongly skewed amounts get a logarithm, and numbers are scaled. Cells may be text.

    Parameters
    ----------
    columns : list of str, optional
        The columns of the distance, in place of the automatic choice.
    include, exclude : list of str, optional
        Columns to add to the distance, and columns to leave out altogether.
    numeric, categorical : list of str, optional
        Columns to take as plain numbers or as categories, whatever they look like.
    log : "auto" or list of str, default="auto"
        The columns that get a logarithm. ``"auto"`` takes those with no negative value and a
        skewness above 2, unless `scale` is ``"none"``.
    fill : {"median", "mean", "none"}, default="median"
        What stands in for a gap; ``"none"`` refuses gaps. A gap in a category matches no level.
    scale : {"standard", "robust", "none"}, default="standard"
        By mean and standard deviation, by median and interquartile range, or not at all.
    decimal : {".", ","}, optional
        The decimal mark of numbers written as text; by default, the one that the cells prove.

    Attributes
    ----------
    columns_ : list of str
        The columns of the distance.
    plan_ : list of dict
        Every decision, a dictionary a column; `decisions` gives them as `Column` objects.

    Examples
    --------
    >>> import polars as pl
    >>> from kohort import Preparation
    >>> table = pl.DataFrame({"id": [7, 8, 9], "kg": ["1,5", "NA", "2,5"], "cm": [10, 30, 20]})
    >>> preparation = Preparation().fit(table)
    >>> preparation.columns_
    ['kg', 'cm']
    >>> preparation.transform(table)[:, 0].tolist()
    [-1.0, 0.0, 1.0]
    """

    def __init__(
        self,
        columns: Names = None,
        *,
        include: Names = None,
        exclude: Names = None,
        numeric: Names = None,
        categorical: Names = None,
        log: Literal["auto"] | Names = "auto",
        fill: str = "median",
        scale: str = "standard",
        decimal: str | None = None,
    ) -> None:
        self.columns = columns
        self.include = include
        self.exclude = exclude
        self.numeric = numeric
        self.categorical = categorical
        self.log = log
        self.fill = fill
        self.scale = scale
        self.decimal = decimal

    @classmethod
    def unchanged(cls, columns: Sequence[str], decimal: str | None = None) -> Self:
        """A fitted preparation that only reads these columns as numbers, and refuses gaps."""
        plain = cls(list(columns), log=None, fill="none", scale="none", decimal=decimal)
        plain.plan_ = [asdict(Column(name, "number", "distance")) for name in columns]
        plain.columns_, plain.n_features_in_ = list(columns), len(columns)
        return plain

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Decide each column's use, and measure it. `X` is any data frame, or an array."""
        self.fit_read(X)
        return self

    def fit_transform(self, X: MatrixLike, y: object = None) -> Floats:
        """Fit, and give the matrix."""
        return self.matrix(self.fit_read(X))

    def transform(self, X: MatrixLike) -> Floats:
        """The matrix for any batch of rows. Columns are matched by name; others are ignored."""
        return self.matrix(self.read(X))

    def fit_read(self, X: MatrixLike) -> pl.DataFrame:
        """Fit, and give the clean values of the columns that are used or describe the groups."""
        one_of("fill", self.fill, ("median", "mean", "none"))
        one_of("scale", self.scale, ("standard", "robust", "none"))
        one_of("decimal", self.decimal, (None, ".", ","))
        whole = as_frame(X)
        table = readable(whole)
        numbers = read_numbers(table, self.decimal)
        plan = [
            Column(name, kind_of(table[name], numbers[name]), decimal=numbers[name].decimal)
            if name in numbers
            else Column(name, "date" if dtype.is_temporal() else "text")
            for name, dtype in whole.schema.items()
        ]
        self._choose(plan, numbers, len(whole))
        for column in plan:
            if column.use != "distance" and column.reason != "excluded" and column.name in numbers:
                report_lost_numbers(column, table[column.name], numbers[column.name])
        logged = None if self.log == "auto" else self._named("log", whole.columns)
        literal = self._named("numeric", whole.columns)
        shown, values = [column for column in plan if column.use != "none"], []
        for column in shown:
            cells, read = table[column.name], numbers[column.name]
            if column.kind == "category":
                column.levels = _levels(cells)
            elif column.name not in literal:
                column.gap_code = gap_code(read.values)
            values.append(self._clean(column, cells, read))
            column.gaps = values[-1].null_count()

        def measure(column: Column, own: pl.Series) -> None:
            if column.use == "distance" and column.is_numeric:
                automatic = None if self.scale != "none" and column.kind == "number" else False
                log = automatic if logged is None else column.name in logged
                column.measure(own, log=log, fill=self.fill, scale=self.scale)

        side_by_side(measure, shown, values, rows=len(whole))
        self.plan_ = [asdict(column) for column in plan]
        self.columns_ = [column.name for column in plan if column.use == "distance"]
        self.n_features_in_ = len(plan)
        return pl.DataFrame(values)

    def read(self, X: MatrixLike, first_row: int = 1, *, described: bool = False) -> pl.DataFrame:
        """The clean values of the distance's columns: floats or levels, with nulls for gaps.

        Messages count rows from `first_row`. `described` adds the columns that describe the groups.
        """
        used = self.decisions("distance") + (self.decisions("description") if described else [])
        whole = as_frame(X, [column["name"] for column in self.plan_])
        found = find_columns([column.name for column in used], whole.columns)
        table = readable(
            pl.DataFrame(whole[own].alias(c.name) for own, c in zip(found, used, strict=True))
        )
        if unreadable := [name for name in self.columns_ if name not in table]:
            raise ValueError(f"Column {listed(unreadable)} holds neither numbers nor words.")
        numbers = read_numbers(table, self.decimal, {c.name: c.decimal for c in used})
        for column in used:
            require_numbers(column, table[column.name], numbers[column.name], first_row)
        return pl.DataFrame(self._clean(c, table[c.name], numbers[c.name], first_row) for c in used)

    def matrix(self, values: pl.DataFrame) -> Floats:
        """Fill, transform and scale the values that `read` or `fit_read` gave."""
        used = self.decisions("distance")
        edges = np.cumsum([0, *(len(column.features) for column in used)])
        n, d = len(values), int(edges[-1])
        require_memory(8 * n * d, f"A matrix of {n:,} by {d:,}", "Use fewer columns or categories.")
        X, filled = np.empty((n, d)), [column.filled(values[column.name]) for column in used]

        def place(first: int) -> None:  # columns turn into rows within the cache
            rows = slice(first, first + _BATCH)
            lines = np.empty(X[rows].shape[::-1])
            for at, column in enumerate(used):
                column.place(filled[at][rows], lines[edges[at] : edges[at + 1]])
            X[rows] = lines.T

        side_by_side(place, range(0, n, _BATCH), rows=n)
        return X

    def decisions(self, use: str | None = None) -> list[Column]:
        """What was decided about each column, or about those with one `use`."""
        check_is_fitted(self)
        return [Column(**column) for column in self.plan_ if use in (None, column["use"])]

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """The names of the matrix's columns; a category has one for each level."""
        return np.array([name for c in self.decisions("distance") for name in c.features], object)

    def _named(self, parameter: str, present: list[str]) -> set[str]:
        names = getattr(self, parameter)
        names = [names] if isinstance(names, str) else () if names is None else names
        return set(find_columns(map(str, names), present))

    def _choose(self, plan: list[Column], numbers: dict[str, Numbers], n_rows: int) -> None:
        """Set each column's use, and its kind where the user named one."""
        present = [column.name for column in plan]
        only, include, exclude, numeric, categorical = (
            self._named(parameter, present)
            for parameter in ("columns", "include", "exclude", "numeric", "categorical")
        )
        for column in plan:
            name, read = column.name, numbers.get(column.name)
            is_wanted = name in only | include
            if name in exclude:
                column.reason = "excluded"
            elif column.kind in ("constant", "empty"):
                column.reason = column.kind
            elif is_wanted or name in numeric | categorical:
                _override(column, read, numeric=name in numeric, categorical=name in categorical)
                is_measure = name in numeric and not only
                column.use = "distance" if is_wanted or is_measure else "description"
            elif read is None or column.kind in _REASONS:
                is_opaque = read is None and column.kind == "text"
                column.reason = "neither numbers nor words" if is_opaque else _REASONS[column.kind]
            elif read.values.count() + len(read.strays) < n_rows / 2:
                column.reason = "mostly empty"
            else:
                column.use = "distance" if column.kind == "number" and not only else "description"
        if not only:
            _join_where_little_else(plan)
        if not any(column.use == "distance" for column in plan):
            reasons = [f"{c.name} ({c.reason or 'not asked for'})" for c in plan]
            raise ValueError(
                f"No column is left to compare {n_rows} sample{'s' * (n_rows != 1)} by: "
                f"{listed(reasons)}. Name the columns to use, or check the delimiter."
            )

    def _clean(self, column: Column, cells: pl.Series, read: Numbers, first: int = 1) -> pl.Series:
        if not column.is_numeric:
            values = respelled(words(cells), column.levels)
        else:
            values = read.values
            report_misfits(column, cells, read, first)
            if column.gap_code is not None:
                values = values.replace(column.gap_code, None)
        if self.fill == "none" and column.use == "distance" and values.has_nulls():
            raise ValueError(
                f"Column {column.name!r} has a gap in row {values.is_null().arg_true()[0] + first}."
                " Remove such rows, or fill them with the median or the mean."
            )
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _override(column: Column, read: Numbers | None, *, numeric: bool, categorical: bool) -> None:
    if read is None or (numeric and not read.values.count()):
        raise ValueError(f"Column {column.name!r} ({column.kind}) holds no numbers. Leave it out.")
    if categorical or not (numeric or holds_numbers(read)):
        column.kind = "category"
    elif numeric or column.kind != "code":
        column.kind = "number"


def _join_where_little_else(plan: list[Column]) -> None:
    """Let codes, then categories, into the distance, as a survey's answers must be."""
    for kind in ("code", "category"):
        used = sum(column.use == "distance" for column in plan)
        waiting = [column for column in plan if column.use == "description"]
        joining = [column for column in waiting if column.kind == kind]
        if used < min(2, len(waiting)) or (kind == "code" and len(joining) > 2 * used):
            for column in joining:
                column.use, column.reason = "distance", f"a {kind}, used as little else is there"


def _levels(cells: pl.Series) -> list[str]:
    levels = levels_of(words(cells))
    if len(levels) > MOST_LEVELS_ON_REQUEST:
        raise ValueError(
            f"Column {cells.name!r} has {len(levels):,} different values; a category can have "
            f"{MOST_LEVELS_ON_REQUEST:,}. Leave it out."
        )
    return levels
