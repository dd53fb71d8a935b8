"""A self-organizing map's parameters, checked, with the gaps filled from the data."""

import math
from typing import Any

import numpy as np

from kohort._algorithms.lattice import LATTICE_METRICS, TOPOLOGIES, Lattice
from kohort._algorithms.seeding import seed
from kohort._algorithms.som_plan import Survey
from kohort._memory import require_memory
from kohort._metrics import Metric
from kohort._types import Floats
from kohort.estimators._input import checked_centres
from kohort.estimators._parameters import one_of, real_number, whole_number

INITS = ("pca", "random", "uniform")
_CODEBOOK_COPIES = 12


def is_auto(value: Any) -> bool:
    """Whether a parameter is left to the data."""
    return value is None or (isinstance(value, str) and value == "auto")


def checked_shape(som: Any, survey: Survey, least: tuple[int, int]) -> tuple[int, ...]:
    """The number of units along each axis. An automatic shape has no fewer than `least`."""
    shape, d = som.shape, survey.rows.shape[1]
    if is_auto(shape):
        if not isinstance(som.init, str):
            shape = np.shape(som.init)[:-1]
        else:
            shape = survey.shape(even_rows=som.topology == "hexagonal" and bool(som.toroidal))
            shape = max(shape, least, key=math.prod)
    sides = shape if isinstance(shape, tuple | list | np.ndarray) and len(shape) else [shape]
    shape = tuple(whole_number("Each side of shape, as in (12, 8),", side) for side in sides)
    size = 8 * (_CODEBOOK_COPIES * math.prod(shape) * (d + 8) + max(shape) ** 2)
    require_memory(size, f"A map of shape {shape}", "Choose a smaller shape.")
    return shape


def checked_lattice(som: Any, shape: tuple[int, ...]) -> Lattice:
    """The lattice that the parameters describe."""
    hexagonal = one_of("topology", som.topology, TOPOLOGIES) == "hexagonal"
    toroidal = bool(one_of("toroidal", som.toroidal, (False, True)))
    if hexagonal and len(shape) != 2:
        raise ValueError(f"A hexagonal map has two sides, but shape is {shape}.")
    if hexagonal and toroidal and shape[0] % 2:
        raise ValueError(
            f"A hexagonal torus closes only with an even number of rows, but shape is {shape}."
        )
    metric = one_of("lattice_metric", som.lattice_metric, LATTICE_METRICS)
    return Lattice(shape, hexagonal, toroidal, metric)


def checked_span(name: str, value: Any, most: float = math.inf) -> tuple[float, float]:
    """The start and the end of a schedule. One number is a constant."""
    ends = list(value) if isinstance(value, tuple | list | np.ndarray) else [value, value]
    if len(ends) != 2:
        raise ValueError(f"{name} must be 'auto', a number or (start, end); got {value!r}.")
    start, end = (real_number(name, number) for number in ends)
    if max(start, end) > most:
        raise ValueError(f"{name} must be at most {most}; got {value!r}.")
    return start, end


def starting_codebook(
    init: Any, survey: Survey, lattice: Lattice, metric: Metric, rng: np.random.Generator
) -> Floats:
    """Units by columns."""
    rows, k = survey.rows, len(lattice)
    if not isinstance(init, str):
        flat = np.reshape(init, (k, -1)) if np.shape(init)[:-1] == lattice.shape else init
        return checked_centres(flat, k, rows.shape[1], metric)
    if one_of("init", init, INITS) == "random" or metric == "hamming":
        drawn = seed(rows, min(k, len(rows)), "random", metric, rng)
        return np.resize(drawn, (k, rows.shape[1]))
    codebook = survey.principal_grid(lattice) if init == "pca" else seed(rows, k, init, metric, rng)
    if metric == "cosine":  # a unit at the origin would have no direction
        codebook[~codebook.any(axis=1)] = seed(rows, 1, "first", metric, rng)
    return codebook
