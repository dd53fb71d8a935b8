"""Weighted sums of kernel values, on the tile and with no kernel matrix: a row in each lane."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.elementary import expm1
from kohort._cpu.extent import greatest_magnitude
from kohort._cpu.memory import LANES, aligned_zeros, lanes, load, round_up, store
from kohort._cpu.pairwise import working_dtype
from kohort._cpu.simd import convert, fma, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import ROWS, Products, Squares, consecutive, pack_panels, six, tile
from kohort._types import Floats, Integers

KERNELS = ("rbf", "poly", "linear")
_RBF, _POLY = KERNELS.index("rbf"), KERNELS.index("poly")
_SOURCE_BYTES = 1 << 18  # stays in the second-level cache while the panels go by
_PART = 1024
_FLOAT32_GAMMAS = 1e-30, 1e30


class Expansion(NamedTuple):
    """Point ``i`` counts ``coefficients[i, j]`` times in the sum numbered ``targets[i, j]``."""

    points: Floats
    targets: Integers
    coefficients: Floats


def new_sums(k: int, n: int) -> Floats:
    """k lines of n sums or more: an odd number of panels, so that lines differ in cache set."""
    return aligned_zeros((k, (-(-n // (2 * LANES)) | 1) * 2 * LANES), np.float64)


@inlined
def _value(measured: Any, form: tuple[int, float, int, float]) -> Any:
    kind, gamma, degree, coef0 = form
    if kind == _RBF:
        return expm1(measured * -gamma)
    if kind == _POLY:
        power = base = fma(measured, gamma, coef0)
        for _ in range(degree - 1):
            power = power * base
        return power
    return measured * -0.5


@kernel
def _add(
    tickets: Integers,
    worker: int,
    tag: Any,
    form: tuple[int, float, int, float],
    sources: Expansion,
    panels: Floats,
    sums: Floats,
) -> None:
    points, targets, coefficients = sources
    d, width, stride = points.shape[1], lanes(panels, 2), sums.shape[1]
    for panel in claimed(tickets, len(panels), 1):
        for first in range(0, len(targets), ROWS):
            start = six(zeros(panels.dtype, width))
            measured = tile(tag, start, points, consecutive(first, d), panels, panel)
            for r in range(min(ROWS, len(targets) - first)):
                value = convert(_value(measured[r], form), np.float64)
                for j in range(targets.shape[1]):
                    at = targets[first + r, j] * stride + panel * width
                    store(sums, at, fma(value, coefficients[first + r, j], load(sums, at, width)))


@dataclass(frozen=True)
class Formula:
    """One of the `KERNELS`, shifted to keep its digits: distances in feature space are the same.

    ``"rbf"`` is ``exp(-γ‖x - y‖²) - 1``, and ``"linear"`` is ``-‖x - y‖² / 2``.
    """

    name: str
    gamma: float
    degree: int
    coef0: float
    threads: int

    def diagonal(self, X: Floats) -> Floats:
        """Each row's value with itself."""
        if self.name != "poly":
            return np.zeros(len(X))
        lengths = np.einsum("ij,ij->i", X, X, dtype=np.float64)
        with np.errstate(over="ignore"):
            values = (self.gamma * lengths + self.coef0) ** self.degree
        if not np.abs(values).max() < 1e290:
            raise ValueError(
                "The polynomial kernel is beyond the range of float64. Lower gamma or degree."
            )
        return values

    def prepare(self, X: Floats, points: Floats) -> Floats:
        """Lay out rows for `add`, in a precision that suits them and `points`."""
        magnitude = max(greatest_magnitude(values, self.threads) for values in (X, points))
        dtype = working_dtype(np.result_type(X, points), magnitude)
        is_plain = self.name != "poly" and _FLOAT32_GAMMAS[0] < self.gamma < _FLOAT32_GAMMAS[1]
        return pack_panels(X, dtype if is_plain else np.dtype(np.float64))

    def add(self, panels: Floats, sources: Expansion, sums: Floats) -> None:
        """Add the values between each prepared row and the sources to `sums`."""
        d, tag = panels.shape[1], Products() if self.name == "poly" else Squares()
        form = KERNELS.index(self.name), self.gamma, self.degree, self.coef0
        step = round_up(max(_SOURCE_BYTES // (d * panels.itemsize), 32), ROWS)
        for first in range(0, len(sources.points), step):
            points, *terms = (field[first : first + step] for field in sources)
            padded = np.zeros((round_up(len(points), ROWS), d), panels.dtype)
            padded[: len(points)] = points
            work = len(points) * panels.size / d * (d + 20 + 4 * terms[0].shape[1]) / LANES
            block = Expansion(padded, *terms)
            share(_add, tag, form, block, panels, sums, threads=self.threads, work=work)


@kernel
def _least(
    tickets: Integers,
    worker: int,
    sums: Floats,
    factors: Floats,
    norms: Floats,
    labels: Integers,
    least: Floats,
) -> None:
    for first in claimed(tickets, len(labels), _PART):
        span = slice(first, min(first + _PART, len(labels)))
        own_labels, own_least = labels[span], least[span]
        for cluster in range(len(norms)):
            line, factor, norm = sums[cluster, span], factors[cluster], norms[cluster]
            for i in range(len(own_labels)):
                cost = norm - factor * line[i]
                own_labels[i] = cluster if cost < own_least[i] else own_labels[i]
                own_least[i] = min(cost, own_least[i])


def nearest_means(
    sums: Floats, sizes: Floats, norms: Floats, diagonal: Floats, threads: int
) -> tuple[Integers, Floats]:
    """Each row's nearest mean in feature space, and its squared distance there."""
    labels, least = np.zeros(len(diagonal), np.intp), np.full(len(diagonal), np.inf)
    share(_least, sums, 2 / sizes, norms, labels, least, threads=threads, work=sums.size / 2)
    return labels, least + diagonal
