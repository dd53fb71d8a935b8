"""Each group's size, profile, traits, rule and typical rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.base import clone

from kohort._types import Floats, Integers, MatrixLike
from kohort.explanation.novelty import distances_to
from kohort.explanation.rules import Rule, find_rule
from kohort.explanation.wording import percent, readable
from kohort.preparation import Column, Preparation
from kohort.preparation.frames import side_by_side

MOST_GROUPS = 50
_NOTABLE = 0.5  # standard deviations from the other rows
_RULE_COLUMNS = 12
_CANDIDATES = 10_000  # for a large group's typical rows


@dataclass(frozen=True)
class Trait:
    """One column in one group, beside the whole table."""

    column: str
    value: float | None
    """The mean, the median if the column takes a logarithm, or the share that has `level`."""
    overall: float
    contrast: float
    """How many standard deviations the group lies above the whole table."""
    level: str | None = None
    """For a category or a code, the group's commonest value."""

    def __str__(self) -> str:
        if self.level is not None:
            shares = f"{percent(self.value or 0)}; overall {percent(self.overall)}"
            return f"{self.column} is {self.level} ({shares})"
        side = "high" if self.contrast > 0 else "low"
        return f"{side} {self.column} ({readable(self.value)}; overall {readable(self.overall)})"


@dataclass(frozen=True)
class Group:
    """What `explain` says about one group.

    Attributes
    ----------
    label : int
    size : int
    profile : dict
        A `Trait` for each column that is compared or describes the groups, in its own units.
    sets_apart : list of Trait
        The compared columns that differ most from the other rows, then the describing ones.
    rule : Rule or None
        Up to three conditions, with their ``precision`` and ``recall``.
    typical : list of int
        The positions of the rows nearest the group's centre, those without gaps first.
    """

    label: int
    size: int
    profile: dict[str, Trait]
    sets_apart: list[Trait]
    rule: Rule | None
    typical: list[int]


def _level_traits(cells: pl.Series, members: list[Integers]) -> Iterator[Trait]:
    levels = cells.drop_nulls().unique().sort().to_list()
    codes = cells.replace_strict(levels, range(len(levels)), default=len(levels)).to_numpy()
    overall = np.bincount(codes, minlength=len(levels)) / len(cells)
    for rows in members:
        shares = np.bincount(codes[rows], minlength=len(levels))[: len(levels)] / len(rows)
        top = int(shares.argmax())
        share, usual = float(shares[top]), float(overall[top])
        contrast = (share - usual) / ((usual * (1 - usual)) ** 0.5 or 1) if share else 0.0
        level = levels[top] if cells.dtype == pl.String else f"{levels[top]:.15g}"
        yield Trait(cells.name, share or None, usual, contrast, level)


def _number_traits(column: Column, cells: pl.Series, members: list[Integers]) -> Iterator[Trait]:
    x = cells.to_numpy()
    typical = np.mean if column.log_unit is None else np.median
    known = x[~np.isnan(x)] if cells.has_nulls() else x
    overall, unskewed = float(typical(known)), column.unskewed(known)
    centre, deviation = unskewed.mean(), unskewed.std() or 1
    for rows in members:
        own = x[rows]
        own = own[~np.isnan(own)] if cells.has_nulls() else own
        contrast = float((column.unskewed(own).mean() - centre) / deviation) if len(own) else 0.0
        yield Trait(cells.name, float(typical(own)) if len(own) else None, overall, contrast)


def _traits(column: Column, cells: pl.Series, members: list[Integers]) -> list[Trait]:
    if column.kind == "category" or (column.kind == "code" and column.use != "distance"):
        return list(_level_traits(cells, members))
    return list(_number_traits(column, cells, members))


def _typical(X: Floats, rows: Integers, has_gaps: Floats) -> list[int]:
    rows = rows[:: -(-len(rows) // _CANDIDATES)]
    own = X[rows]
    distances = distances_to(own, own.mean(axis=0))
    distances[has_gaps[rows]] += distances.max() + 1
    nearest = np.argpartition(distances, min(2, len(rows) - 1))[:3]
    return rows[nearest[distances[nearest].argsort()]].tolist()


def describe(
    preparation: Preparation, values: pl.DataFrame, X: Floats, labels: Integers
) -> list[Group]:
    """`explain`, for a table that is already prepared."""
    names, sizes = np.unique(labels, return_counts=True)
    names = np.sort(names[np.argsort(-sizes, kind="stable")[:MOST_GROUPS]])
    members = [np.flatnonzero(labels == name) for name in names]
    shown = [column for column in preparation.decisions() if column.use != "none"]
    traits = side_by_side(lambda c: _traits(c, values[c.name], members), shown, rows=len(X))
    compared = values.select(pl.selectors.by_name(preparation.columns_))
    has_gaps = compared.select(pl.any_horizontal(pl.all().is_null())).to_series().to_numpy()
    rng, groups, is_compared = np.random.default_rng(0), [], set(preparation.columns_)
    for at, (name, rows) in enumerate(zip(names.tolist(), members, strict=True)):
        profile = {own[at].column: own[at] for own in traits}
        ranked = sorted(profile.values(), key=lambda trait: -abs(trait.contrast))
        least = _NOTABLE * (1 - len(rows) / len(labels)) or np.inf
        notable = [t for t in ranked if (t.contrast if t.level else abs(t.contrast)) >= least]
        apart = [t for t in notable if t.column in is_compared][:4]
        apart += [t for t in notable if t.column not in is_compared][:2]
        leading = [t.column for t in ranked if t.column in is_compared][:_RULE_COLUMNS]
        rule = find_rule(pl.DataFrame(values[c] for c in leading), labels == name, rng)
        groups.append(Group(name, len(rows), profile, apart, rule, _typical(X, rows, has_gaps)))
    return groups


def explain(
    table: MatrixLike, labels: MatrixLike, preparation: Preparation | None = None
) -> list[Group]:
    """Say what sets each group apart, in the table's own units.

    Parameters
    ----------
    table : data frame or array
        The rows as they were before preparation.
    labels : array of shape (n_samples,)
        Each row's group. Of more than 50 groups, the largest 50 are explained.
    preparation : Preparation, optional
        Its parameters choose the columns; it is not changed.

    Examples
    --------
    >>> import polars as pl
    >>> table = pl.DataFrame({"kg": [1.0, 1.2, 1.4, 8.0, 8.2, 8.4]})
    >>> light, heavy = explain(table, [0, 0, 0, 1, 1, 1])
    >>> print(heavy.sets_apart[0])
    high kg (8.2; overall 4.7)
    >>> heavy.rule.precision, heavy.typical[0]
    (1.0, 4)
    """
    own = Preparation() if preparation is None else clone(preparation)
    values, labels = own.fit_read(table), np.asarray(labels)
    if labels.shape != (len(values),):
        raise ValueError(f"labels has shape {labels.shape}, but the table has {len(values)} rows.")
    return describe(own, values, own.matrix(values), labels)
