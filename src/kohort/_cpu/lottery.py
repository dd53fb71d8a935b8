"""Drawing rows, each with a chance of its own. Weights, labels and costs may be empty."""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.memory import peek
from kohort._types import Floats, Integers


class Odds(NamedTuple):
    """A row's chance is its weight times: its cluster's rate, plus `by_cost` times its cost."""

    by_cluster: Floats
    by_cost: float


class Entries(NamedTuple):
    """A block of rows. `offset` is the first one's index among all rows."""

    length: int
    offset: int
    weights: Floats
    labels: Integers
    costs: Floats


@inlined
def _luck(seed: int, index: int) -> float:
    """The index-th number of SplitMix64 (Steele, Lea & Flood 2014), scaled to below 1."""
    z = np.uint64(seed) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(z >> np.uint64(11))) * 2.0**-53


@kernel
def add_up(rows: Entries, weights: Floats) -> float:
    """Add each cluster's weight to `weights`, and give the rows' weighted cost."""
    cost = 0.0
    for row in range(rows.length):
        weight = peek(rows.weights, row) if len(rows.weights) else 1.0
        weights[np.uint32(peek(rows.labels, row))] += weight
        cost += weight * peek(rows.costs, row)
    return cost


@kernel
def draw(rows: Entries, odds: Odds, seed: int, chosen: Integers, weights: Floats) -> int:
    """List the rows drawn, with the weight that each stands for, and count them."""
    count = 0
    for row in range(rows.length):
        weight, rate = peek(rows.weights, row) if len(rows.weights) else 1.0, odds.by_cluster[0]
        if len(rows.labels):
            rate = peek(odds.by_cluster, peek(rows.labels, row))
            rate += odds.by_cost * peek(rows.costs, row)
        if _luck(seed, rows.offset + row) < weight * rate and count < len(chosen):
            chosen[count], weights[count], count = row, max(weight, 1 / rate), count + 1
    return count
