"""8-bit colours merged into cells of any size (after Gervautz & Purgathofer 1988).

With the channels' bits interleaved, one sort puts the pixels of every cell next to each other.
"""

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


class Octree:
    """The distinct colours of some pixels, a uint8 array of up to four columns."""

    def __init__(self, pixels: Array) -> None:
        keys = _keys(pixels)
        keys.sort()
        starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
        self.channels, self.counts = pixels.shape[1], np.diff(starts, append=len(keys))
        keys = keys[starts]
        del starts
        self.colours = [_channel(keys, c).astype(np.uint8) for c in range(self.channels)]
        # Neighbours in the order share a cell if they differ only in the bits that it ignores.
        self.steps = keys[1:] ^ keys[:-1]

    def __len__(self) -> int:
        return len(self.counts)

    def cells(self, most: int) -> tuple[Floats, Floats]:
        """The mean colour and the pixel count of the finest cells that number at most `most`."""
        cut = int(np.partition(self.steps, -most)[-most]) if len(self) > most else 0
        starts = np.flatnonzero(np.r_[True, self.steps >= 1 << cut.bit_length()])
        counts = np.add.reduceat(self.counts, starts).astype(np.float64)
        means = [np.add.reduceat(values * self.counts, starts) / counts for values in self.colours]
        return np.stack(means, axis=1, dtype=np.float32), counts
