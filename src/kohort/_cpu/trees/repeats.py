"""Finding equal rows with a hash table: several times as fast as sorting them."""

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._types import Floats, Integers

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@inlined
def _are_equal(words: Integers, a: int, b: int) -> bool:
    j = 0
    while j < words.shape[1] and words[a, j] == words[b, j]:
        j += 1
    return bool(j == words.shape[1])


@kernel
def _match(words: Integers, table: Integers, firsts: Integers) -> None:
    for row in range(len(words)):
        digest = _MIXER
        for word in words[row]:
            digest = (digest ^ word ^ (word >> _HALF)) * _MIXER
            digest ^= digest >> _HALF
        at = np.intp(digest) & (len(table) - 1)
        while table[at] >= 0 and not _are_equal(words, row, table[at]):
            at = (at + 1) & (len(table) - 1)
        if table[at] < 0:
            table[at] = row
        firsts[row] = table[at]


def first_equal_rows(points: Floats) -> Integers:
    """For each float64 row, the first one with the same bits."""
    firsts, table = np.empty(len(points), np.intp), np.full(2 << len(points).bit_length(), -1)
    _match(points.view(np.uint64), table, firsts)
    return firsts
