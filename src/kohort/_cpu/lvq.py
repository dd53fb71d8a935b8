"""Learning vector quantization, six rows at a time.

The tile scores six rows against a float32 copy of the prototypes. That only rules prototypes out:
exact float64 distances choose among the rest, and rescore a prototype that moves within the six.
"""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.exact import prefetch_row, squared_distance
from kohort._cpu.memory import LANES, aligned_zeros, load, load_first, peek, round_up, store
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
from kohort._types import Floats, Index, Integers

RULES = ("glvq", "lvq1", "olvq1", "lvq2.1", "lvq3")
_GLVQ, _LVQ1, _OLVQ1, _LVQ21, _LVQ3 = range(len(RULES))
_WIDTH = 2 * LANES
_COLUMNS = 8
_SQUARES = Squares()
_EPSILON = float(np.finfo(np.float32).eps)
_LEEWAY = 1e-3  # (a + b)² ≤ (1 + leeway) a² + (1 + 1 / leeway) b², which needs no root


class Rule(NamedTuple):
    """One of the `RULES` by its index, with its constants."""

    number: int
    rate: float
    window: float
    epsilon: float
    beta: float
    longest_step: float
    """The greatest share of the way to a row that GLVQ moves a prototype."""


class _Book(NamedTuple):
    """Rows and prototypes are padded to whole vectors, which load and store without stalls."""

    prototypes: Floats
    classes: Integers
    rates: Floats
    """Each prototype's own, for OLVQ1."""
    origin: Floats
    scale: float
    panels: Floats
    padding: Floats
    rows: Floats
    rounded: Floats
    stretch: np.float32
    slack: Floats
    """Rounding leaves the nearest's score below ``stretch * least score + slack[row]``."""
    scores: Floats
    shortlist: Integers


@inlined
def _stage(X: Floats, row: int, book: _Book, t: int) -> None:
    d, squares = X.shape[1], zeros(np.float64, _COLUMNS)
    for j in range(0, d, _COLUMNS):
        x = convert(load_first(X, row * d + j, _COLUMNS, d - j), np.float64)
        store(book.rows, t * len(book.origin) + j, x)
        x = (x - load(book.origin, j, _COLUMNS)) * book.scale
        store(book.rounded, t * len(book.origin) + j, convert(x, np.float32))
        squares = fma(x, x, squares)
    book.slack[t] = (1 + 1 / _LEEWAY) * (4 * _EPSILON) ** 2 * total(squares) + 1e-30


@inlined
def _nearest(
    book: _Book, t: int, label: int, barred: tuple[float, float], without: Index
) -> tuple[int, float]:
    """A prototype and its squared distance. `barred` is inf for the right or the wrong classes."""
    room, bars = len(book.padding), splat(barred[1], zeros(np.float32, LANES))
    least = splat(np.inf, bars)
    for at in range(0, room, LANES):
        own_bars = where(load(book.classes, at, LANES) == label, barred[0], bars)
        least = minimum(least, load(book.scores, t * room + at, LANES) + own_bars)
    limit = fma(splat(smallest(least), least), book.stretch, book.slack[t])
    winner, cost, count = 0, np.inf, 0
    for at in range(0, room, LANES):  # listed first: a branch here could not be predicted
        close = bits(load(book.scores, t * room + at, LANES) <= limit)
        book.shortlist[count, 0], book.shortlist[count, 1] = at, close
        count += close != 0
    for entry in range(count):
        at, close = book.shortlist[entry, 0], book.shortlist[entry, 1]
        while close:
            other, close = at + lowest_bit(close), close & (close - 1)
            bar = (barred[1], barred[0])[int(peek(book.classes, other) == label)]
            if (other != without) & (other < len(book.prototypes)) & (bar == 0):
                distance = squared_distance(book.rows, t, book.prototypes, other)
                if distance < cost:
                    winner, cost = other, distance
    return winner, cost


@inlined
def _move(book: _Book, t: int, prototype: int, share: float) -> None:
    """Move a prototype by a share of the way to row `t`, and rescore it for the later rows."""
    stride, panel, lane = len(book.origin), np.uint64(prototype // _WIDTH), prototype % _WIDTH
    for j in range(0, stride, _COLUMNS):
        old = load(book.prototypes, prototype * stride + j, _COLUMNS)
        new = fma(load(book.rows, t * stride + j, _COLUMNS) - old, share, old)
        store(book.prototypes, prototype * stride + j, new)
    for j in range(book.panels.shape[1]):
        offset = peek(book.prototypes, prototype * stride + j) - peek(book.origin, j)
        book.panels[panel, np.uint64(j), np.uint64(lane)] = offset * book.scale
    for later in range(t + 1, ROWS):
        distance = squared_distance(book.rows, later, book.prototypes, prototype)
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
    elif are_right[0] and rule.number == _LVQ3:
        return rule.epsilon * rate, rule.epsilon * rate
    return 0.0, 0.0


@kernel
def _learn(
    X: Floats, labels: Integers, order: Integers, fades: Floats, rule: Rule, book: _Book
) -> int:
    mistakes, room, bar = 0, len(book.padding), np.inf if rule.number == _GLVQ else 0.0
    for first in range(0, len(order), ROWS):
        rows = order[first : first + ROWS]
        for row in order[first + ROWS : first + 2 * ROWS]:
            prefetch_row(X, row)
        for t in range(len(rows)):
            _stage(X, rows[t], book, t)
        at = consecutive(0, len(book.origin))
        for panel in range(len(book.panels)):
            start = six(load(book.padding, panel * _WIDTH, _WIDTH))
            sums = tile(_SQUARES, start, book.rounded, at, book.panels, panel)
            for t in range(ROWS):
                store(book.scores, t * room + panel * _WIDTH, sums[t])
        for t in range(len(rows)):
            label, rate = labels[rows[t]], rule.rate * fades[first + t]
            a, cost = _nearest(book, t, label, (0.0, bar), np.intp(-1))
            b, is_right = a, book.classes[a] == label
            sign = 1.0 if is_right else -1.0
            if rule.number == _LVQ1:
                shares = sign * rate, 0.0
            elif rule.number == _OLVQ1:
                shares = sign * book.rates[a], 0.0
                book.rates[a] = min(rule.rate, book.rates[a] / (1 + shares[0]))
            else:
                book.scores[t, a] = np.inf
                b, other_cost = _nearest(book, t, label, (bar, 0.0), a)
                if rule.number == _GLVQ:
                    shares, is_right = _generalized(rule, rate, cost, other_cost), cost < other_cost
                else:
                    are_right = is_right, book.classes[b] == label
                    shares = _windowed(rule, rate, are_right, (cost, other_cost))
            for which in range(2):
                if shares[which] != 0:
                    _move(book, t, (a, b)[which], shares[which])
            mistakes += not is_right
    return mistakes


class Learner:
    """Labelled prototypes in training. `prototypes` changes in place."""

    def __init__(self, prototypes: Floats, classes: Integers, rule: Rule) -> None:
        (k, d), origin = prototypes.shape, np.median(prototypes, axis=0)
        scale = 1 / (float(np.abs(prototypes - origin).max()) or 1)
        panels = pack_panels((prototypes - origin) * scale, np.dtype(np.float32))
        spare, stride = len(panels) * _WIDTH - k, round_up(d, _COLUMNS)
        self.book = _Book(
            aligned_zeros((k, stride), np.float64),
            np.pad(classes, (0, spare)).astype(np.int32),
            np.full(k, rule.rate),
            np.pad(origin, (0, stride - d)),
            scale,
            panels,
            padding=np.r_[np.zeros(k), np.full(spare, np.inf)].astype(np.float32),
            rows=aligned_zeros((ROWS, stride), np.float64),
            rounded=aligned_zeros((ROWS, stride), np.float32),
            stretch=np.float32((1 + _LEEWAY) * (1 + (d + 8) * _EPSILON) ** 2),
            slack=np.zeros(ROWS, np.float32),
            scores=aligned_zeros((ROWS, k + spare), np.float32),
            shortlist=np.zeros((2 * len(panels), 2), np.int64),
        )
        self.prototypes, self.rule = self.book.prototypes[:, :d], rule
        self.prototypes[:] = prototypes

    def learn(self, X: Floats, labels: Integers, order: Integers, fades: Floats) -> int:
        """Present rows, each at its share of the first rate. Return how many were misclassified."""
        return _learn(X, labels, order, fades, self.rule, self.book)
