"""A priority queue whose keys can change: each node of a complete tree holds its least leaf."""

import numpy as np

from kohort._cpu.compiler import inlined
from kohort._types import Floats


def tournament(keys: Floats) -> Floats:
    """The queue of ``range(len(keys))``. Its element 1 is the least key."""
    level = 1 << len(keys).bit_length()
    queue = np.full(2 * level, np.inf)
    queue[level : level + len(keys)] = keys
    while level > 1:
        pairs = queue[level : 2 * level]
        np.minimum(pairs[::2], pairs[1::2], out=queue[level // 2 : level])
        level //= 2
    return queue


def keys_of(queue: Floats) -> Floats:
    """A view of each item's key."""
    return queue[len(queue) // 2 :]


@inlined
def set_key(queue: Floats, item: int, key: float) -> None:
    """Change a key. Infinity takes the item out."""
    at = len(queue) // 2 + item
    queue[at] = key
    while at > 1:
        key = min(key, queue[at ^ 1])
        at >>= 1
        queue[at] = key


@inlined
def winner(queue: Floats) -> int:
    """The first item with the least key."""
    at = 1
    while at < len(queue) // 2:
        at = int(2 * at + (queue[2 * at] > queue[2 * at + 1]))
    return at - len(queue) // 2
