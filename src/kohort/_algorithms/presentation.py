"""The order in which rows are shown to a method that learns from one at a time."""

import numpy as np

from kohort._types import Floats, Integers

_MOST_COPIES = 8
_CHUNK_ROWS = 1 << 14
_CHUNK_WORK = 1 << 30


def in_chunks(order: Integers, prototypes: Floats) -> list[Integers]:
    """Pieces short enough that Ctrl-C is seen soon, and that their schedules stay in the cache."""
    size = min(_CHUNK_ROWS, _CHUNK_WORK // prototypes.size + 1)
    return np.split(order, range(size, len(order), size))


def evenly_by_weight(weights: Floats, count: int, phase: float) -> Integers:
    """`count` ascending indices, each about as often as its share of the weight.

    This is systematic sampling: `phase`, from 0 to 1, places the first draw.
    """
    running = np.cumsum(weights)
    marks = (np.arange(count) + phase) * (running[-1] / count)
    return running.searchsorted(np.minimum(marks, np.nextafter(running[-1], 0)), side="right")


class Presentation:
    """Epochs of `length` rows. A weight counts as copies, scaled if they would be too many."""

    def __init__(
        self, order: Integers, weights: Floats | None, rng: np.random.Generator | None
    ) -> None:
        self.order, self.rng, self.length = order, rng, len(order)
        self.weights = None if weights is None else weights[order]
        if weights is not None:
            present = int(np.count_nonzero(weights))
            self.length = round(min(max(float(weights.sum()), present), _MOST_COPIES * present))

    def epoch(self) -> Integers:
        """The rows of the next epoch: shuffled if there is an `rng`."""
        phase, order = 0.5 if self.rng is None else self.rng.random(), self.order
        if self.weights is not None:
            order = order[evenly_by_weight(self.weights, self.length, phase)]
        return order if self.rng is None else self.rng.permutation(order)
