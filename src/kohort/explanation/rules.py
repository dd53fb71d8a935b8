"""A short rule that picks out one group: a few conditions, chosen greedily for their F1 score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from kohort._types import Array, Floats, Integers

_MOST_CONDITIONS = 3
_WORTHWHILE = 0.015  # the gain in F1 that pays for one more condition
_SAMPLES = 2000, 6000  # from inside the group, and from outside
_QUANTILES = np.linspace(0, 1, 41)


@dataclass(frozen=True)
class Condition:
    """A test of one column, in its own units. A gap passes no test."""

    column: str
    sign: Literal["<=", ">", "is"]
    value: float | str

    def holds(self, table: pl.DataFrame) -> Array:
        """Which rows pass."""
        cells = table[self.column]
        compare = {"<=": cells.le, ">": cells.gt, "is": cells.eq}[self.sign]
        return compare(self.value).fill_null(False).to_numpy()

    def __str__(self) -> str:
        value = self.value if isinstance(self.value, str) else f"{self.value:.15g}"
        return f"{self.column} {self.sign} {value}"


@dataclass(frozen=True)
class Rule:
    """Conditions that all hold. Its figures are measured on every row."""

    conditions: list[Condition]
    precision: float
    """The share of the rows that pass which are in the group."""
    recall: float
    """The share of the group that passes."""

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))


class _Binned:
    """A column whose rows are sorted into bins, so that all its conditions are scored at once."""

    def __init__(self, cells: pl.Series, inside: Array) -> None:
        self.name, self.is_numeric = cells.name, cells.dtype != pl.String
        self.values: list[float] | list[str]
        if self.is_numeric:
            x = cells.to_numpy()
            self.values = _round_cuts(x[inside], x[~inside])
            bins = np.where(np.isnan(x), len(self.values) + 1, np.searchsorted(self.values, x))
        else:
            self.values = cells.drop_nulls().unique().sort().to_list()
            bins = (cells.rank("dense") - 1).fill_null(len(self.values) + 1).to_numpy()
        self.bins = 2 * bins.astype(np.intp) + inside

    def best(self, weights: Floats, size: int) -> tuple[float, Condition]:
        """The best further condition on the rows with these weights, and the F1 score with it."""
        n = len(self.values)
        passing = np.bincount(self.bins, weights, 2 * n + 4).reshape(-1, 2)[: n + 1]
        if self.is_numeric:
            below = passing.cumsum(axis=0)
            passing = np.r_[below[:n], below[n] - below[:n]]
        scores = 2 * passing[:, 1] / (passing.sum(axis=1) + size)
        ties = np.flatnonzero(scores == scores.max())
        at = int(ties[len(ties) // 2])  # the middle of a gap between groups
        sign: Literal["<=", ">", "is"] = ("<=" if at < n else ">") if self.is_numeric else "is"
        return float(scores[at]), Condition(self.name, sign, self.values[at % n])


def _round_cuts(*parts: Floats) -> list[float]:
    """Thresholds at the quantiles of each part, with no more digits than its spread deserves."""
    cuts: set[float] = set()
    for x in (np.sort(part[~np.isnan(part)]) for part in parts):
        if len(x):
            at = x[(_QUANTILES * (len(x) - 1)).astype(int)].tolist()
            spread = at[30] - at[10] or at[-1] - at[0]
            digits = 1 - math.floor(math.log10(spread)) if spread else 300
            cuts.update(round(cut, digits) for cut in at)
            cuts.update(
                round(cut, digits) + 0.0 for cut in (at[0] - spread / 10, at[-1] + spread / 10)
            )
    return sorted(cuts)


def find_rule(values: pl.DataFrame, members: Array, rng: np.random.Generator) -> Rule | None:
    """A rule on the columns of `values` for the rows where `members` is true."""
    sides = np.flatnonzero(members), np.flatnonzero(~members)
    if not len(sides[1]):
        return None
    picks: Sequence[Integers] = [
        rng.choice(side, min(len(side), most), replace=False)
        for side, most in zip(sides, _SAMPLES, strict=True)
    ]
    sample, size = values[np.concatenate(picks)], len(sides[0])
    inside = np.arange(len(sample)) < len(picks[0])
    weights = np.where(inside, size / len(picks[0]), len(sides[1]) / len(picks[1]))
    columns = [_Binned(cells, inside) for cells in sample if cells.count()]

    def best_beside(others: list[Condition]) -> tuple[float, Condition]:
        passing = weights * np.all([c.holds(sample) for c in others], axis=0)
        return max((column.best(passing, size) for column in columns), key=lambda pair: pair[0])

    chosen: list[Condition] = []
    score = 0.0
    while columns and len(chosen) < _MOST_CONDITIONS:
        gained, condition = best_beside(chosen)
        trial = [*chosen, condition]
        for at in range(len(chosen)):  # earlier conditions can now be looser
            gained, trial[at] = best_beside(trial[:at] + trial[at + 1 :])
        if gained < score + _WORTHWHILE:
            break
        chosen, score = trial, gained
    passes = np.all([condition.holds(values) for condition in chosen], axis=0)
    hits, picked = int(np.count_nonzero(passes & members)), int(np.count_nonzero(passes))
    return Rule(chosen, hits / picked, hits / size) if chosen and hits else None
