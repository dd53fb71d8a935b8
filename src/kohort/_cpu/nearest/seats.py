"""An order of the centres in which neighbours sit together, so that one bound serves a group."""

from typing import Any

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.grid import coordinates
from kohort._cpu.memory import LANES, load, round_up, store
from kohort._cpu.simd import fma, total, zeros
from kohort._types import Floats, Integers

_WIDTH = 2 * LANES
_POWER_STEPS = 4


@inlined
def _offsets(words: Integers, point: int, j: int, mean: Floats) -> Any:
    return coordinates(words, point * words.shape[1] + j // 2) - load(mean, j, _WIDTH)


@kernel
def _project(
    words: Integers, order: Integers, edges: Integers, spare: Floats, keys: Floats
) -> None:
    """Each point's place along the widest axis of its run, which power iteration finds."""
    mean, axis, d = spare[0], spare[1], spare.shape[1]
    for run in range(len(edges) - 1):
        first, last = edges[run], edges[run + 1]
        mean[:], keys[first:last], keys[first], scale = 0, 0, 1, 1.0
        for j in range(0, d, _WIDTH):
            sums = zeros(np.float32, _WIDTH)
            for at in range(first, last):
                sums += _offsets(words, order[at], j, mean)
            store(mean, j, sums / (last - first))
        for _ in range(_POWER_STEPS):
            for j in range(0, d, _WIDTH):
                sums = zeros(np.float32, _WIDTH)
                for at in range(first, last):
                    sums = fma(_offsets(words, order[at], j, mean), keys[at] / scale, sums)
                store(axis, j, sums)
            scale = 1.0
            for at in range(first, last):
                sums = zeros(np.float32, _WIDTH)
                for j in range(0, d, _WIDTH):
                    sums = fma(_offsets(words, order[at], j, mean), load(axis, j, _WIDTH), sums)
                keys[at] = total(sums)
                scale = max(scale, abs(keys[at]))


def neighbourly_order(words: Integers, size: int) -> Integers:
    """Halve points on the grid along their widest axis, down to runs of `size`."""
    order, edges = np.arange(len(words)), np.array([0, len(words)])
    spare, keys = np.empty((2, 2 * words.shape[1]), np.float32), np.empty(len(words), np.float32)
    while (lengths := edges[1:] - edges[:-1]).max() > size:
        _project(words, order, edges, spare, keys)
        order = order[np.lexsort((keys, np.arange(len(lengths)).repeat(lengths)))]
        middles = edges[:-1] + round_up(lengths, 2 * size) // 2
        edges = np.sort(np.concatenate([edges, middles[lengths > size]]))
    return order
