"""The section that logs how a table was prepared."""

from collections.abc import Sequence

from kohort.preparation import Column, Preparation
from kohort.report.parts import Grid, Section, Text

_USES = {"distance": "compared", "description": "describes", "none": "left out"}
_SCALINGS = {
    "standard": "Compared numbers were scaled to mean 0 and standard deviation 1.",
    "robust": "Compared numbers were scaled to median 0 and interquartile range 1.",
    "none": "Compared numbers were left in their own units.",
}


def _notes(column: Column) -> str:
    return column.steps() or (f"a {column.kind}" if column.use == "description" else "")


def preparation_section(preparation: Preparation, notes: Sequence[str] = ()) -> Section:
    """Each column's use, and what was done to it. `notes` tell how the file was read."""
    rows = [[column.name, _USES[column.use], _notes(column)] for column in preparation.decisions()]
    text = " ".join([*notes, _SCALINGS[preparation.scale]])
    grid = Grid(["Column", "Use", "Notes"], rows, "Each column's use", folded=len(rows) > 40)
    return Section("How the table was prepared", [Text(text), grid])
