"""Error diffusion (Floyd & Steinberg 1976), with the palette in the lanes."""

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.memory import LANES, aligned_zeros, load, round_up
from kohort._cpu.simd import fma, lane_numbers, minimum, smallest, splat, where, zeros
from kohort._types import Floats, Integers


@inlined
def _nearest(colour: Floats, planes: Floats, barred: Floats) -> int:
    room = planes.shape[1]
    least = splat(np.inf, zeros(np.float32, LANES))
    winner = zeros(np.int32, LANES)
    for first in range(0, room, LANES):
        cost = load(barred, first, LANES)
        for c in range(len(colour)):
            gap = load(planes, c * room + first, LANES) - colour[c]
            cost = fma(gap, gap, cost)
        winner = where(cost < least, lane_numbers(cost) + first, winner)
        least = minimum(cost, least)
    return smallest(where(least == smallest(least), winner, room))


@kernel
def _diffuse(
    pixels: Floats,
    kinds: Integers,
    planes: Floats,
    barred: Floats,
    limits: Floats,
    errors: Floats,
    colour: Floats,
    indices: Integers,
) -> None:
    """`errors` holds what this line and the next have inherited, with a margin at each end."""
    height, width, channels = pixels.shape
    for y in range(height):
        step = 1 - 2 * (y % 2)  # turning at each end leaves no diagonal grain
        here, below = errors[y % 2], errors[1 - y % 2]
        for position in range(width):
            x = position if step > 0 else width - 1 - position
            for c in range(channels):
                wanted = pixels[y, x, c] + here[x + 1, c]
                colour[c] = min(max(wanted, limits[0, c]), limits[1, c])
                here[x + 1, c] = 0
            index = indices[y, x] = _nearest(colour, planes, barred[kinds[y, x]])
            for c in range(channels):
                error = (colour[c] - planes[c, index]) / np.float32(16)
                here[x + 1 + step, c] += np.float32(7) * error
                below[x + 1 - step, c] += np.float32(3) * error
                below[x + 1, c] += np.float32(5) * error
                below[x + 1 + step, c] += error


class Diffusion:
    """Dithers an image from the top, in strips that are each an even number of lines high.

    `allowed` says which colours each kind of pixel may take.
    """

    def __init__(self, palette: Floats, allowed: Integers, width: int) -> None:
        k, channels = palette.shape
        self.origin, self.scale = palette.min(axis=0), np.ptp(palette, axis=0).max() or 1
        self.planes = aligned_zeros((channels, round_up(k, LANES)), np.float32)
        self.planes[:, :k] = ((palette - self.origin) / self.scale).T
        self.barred = np.full((len(allowed), self.planes.shape[1]), np.inf, np.float32)
        self.barred[:, :k][allowed] = 0
        # Error that no colour can repay would pile up and smear.
        self.limits = np.stack([np.zeros(channels, np.float32), self.planes.max(axis=1)])
        self.errors = np.zeros((2, width + 2, channels), np.float32)

    def indices(self, strip: Floats, kinds: Integers) -> Integers:
        """The palette index of each pixel of the next strip."""
        pixels = np.ascontiguousarray((strip - self.origin) / self.scale, np.float32)
        indices, colour = np.empty(kinds.shape, np.int32), np.empty(strip.shape[2], np.float32)
        _diffuse(pixels, kinds, self.planes, self.barred, self.limits, self.errors, colour, indices)
        return indices
