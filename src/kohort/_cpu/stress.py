"""The stress of a map and its gradient, in one vector pass over pairs.

A pair's term is ``(d - δ)² / δ**power`` times both masses, for map distance d and dissimilarity δ.
Coordinates are stored axis by axis and scaled to about 1. A δ of 0 marks a lane with no pair.
"""

from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.memory import LANES, aligned_zeros, lanes, load, peek, round_up, store
from kohort._cpu.simd import fma, sqrt, total, where, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._types import Floats, Index, Integers

ALIGNMENT = 2 * LANES
_TINY = 1e-28  # keeps the direction between points that coincide at 0 rather than NaN
_MOST_PARTS = 16
_PART_ROWS = 128
_PAIR_CYCLES = 16 / LANES
_PLACING_STEPS = 100
_PLACING_TOL = 1e-5


class Anchors(NamedTuple):
    """Points on the map, padded to `ALIGNMENT` with massless ones."""

    coordinates: Floats
    masses: Floats
    power: int
    axes: tuple[int, ...]
    """Only its length counts: as part of the type, it unrolls the loops over axes."""


def anchors(Y: Floats, masses: Floats, power: int, dtype: np.dtype[Any]) -> Anchors:
    """Lay out the points `Y`, which are axes by points."""
    dims, n = Y.shape
    padded = aligned_zeros((dims + 1, round_up(n, ALIGNMENT)), dtype)
    padded[:dims, :n], padded[dims, :n] = Y, masses
    return Anchors(padded[:dims], padded[dims], power, (0,) * dims)


@inlined
def _terms(
    point: Floats,
    mass: Any,
    table: Floats,
    start: int,
    first: Index,
    to: Anchors,
    forces: Floats,
    reactions: Floats | None,
) -> Any:
    """A point's stress against the anchors from `first` on, whose δ is ``table[start + j]``.

    Half the gradient is left in the lanes of `forces`, and its opposite added to `reactions`.
    """
    room, width = len(to.masses), lanes(table, 2)
    stress = zeros(table.dtype, width)
    for axis in range(len(to.axes)):
        store(forces, axis * width, stress)
    for j in range(first, room, width):
        squares = zeros(table.dtype, width) + _TINY
        for axis in range(len(to.axes)):
            gap = peek(point, axis) - load(to.coordinates, axis * room + j, width)
            squares = fma(gap, gap, squares)
        d, delta = sqrt(squares), load(table, start + j, width)
        divisor = d if to.power == 0 else d * delta if to.power == 1 else d * delta * delta
        force = where(delta > 0, (d - delta) * (load(to.masses, j, width) * mass) / divisor, 0)
        stress = fma(force * d, d - delta, stress)
        for axis in range(len(to.axes)):
            push = force * (peek(point, axis) - load(to.coordinates, axis * room + j, width))
            store(forces, axis * width, load(forces, axis * width, width) + push)
            if reactions is not None:
                store(reactions, axis * room + j, load(reactions, axis * room + j, width) - push)
    return total(stress)


@kernel
def _all_pairs(
    tickets: Integers,
    worker: int,
    table: Floats,
    starts: Integers,
    points: Anchors,
    scratch: Floats,
    gradients: Floats,
    stresses: Floats,
) -> None:
    width, point, forces = lanes(table, 2), scratch[worker, 0], scratch[worker, 1]
    for part in claimed(tickets, len(gradients), 1):
        gradient, stress = gradients[part], 0.0
        for i in range(part, len(starts), len(gradients)):
            for axis in range(len(points.axes)):
                point[axis] = points.coordinates[axis, i]
            first, mass = i - i % width, points.masses[i]
            stress += _terms(point, mass, table, starts[i], first, points, forces, gradient)
            for axis in range(len(points.axes)):
                gradient[axis, i] += total(load(forces, axis * width, width))
        stresses[part] = stress


def stress_and_gradient(
    table: Floats, starts: Integers, points: Anchors, threads: int
) -> tuple[float, Floats]:
    """Over all pairs i < j. ``table[starts[i] + j]`` is δ, and 0 back to a whole `ALIGNMENT`."""
    n, dims = len(starts), len(points.axes)
    parts = min(_MOST_PARTS, -(-n // _PART_ROWS))
    gradients = aligned_zeros((parts, *points.coordinates.shape), table.dtype)
    scratch, stresses = aligned_zeros((threads, 2, dims * ALIGNMENT), table.dtype), np.zeros(parts)
    args = table, starts, points, scratch, gradients, stresses
    share(_all_pairs, *args, threads=min(parts, threads), work=n * n / 2 * _PAIR_CYCLES)
    return float(stresses.sum()), 2 * gradients.sum(axis=0, dtype=np.float64)[:, :n]


@kernel
def _place(
    tickets: Integers,
    worker: int,
    table: Floats,
    safe_steps: Floats,
    to: Anchors,
    scratch: Floats,
    Y: Floats,
) -> None:
    width, dims = lanes(table, 2), len(to.axes)
    trial, forces, slope = scratch[worker, 0], scratch[worker, 1], scratch[worker, 2]
    for row in claimed(tickets, len(Y), 1):
        least, step, safe = np.inf, 0.0, safe_steps[row]
        for _ in range(_PLACING_STEPS):
            for axis in range(dims):
                trial[axis] = Y[row, axis] - step * slope[axis] if step else Y[row, axis]
            stress = _terms(trial, 1, table, row * table.shape[1], np.intp(0), to, forces, None)
            if not stress < least:
                if step <= safe:
                    break
                step = max(step / 4, safe)
                continue
            moved = bent = 0.0
            for axis in range(dims):
                move, force = trial[axis] - Y[row, axis], total(load(forces, axis * width, width))
                moved, bent = moved + move * move, bent + move * (force - slope[axis])
                Y[row, axis], slope[axis] = trial[axis], force
            if step > safe and least - stress <= _PLACING_TOL * stress:
                break
            least = stress
            step = max(moved / bent, safe) if step and bent > 0 else max(4 * step, safe)


def place(table: Floats, safe_steps: Floats, to: Anchors, Y: Floats, threads: int) -> None:
    """Move each row of `Y` down its own stress against fixed anchors.

    Steps are Barzilai and Borwein's (1988), or at least the row's safe one, which never overshoots.
    """
    scratch = aligned_zeros((threads, 3, len(to.axes) * ALIGNMENT), table.dtype)
    work = 10 * table.size * _PAIR_CYCLES
    share(_place, table, safe_steps, to, scratch, Y, threads=threads, work=work)
