"""Learning vector quantization, six rows at a time.

The tile scores six rows against a float32 copy of the prototypes. That only rules prototypes out:
exact float64 distances choose among the rest, and rescore a prototype that moves within the six.
"""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.exact import prefetch_row, squared_distance
from kohort._cpu.memory import LANES, aligned_zeros, load, load_first, peek, store, store_first
from kohort._cpu.simd import (
    bits,
    convert,
    fma,
    lowest_bit,
    minimum,
    smallest,
    splat,
    total,
    where,
    zeros,
)
from kohort._cpu.tile import ROWS, Squares, consecutive, pack_panels, six, tile
from kohort._types import Floats, Integers

RULES = ("glvq", "lvq1", "olvq1", "lvq2.1", "lvq3")
_GLVQ, _LVQ1, _OLVQ1, _LVQ21, _LVQ3 = range(len(RULES))
_WIDTH = 2 * LANES
_COLUMNS = 8
_SQUARES = Squares()
_EPSILON = float(np.finfo(np.float32).eps)


class Rule(NamedTuple):
    """One of the `RULES` by its index, with its constants."""

    index: int
    rate: float
    window: float
    epsilon: float
    beta: float
    longest_step: float
    """The greatest share of the way to a row that GLVQ moves a prototype."""


class _Book(NamedTuple):
    prototypes: Floats
    classes: Integers
    rates: Floats
    """Each prototype's own, for OLVQ1."""
    origin: Floats
    scale: float
    panels: Floats
    padding: Floats
    staged: Floats
    slack: Floats
    """For each staged row, how far its rounding can shift a distance."""
    scores: Floats


@inlined
def _stage(X: Floats, row: int, book: _Book, t: int) -> None:
    d, squares = X.shape[1], zeros(np.float64, _COLUMNS)
    for j in range(0, d, _COLUMNS):
        x = convert(load_first(X, row * d + j, _COLUMNS, d - j), np.float64)
        x = (x - load_first(book.origin, j, _COLUMNS, d - j)) * book.scale
        store(book.staged, t * book.staged.shape[1] + j, convert(x, np.float32))
        squares = fma(x, x, squares)
    book.slack[t] = 4 * _EPSILON * np.sqrt(total(squares)) + 1e-17


@inlined
def _nearest(
    X: Floats, row: int, book: _Book, t: int, label: int, barred: tuple[float, float], without: int
) -> tuple[int, float]:
    """A prototype and its squared distance. `barred` is inf for the right or the wrong classes."""
    room, bars = len(book.padding), splat(barred[1], zeros(np.float32, LANES))
    least = splat(np.inf, bars)
    for at in range(0, room, LANES):
        is_right = load(book.classes, at, LANES) == label
        least = minimum(
            least, load(book.scores, t * room + at, LANES) + where(is_right, barred[0], bars)
        )
    reach = np.sqrt(smallest(least)) * (1 + (X.shape[1] + 8) * _EPSILON) + book.slack[t]
    winner, cost = 0, np.inf
    for at in range(0, room, _WIDTH):
        close = bits(load(book.scores, t * room + at, _WIDTH) <= reach * reach)
        while close:
            other, close = at + lowest_bit(close), close & (close - 1)
            bar = barred[0] if peek(book.classes, other) == label else barred[1]
            if other != without and other < len(book.prototypes) and bar == 0:
                distance = squared_distance(X, row, book.prototypes, other)
                if distance < cost:
                    winner, cost = other, distance
    return winner, cost


@inlined
def _move(X: Floats, rows: Integers, t: int, book: _Book, prototype: int, share: float) -> None:
    """Move a prototype by a share of the way to ``X[rows[t]]``, and rescore it for later rows."""
    d = X.shape[1]
    for j in range(0, d, _COLUMNS):
        x = convert(load_first(X, rows[t] * d + j, _COLUMNS, d - j), np.float64)
        old = load_first(book.prototypes, prototype * d + j, _COLUMNS, d - j)
        store_first(book.prototypes, prototype * d + j, fma(x - old, share, old), d - j)
    panel, lane = np.uint64(prototype // _WIDTH), np.uint64(prototype % _WIDTH)
    for j in range(d):
        offset = peek(book.prototypes, prototype * d + j) - peek(book.origin, j)
        book.panels[panel, np.uint64(j), lane] = offset * book.scale
    for later in range(t + 1, len(rows)):
        distance = squared_distance(X, rows[later], book.prototypes, prototype)
        book.scores[later, prototype] = distance * book.scale * book.scale


@inlined
def _generalized(rule: Rule, rate: float, right: float, wrong: float) -> tuple[float, float]:
    """The shares for the nearest right and wrong prototypes, at these squared distances."""
    both = right + wrong
    if not 0 < both < np.inf:
        return 0.0, 0.0
    if rule.beta > 0:
        tail = np.exp(-rule.beta * abs(right - wrong) / both)
        rate *= rule.beta * tail / (1 + tail) ** 2
    pull, push = 4 * rate / both * (wrong / both), 4 * rate / both * (right / both)
    return min(pull, rule.longest_step), -min(push, rule.longest_step)


@inlined
def _windowed(
    rule: Rule, rate: float, are_right: tuple[bool, bool], costs: tuple[float, float]
) -> tuple[float, float]:
    """The shares for the two nearest prototypes."""
    if are_right[0] != are_right[1]:
        if costs[0] > costs[1] * ((1 - rule.window) / (1 + rule.window)) ** 2:
            return (rate, -rate) if are_right[0] else (-rate, rate)
    elif are_right[0] and rule.index == _LVQ3:
        return rule.epsilon * rate, rule.epsilon * rate
    return 0.0, 0.0


@kernel
def _learn(
    X: Floats, labels: Integers, order: Integers, fades: Floats, rule: Rule, book: _Book
) -> int:
    mistakes, room, bar = 0, len(book.padding), np.inf if rule.index == _GLVQ else 0.0
    for first in range(0, len(order), ROWS):
        rows = order[first : first + ROWS]
        for row in order[first + ROWS : first + 2 * ROWS]:
            prefetch_row(X, row)
        for t in range(len(rows)):
            _stage(X, rows[t], book, t)
        at = consecutive(0, book.staged.shape[1])
        for panel in range(len(book.panels)):
            start = six(load(book.padding, panel * _WIDTH, _WIDTH))
            sums = tile(_SQUARES, start, book.staged, at, book.panels, panel)
            for t in range(ROWS):
                store(book.scores, t * room + panel * _WIDTH, sums[t])
        for t in range(len(rows)):
            label, rate = labels[rows[t]], rule.rate * fades[first + t]
            a, cost = _nearest(X, rows[t], book, t, label, (0.0, bar), np.intp(-1))
            b, is_right = a, book.classes[a] == label
            sign = 1.0 if is_right else -1.0
            if rule.index == _LVQ1:
                shares = sign * rate, 0.0
            elif rule.index == _OLVQ1:
                shares = sign * book.rates[a], 0.0
                book.rates[a] = min(rule.rate, book.rates[a] / (1 + shares[0]))
            else:
                book.scores[t, a] = np.inf
                b, other_cost = _nearest(X, rows[t], book, t, label, (bar, 0.0), a)
                if rule.index == _GLVQ:
                    shares, is_right = _generalized(rule, rate, cost, other_cost), cost < other_cost
                else:
                    are_right = is_right, book.classes[b] == label
                    shares = _windowed(rule, rate, are_right, (cost, other_cost))
            for which in range(2):
                if shares[which] != 0:
                    _move(X, rows, t, book, (a, b)[which], shares[which])
            mistakes += not is_right
    return mistakes


class Learner:
    """Labelled prototypes in training. `prototypes` changes in place."""

    def __init__(self, prototypes: Floats, classes: Integers, rule: Rule) -> None:
        (k, d), self.prototypes, self.rule = prototypes.shape, prototypes.copy(), rule
        origin = np.median(prototypes, axis=0)
        scale = 1 / (float(np.abs(prototypes - origin).max()) or 1)
        panels = pack_panels((prototypes - origin) * scale, np.dtype(np.float32))
        spare = len(panels) * _WIDTH - k
        self.book = _Book(
            self.prototypes,
            np.pad(classes, (0, spare)).astype(np.int32),
            np.full(k, rule.rate),
            origin,
            scale,
            panels,
            padding=np.r_[np.zeros(k), np.full(spare, np.inf)].astype(np.float32),
            staged=aligned_zeros((ROWS, d + _COLUMNS), np.float32),
            slack=np.zeros(ROWS),
            scores=aligned_zeros((ROWS, k + spare), np.float32),
        )

    def learn(self, X: Floats, labels: Integers, order: Integers, fades: Floats) -> int:
        """Present rows, each at its share of the first rate. Return how many were misclassified."""
        return _learn(X, labels, order, fades, self.rule, self.book)
