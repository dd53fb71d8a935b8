"""The section that shows a self-organizing map."""

import math
from functools import partial
from typing import TYPE_CHECKING

from kohort import plot
from kohort._types import Array, Floats
from kohort.report.parts import Picture, Section

if TYPE_CHECKING:
    from kohort.estimators.som import SelfOrganizingMap


def map_section(som: "SelfOrganizingMap", X: Floats, classes: dict[str, Array]) -> Section:
    """The map, and over it each of some columns that name the rows' `classes`."""
    pictures = [
        Picture(partial(plot.u_matrix, som), "Pale basins are groups; dark ridges part them."),
        Picture(
            partial(plot.hits, som, None), "The rows that each unit wins. Grey units win none."
        ),
        *(
            Picture(partial(plot.class_map, som, X, labels), f"The commonest {name} at each unit.")
            for name, labels in classes.items()
        ),
        Picture(partial(plot.lattice, som, X), "The units and their links, over the rows."),
    ]
    return Section("The map", pictures)


def planes_section(som: "SelfOrganizingMap", names: list[str], values: Floats) -> Section:
    """Each column across the map. `values` is the codebook in the columns' own units."""
    across = math.ceil(math.sqrt(min(len(names), 24)))
    size = 2.3 * across, 2.1 * math.ceil(min(len(names), 24) / across)
    caption = "Columns whose pictures are alike rise and fall together."
    draw = partial(plot.component_planes, som, names, values)
    return Section("Each column across the map", [Picture(draw, caption, size)])
