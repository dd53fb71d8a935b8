"""Sammon's mapping (1969): the start, the descent, and placing rows among mapped landmarks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kohort._algorithms.distinct import distinct
from kohort._algorithms.driver import Run, Stopping, drive
from kohort._algorithms.eigen import leading_axes
from kohort._algorithms.lbfgs import Descent, descend
from kohort._algorithms.presentation import evenly_by_weight
from kohort._algorithms.stress import SAME, Stress, distances, precision_for, unit_of
from kohort._cpu import stress as kernels
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

_SCALING_ROWS = 512
_FAR = 1e4  # times the size of the map
_BLOCK_VALUES = 1 << 19


class Landmarks(NamedTuple):
    """Where some rows lie on the map, and how many rows each stands for."""

    embedding: Floats
    weights: Floats


def representatives(
    rows: MemoryRows, all_up_to: int, count: int, rng: np.random.Generator
) -> tuple[Integers, Floats, bool]:
    """The distinct rows, or about `count` if they are too many; their weights; whether all."""
    indices, weights = distinct(rows)
    if len(indices) <= all_up_to:
        return indices, weights, True
    # A row heavy enough to be drawn twice is taken once for certain, so that draws are not wasted.
    chances = np.minimum(weights * (count / weights.sum()), 1)
    for _ in range(20):
        chances = np.minimum(chances * (count / chances.sum()), 1)
    drawn = np.unique(evenly_by_weight(chances, count, rng.random()))
    return indices[drawn], weights[drawn] / chances[drawn], False


def classical_scaling(stress: Stress, dims: int) -> Floats:
    """Torgerson's (1952) map of the kept rows. Of many, Gower's formula adds most."""
    points = stress.rows.take(stress.kept)
    chosen = np.linspace(0, len(points) - 1, min(len(points), _SCALING_ROWS)).round().astype(int)
    table = distances(stress.rows, points, points[chosen], stress.metric)
    table /= stress.unit
    table *= table
    shares = stress.weights[chosen] / stress.weights[chosen].sum()
    table -= np.einsum("ij,j->i", table, shares)[:, None]
    table -= np.einsum("ij,i->j", table[chosen], shares)
    roots = np.sqrt(shares)
    products = -0.5 * table[chosen] * roots * roots[:, None]
    axes = leading_axes(lambda basis: products @ basis, len(chosen), dims)
    values = np.einsum("ij,ij->i", axes, axes)
    axes *= -0.5 * roots / np.where(values > 0, values, 1)[:, None]
    return np.einsum("ij,aj->ia", table, axes) * stress.unit


def _parted(Y: Floats, finest: float) -> Floats:
    """Jitter rows that start at one point: by symmetry, they might never separate."""
    cells = np.rint(Y / (finest / 100)) + 0.0
    _, cell, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    jitter = np.random.default_rng(0).normal(scale=finest / 10, size=Y.shape)
    return Y + jitter * (counts[cell.ravel()] > 1)[:, None]


def sammon(
    stress: Stress, start: Floats, stopping: Stopping, progress: str | None
) -> tuple[Landmarks, Run[Descent]]:
    """Descend from a map of the kept rows. The result is centred on the origin."""
    start = (start - start.mean(axis=0)) / stress.unit
    if not 1 / _FAR < (extent := np.abs(start).max() or 1) < _FAR:  # a start in other units
        start /= extent
    start = _parted(start, stress.finest)
    states = descend(stress, np.ascontiguousarray(start.T), stress.safe_steps, stress.floor)
    run = drive(states, stopping, progress)
    Y = run.state.point.T * stress.unit
    return Landmarks(np.ascontiguousarray(Y - Y.mean(axis=0)), stress.weights), run


def place(
    measure: Callable[[Integers], Floats], rows: Integers, on: Landmarks, power: int, threads: int
) -> Floats:
    """The position of least stress for each of some rows, with the landmarks held still.

    `measure` gives a new table from rows to the landmarks. A row starts at its nearest landmark,
    and stays there if it repeats it.
    """
    n, unit = len(on.weights), unit_of(float(np.abs(on.embedding).max()))
    masses = on.weights / on.weights.mean()
    positions, size = np.empty((len(rows), on.embedding.shape[1])), _BLOCK_VALUES // n + 1
    for first in range(0, len(rows), size):
        table, out = measure(rows[first : first + size]), positions[first : first + size]
        nearest = table.argmin(axis=1)
        out[:] = on.embedding[nearest]
        gaps = table[np.arange(len(table)), nearest] / unit
        is_new, dtype = gaps > SAME, precision_for(n, 1 / max(gaps.max(), 1))
        fixed = kernels.anchors(on.embedding.T / unit, masses, power, dtype)
        padded = np.zeros((np.count_nonzero(is_new), len(fixed.masses)), dtype)
        np.multiply(table if is_new.all() else table[is_new], 1 / unit, out=padded[:, :n])
        ties = np.einsum("ij,j->i", padded[:, :n] ** -power, fixed.masses[:n])
        Y = out[is_new] / unit
        kernels.place(padded, 1 / ties.astype(np.float64), fixed, Y, threads)
        out[is_new] = Y * unit
    return positions
