"""Whether new rows resemble those that a model was fitted on."""

import math
from typing import TypedDict

import numpy as np
import polars as pl

from kohort._types import Array, Floats, Integers
from kohort.explanation.wording import percent, readable
from kohort.preparation import Column

_BATCH = 2**16


class Reach(TypedDict):
    """A ball around each group, outside which hardly any of its rows would fall."""

    centers: Floats
    radii: Floats


def distances_to(X: Floats, centre: Floats) -> Floats:
    """Each row's distance to one point."""
    offsets = X - centre
    return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))


def measure_reach(X: Floats, labels: Integers | None = None) -> Reach:
    """The reach of each group, or of all the rows as one."""
    groups = [X] if labels is None else (X[labels == label] for label in np.unique(labels))
    centres, radii, sizes = [], [], []
    for rows in groups:
        centres.append(rows.mean(axis=0))
        radii.append(1.5 * np.quantile(distances_to(rows, centres[-1]), 0.99))
        sizes.append(len(rows))
    # A few rows say little about their group's width, so a small group borrows the usual one.
    least = np.where(np.array(sizes) < 30, np.average(radii, weights=sizes), 0)
    return {"centers": np.array(centres), "radii": np.maximum(radii, least) * (1 + 1e-9) + 1e-12}


def far_rows(X: Floats, reach: Reach) -> Array:
    """Whether each row lies outside every group's reach."""
    far = np.ones(len(X), bool)
    for first in range(0, len(X), _BATCH):
        rows = np.arange(first, min(first + _BATCH, len(X)))
        for centre, radius in zip(reach["centers"], reach["radii"], strict=True):
            is_near = distances_to(X[rows], centre) <= radius
            far[rows[is_near]] = False
            rows = rows[~is_near]
    return far


def shift_of(column: Column, values: pl.Series) -> str | None:
    """A sentence on how a column differs from what the model saw, if it plainly does.

    New rows may all come from one group, so only a move out of the known range counts.
    """
    name, known = f"Column {column.name!r}", values.drop_nulls()
    if len(known) < len(values) / 2:
        return f"{name} is empty in {len(values) - len(known):,} of {len(values):,} rows."
    if not column.is_numeric:
        new = known.filter(~known.is_in(column.levels))
        return (
            f"{name} has {new[0]!r} and other new values in {len(new):,} rows."
            if len(new)
            else None
        )
    if not column.quantiles:
        return None
    low, _, then, _, high = column.quantiles
    x = known.to_numpy()
    now, outside = float(np.median(x)), float(((x < low) | (x > high)).mean())
    # Skewed amounts reach down to 0, so a smaller unit leaves them in range but far from usual.
    typical = column.quantiles[1] / 20, column.quantiles[3] * 20
    is_rescaled = low >= 0 and len(x) >= 5 and then > 0 and not typical[0] <= now <= typical[1]
    if not is_rescaled and outside < (0.3 if len(x) >= 20 else 0.5):
        return None
    sentence = (
        f"{name} has shifted: its median is {readable(now)}, but was {readable(then)} when the "
        f"model was fitted, and {percent(outside)} of its values are outside the range seen then "
        f"({readable(low)} to {readable(high)})."
    )
    is_factor = now * then > 0 and abs(math.log(now / then)) > math.log(1.5)
    return sentence + " Has its unit changed?" * is_factor
