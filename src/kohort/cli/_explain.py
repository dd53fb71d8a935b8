"""Telling what a table's groups are: on the terminal, in JSON and in a report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from kohort._types import Floats, Integers
from kohort.cli._table import Prepared
from kohort.explanation.groups import Group, describe
from kohort.explanation.wording import percent, profile_rows, rule_sentence

if TYPE_CHECKING:
    from kohort.report import Section

_BATCH = 2**16
_WIDEST_PROFILE = 8, 30  # groups and columns that a terminal can show


def label_columns(estimator: Any, X: Floats, labels: Integers) -> dict[str, Any]:
    """The new columns for a clusterer's rows. A soft one also says how sure it is."""
    if not hasattr(estimator, "predict_proba"):
        return {"cluster": labels}
    batches = (X[first : first + _BATCH] for first in range(0, len(X), _BATCH))
    sure = np.concatenate([estimator.predict_proba(batch).max(axis=1) for batch in batches])
    return {"cluster": labels, "membership": sure.round(4)}


def _as_json(group: Group) -> dict[str, Any]:
    rule = group.rule
    return {
        "cluster": group.label,
        "size": group.size,
        "profile": {
            name: trait.value if trait.level is None else {trait.level: trait.value}
            for name, trait in group.profile.items()
        },
        "sets_apart": [trait.column for trait in group.sets_apart],
        "rule": rule and {"text": str(rule), "precision": rule.precision, "recall": rule.recall},
        "typical_rows": [row + 1 for row in group.typical],
    }


def tell_groups(data: Prepared, labels: Integers) -> list[Group]:
    """Explain the groups, print that, and put `k`, `sizes` and `groups` in the JSON result."""
    run, sizes = data.run, data.excerpt.sizes if data.excerpt else np.bincount(labels)
    with run.working("Explaining"):
        groups = describe(data.preparation, data.values, data.X, labels)
    if excerpt := data.excerpt:
        groups = [
            replace(g, size=int(sizes[g.label]), typical=excerpt.positions[g.typical].tolist())
            for g in groups
        ]
    run.result |= {"k": len(sizes), "sizes": sizes.tolist(), "groups": list(map(_as_json, groups))}
    if len(groups) <= _WIDEST_PROFILE[0]:
        rows = profile_rows(groups, data.preparation, _WIDEST_PROFILE[1])
        header = ["Group", *(str(group.label) for group in groups), "All"]
        counts = ["rows", *(f"{group.size:,}" for group in groups), f"{sizes.sum():,}"]
        run.table(header, [counts, *rows.values()])
    for group in groups if len(groups) > 1 else ():
        share = percent(group.size / sizes.sum())
        run.say(f"Group {group.label}: {group.size:,} row{'s' * (group.size > 1)} ({share})")
        for trait in group.sets_apart:
            run.say(f"  {trait}")
        if group.rule:
            run.say(f"  Rule: {rule_sentence(group.rule)}")
        run.say(f"  Typical rows: {', '.join(str(row + 1) for row in group.typical)}")
    if len(groups) < np.count_nonzero(sizes):
        run.say(f"These are the largest {len(groups)} of {len(sizes):,} groups.")
    return groups


def group_sections(
    data: Prepared, labels: Integers, groups: Sequence[Group], overlaps: Mapping[int, float]
) -> list["Section"]:
    """A report's sections on the groups. `overlaps` holds their stability, if it was measured."""
    from kohort.report import groups as sections

    used = data.preparation.decisions("distance")
    is_flat = len(used) <= 2 and all(c.is_numeric and c.log_unit is None for c in used)
    points = pl.DataFrame(data.values[c.name] for c in used) if is_flat else None
    view = sections.view_section(data.X, labels, points)
    profiles = sections.profile_section(groups, data.preparation)
    if len(groups) == 1:
        return [view, profiles]
    cards = sections.cards_section(groups, labels, overlaps, data.run.result["rows"])
    positions = data.excerpt.positions if data.excerpt else None
    return [cards, profiles, view, sections.typical_section(groups, data.table.cells, positions)]
