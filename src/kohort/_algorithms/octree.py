"""8-bit colours merged into cells of any size (after Gervautz & Purgathofer 1988).

With the channels' bits interleaved, one sort puts the pixels of every cell next to each other.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kohort._types import Array, Floats, Integers

MOST_CHANNELS = 4
_CHUNK = 1 << 16
_BITS = np.arange(8)
_SPREAD = ((np.arange(256)[:, None] >> _BITS & 1) << 4 * _BITS).sum(axis=1).astype(np.uint32)


def _keys(pixels: Array) -> Integers:
    keys = np.zeros(len(pixels), np.uint32)
    for first in range(0, len(pixels), _CHUNK):
        for channel, values in enumerate(pixels[first : first + _CHUNK].T):
            keys[first : first + _CHUNK] |= (_SPREAD << channel).take(values)
    return keys


def _channel(keys: Integers, channel: int) -> Integers:
    """Every fourth bit, closed up."""
    bits = keys >> channel & 0x11111111
    bits = (bits | bits >> 3) & 0x03030303
    bits = (bits | bits >> 6) & 0x000F000F
    return (bits | bits >> 12) & 0xFF


@dataclass(frozen=True)
class Octree:
    """Cells of colour in the tree's order, each with its number of pixels and their sums."""

    keys: Integers
    counts: Integers
    sums: list[Integers]

    @classmethod
    def of(cls, pixels: Array) -> Self:
        """A cell for each distinct row of a uint8 array of up to four columns."""
        keys = _keys(pixels)
        keys.sort()
        starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
        counts = np.diff(starts, append=len(keys)).astype(np.min_scalar_type(255 * len(keys)))
        keys = keys[starts]
        return cls(keys, counts, [_channel(keys, c) * counts for c in range(pixels.shape[1])])

    def __len__(self) -> int:
        return len(self.keys)

    def merged(self, most: int) -> Self:
        """The finest cells that number at most `most`."""
        if len(self) <= most:
            return self
        # Neighbours in the order share a cell if they differ only in the bits that it ignores.
        steps = self.keys[1:] ^ self.keys[:-1]
        ignored = int(np.partition(steps, -most)[-most]).bit_length()
        lasts = np.flatnonzero(np.r_[steps >= 1 << ignored, True])
        counts, *sums = (
            np.diff(values.cumsum(dtype=values.dtype)[lasts], prepend=values.dtype.type(0))
            for values in (self.counts, *self.sums)
        )
        return type(self)(self.keys[lasts], counts, sums)

    def means(self) -> Floats:
        """The mean colour in each cell."""
        return np.stack([sums / self.counts for sums in self.sums], axis=1, dtype=np.float32)
