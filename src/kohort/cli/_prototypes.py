"""A model's prototypes in the terms of its table."""

from typing import Any

import numpy as np

from kohort._types import Array, Floats, Integers
from kohort.preparation import Preparation


def in_own_units(preparation: Preparation, points: Floats) -> tuple[list[str], Floats]:
    """The names of the matrix's columns, and points with the scaling and logarithms undone."""
    names, values = list[str](), points.astype(np.float64)
    for column in preparation.decisions("distance"):
        if column.is_numeric:
            x = values[:, len(names)] * column.scale + column.center
            if column.log_unit is not None:
                x = np.sign(x) * np.expm1(np.abs(x)) * column.log_unit
            values[:, len(names)] = x
        names += column.features
    return names, values


def unit_columns(som: Any, units: Integers) -> dict[str, Array]:
    """The new columns for rows with these winners on a map."""
    places = np.unravel_index(units, som.shape_)
    names = ["row", "column"] if len(places) == 2 else range(1, len(places) + 1)
    return {"unit": units} | {f"map_{name}": at for name, at in zip(names, places, strict=True)}
