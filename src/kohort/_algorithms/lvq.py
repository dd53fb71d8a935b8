"""Learning vector quantization (Kohonen 1990; Sato & Yamada 1996): starts, rates and the loop."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kohort._algorithms.distinct import weights_of
from kohort._algorithms.kmeans import Search, kmeans
from kohort._algorithms.presentation import Presentation, in_chunks
from kohort._algorithms.sampling import sample
from kohort._algorithms.seeding import seed
from kohort._cpu.lvq import Learner, Rule
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

INITS = ("k-means", "random")
_MOST_PER_CLASS = 64
_STEPS_PER_PROTOTYPE = 400
_LEAST_EPOCHS = 5
# The greatest rate, and the most that the rates may add up to for each prototype: LVQ2.1 has no
# fixed point, and in a long run drives its prototypes apart.
_RATES = {
    "glvq": (0.05, 60.0),
    "lvq1": (0.1, 100.0),
    "lvq2.1": (0.05, 15.0),
    "lvq3": (0.1, 40.0),
    "olvq1": (0.1, math.inf),
}


class Labelled(NamedTuple):
    """Prototypes, and the number of each one's class."""

    prototypes: Floats
    classes: Integers


class LvqState(NamedTuple):
    """The prototypes after an epoch, and the share of its rows that they met misclassified."""

    prototypes: Floats
    cost: float
    change: float = math.inf


def default_counts(class_sizes: Floats) -> Integers:
    """Prototypes for each class: more rows can support more detail."""
    return np.clip(np.rint(0.75 * np.sqrt(class_sizes)), 1, _MOST_PER_CLASS).astype(np.intp)


def default_epochs(prototypes: int, epoch_length: int) -> int:
    """Enough for every prototype to settle."""
    return max(_LEAST_EPOCHS, -(-_STEPS_PER_PROTOTYPE * prototypes // epoch_length))


def default_rate(rule: str, rows: MemoryRows, prototypes: Floats, steps: int) -> float:
    """The first rate. GLVQ's is a squared length, so it follows the distances in the data."""
    most, budget = _RATES[rule]
    rate = min(most, budget * len(prototypes) / steps)
    if rule != "glvq":
        return rate
    pool = sample(rows, 2048, np.random.default_rng(0))
    sums = pool.shard.two_nearest(prototypes, "euclidean").costs.sum(axis=1, dtype=np.float64)
    weights = weights_of(pool) * (sums > 0)
    median = np.quantile(sums, 0.5, weights=weights, method="inverted_cdf") if weights.any() else 0
    return rate * float(median)


def by_class(
    rows: MemoryRows, labels: Integers, counts: Integers, init: str, rng: np.random.Generator
) -> Labelled:
    """Start from each class's own rows. A class gets at most as many prototypes as it has rows."""
    parts, weights = [], weights_of(rows)
    for label, count in enumerate(counts):
        members = np.flatnonzero((labels == label) & (weights > 0))
        if k := min(int(count), len(members)):
            own = rows.like(rows.X[members], None if rows.weights is None else weights[members])
            if init == "random":
                parts.append((label, seed(own, k, init, "euclidean", rng)))
            else:
                found = kmeans(own, k, rng, search=Search(refine=False))
                parts.append((label, found.centres[found.sums.counts > 0]))
    classes = np.concatenate([np.full(len(points), label) for label, points in parts])
    return Labelled(np.concatenate([points for _, points in parts]), classes)


def by_vote(rows: MemoryRows, labels: Integers, codebook: Floats) -> Labelled:
    """Label each unit by the rows it wins, or by its nearest row if it wins none."""
    votes, weights = np.zeros((len(codebook), labels.max() + 1)), weights_of(rows)
    np.add.at(votes, (rows.shard.nearest(codebook, "euclidean"), labels), weights)
    classes, present = votes.argmax(axis=1), np.flatnonzero(weights)
    if (idle := ~votes.any(axis=1)).any():
        nearest = rows.like(codebook[idle], None).shard.nearest(rows.take(present), "euclidean")
        classes[idle] = labels[present[nearest]]
    return Labelled(codebook, classes)


def train(
    X: Floats, labels: Integers, start: Labelled, rule: Rule, presentation: Presentation, steps: int
) -> Iterator[LvqState]:
    """Yield the state after each epoch. The rate falls linearly to 0 over `steps` rows."""
    learner, step = Learner(*start, rule), 0
    while True:
        mistakes = 0
        for order in in_chunks(presentation.epoch(), start.prototypes):
            fades = 1 - np.arange(step, step + len(order)) / steps
            mistakes += learner.learn(X, labels, order, fades)
            step += len(order)
        yield LvqState(learner.prototypes, mistakes / presentation.length)
