"""The sections that explain a table's groups."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from matplotlib.colors import to_hex

from kohort import plot, scores
from kohort._types import Floats, Integers, MatrixLike
from kohort.explanation.groups import Group
from kohort.explanation.wording import percent, profile_rows, rule_sentence
from kohort.report.parts import Card, Facts, Grid, Part, Picture, Section, Text

if TYPE_CHECKING:
    from kohort.preparation import Preparation
    from kohort.selection import ChoiceOfK

_SILHOUETTE_ROWS = 10_000
_MOST_COLUMNS = 60


def _steadiness(overlap: float) -> str:
    word = "stable" if overlap >= 0.75 else "doubtful" if overlap >= 0.5 else "unstable"
    return f"{overlap:.2f} ({word})"


def _card(group: Group, at: int, n_rows: int, overlap: float | None) -> Card:
    facts: dict[str, object] = {"Set apart by": group.sets_apart or "no single column"}
    if group.rule:
        facts["Rule"] = rule_sentence(group.rule, "\n")
    if overlap is not None:
        facts["Stability"] = _steadiness(overlap)
    size = f"{group.size:,} row{'s' * (group.size > 1)} ({percent(group.size / n_rows)})"
    return Card(f"Group {group.label}: {size}", [Facts(facts)], to_hex(f"C{at}"))


def cards_section(
    groups: Sequence[Group], labels: Integers, overlaps: Mapping[int, float], n_rows: int = 0
) -> Section:
    """A card for each group, in the colour that the pictures give it.

    `n_rows` counts the whole table, if `labels` are a sample's.
    """
    names = np.unique(labels).tolist()
    parts: list[Part] = [
        _card(group, names.index(group.label), n_rows or len(labels), overlaps.get(group.label))
        for group in groups
    ]
    if len(groups) < len(names):
        parts.append(Text(f"These are the largest {len(groups)} of {len(names):,} groups."))
    if overlaps:
        meaning = "1 if the group comes back whole each time that half of the rows are clustered"
        parts.append(Text(f"Stability is {meaning}, and below 0.5 if it dissolves."))
    return Section("What sets each group apart", parts)


def profile_section(groups: Sequence[Group], preparation: "Preparation") -> Section:
    """Each column in each group, tinted by its distance from the whole table."""
    rows = profile_rows(groups, preparation, _MOST_COLUMNS)
    shades = [[*(group.profile[name].contrast / 1.5 for group in groups), 0] for name in rows]
    header = ["Column", *(f"Group {group.label}" for group in groups), "All"]
    caption = (
        "Means, in each column's own units; for categories, the commonest value. "
        "Red is above the whole table, and blue below."
    )
    if len(rows) < len(groups[0].profile):
        caption += f" These are the {len(rows)} columns that differ most."
    return Section("Profiles", [Grid(header, list(rows.values()), caption, shades)])


def typical_section(
    groups: Sequence[Group], cells: pl.DataFrame, positions: Integers | None = None
) -> Section:
    """The rows nearest each group's centre, as the file has them. A sample has `positions`."""
    places = np.arange(len(cells)) if positions is None else positions
    names = cells.columns[:_MOST_COLUMNS]
    rows = [
        [
            group.label,
            row + 1,
            *(
                "" if c is None else str(c)[:80]
                for c in cells.row(int(places.searchsorted(row)))[: len(names)]
            ),
        ]
        for group in groups
        for row in group.typical
    ]
    caption = "The rows nearest each group's centre, counted from the first row of data."
    return Section("Typical rows", [Grid(["Group", "Row", *names], rows, caption, wraps=False)])


def view_section(X: Floats, labels: Integers, points: MatrixLike = None) -> Section:
    """A flat view of the rows, or of `points` that stand for them, and their silhouettes."""
    points = X if points is None else points
    parts = [
        Picture(lambda ax: plot.groups(points, labels, ax), "The rows, seen in two dimensions.")
    ]
    rows = np.random.default_rng(0).permutation(len(X))[:_SILHOUETTE_ROWS]
    if 1 < len(np.unique(labels[rows])) < min(len(rows), 51):
        widths = scores.silhouette_samples(X[rows], labels[rows])
        caption = (
            f"Silhouettes, {widths.mean():.2f} on average. A row near 1 sits well in its group; "
            "one near 0 lies between groups."
        )
        parts.append(Picture(lambda ax: plot.silhouettes(widths, labels[rows], ax), caption))
    return Section("How well they separate" if len(parts) > 1 else "The rows", parts)


def choice_section(choice: "ChoiceOfK") -> Section:
    """The recommendation, and each criterion's curve."""
    alone = [replace(choice, scores={name: curve}) for name, curve in choice.scores.items()]
    curves = [
        Picture(partial(plot.choice_of_k, one), "", (3.8, 2.6))
        for one in alone
        if "gap_error" not in one.scores
    ]
    key = "The dashed line is the recommendation; a ring is what that criterion alone would pick."
    return Section("How many groups", [Text(f"{choice.verdict} {key}"), *curves])
