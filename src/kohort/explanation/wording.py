"""Numbers, rules and profiles as people read them."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kohort.explanation.groups import Group
    from kohort.explanation.rules import Rule
    from kohort.preparation import Preparation


def readable(value: object) -> str:
    """A cell as text: floats to four digits, thousands grouped, and nothing for a gap."""
    if isinstance(value, Integral):
        return f"{int(value):,}" if abs(int(value)) >= 10_000 else str(value)
    if not isinstance(value, Real):
        return "" if value is None else str(value)
    number = float(value)
    if math.isnan(number):
        return ""
    return readable(round(number)) if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def percent(share: float) -> str:
    """A share in whole percent, which is 0% or 100% only if it is exactly so."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def rule_sentence(rule: "Rule", separator: str = " ") -> str:
    """A rule with its precision and recall."""
    figures = f"right for {percent(rule.precision)} of the rows it picks"
    return f"{rule}{separator}({figures}; picks {percent(rule.recall)} of the group)"


def profile_rows(
    groups: Sequence["Group"], preparation: "Preparation", most: int
) -> dict[str, list[str]]:
    """For the columns that differ most: a title, each group's value, and the whole table's."""
    contrast = {
        name: max(abs(group.profile[name].contrast) for group in groups)
        for name in groups[0].profile
    }
    kept = set(sorted(contrast, key=lambda name: -contrast[name])[:most])
    rows = {}
    for column in preparation.decisions("distance") + preparation.decisions("description"):
        if column.name in kept:
            traits = [group.profile[column.name] for group in groups]
            title = column.name + " (median)" * (column.log_unit is not None)
            if traits[0].level is None:
                cells = [readable(trait.value) for trait in traits] + [readable(traits[0].overall)]
            else:
                cells = [f"{t.level} ({percent(t.value)})" if t.value else "" for t in traits] + [
                    ""
                ]
            rows[column.name] = [title, *cells]
    return rows
