"""How noisy an image is, judged from a sample of its windows."""

import numpy as np

from kohort._cpu.stencil import Stencil
from kohort._types import Floats, Integers

_WINDOWS = 4096
_CHUNK = 1 << 16
_NORMAL_MEDIAN = 0.6745  # of the absolute value
# Shares of the windows:
_FILL = 0.02
_NOISY_PART = 0.05
_MANY_IMPULSES = 0.005


def some_positions(stencil: Stencil, count: int, rng: np.random.Generator) -> Integers:
    """At most `count` pixels of the mask, as positions in a plane."""
    positions = np.flatnonzero(stencil.inside)
    return positions if len(positions) <= count else np.sort(rng.choice(positions, count, False))


def flat_windows(stencil: Stencil, positions: Integers) -> Integers:
    """Those 3 × 3 windows along the two longest axes that lie wholly in the mask."""
    others = np.argsort(stencil.mask.shape, kind="stable")[:-2]
    windows = positions[:, None] + stencil.offsets[~stencil.steps[:, others].any(axis=1)]
    return windows[stencil.inside[windows].all(axis=1)]


def sample_windows(stencil: Stencil, rng: np.random.Generator) -> Integers:
    """Enough windows to judge the noise by."""
    return flat_windows(stencil, some_positions(stencil, _WINDOWS, rng))


def _deviation(windows: Floats) -> float:
    """The median response to a filter that is blind to ramps and edges (Immerkær 1996)."""
    taps = np.array([1.0, -2, 1])
    taps = taps if windows.shape[1] == 3 else np.outer(taps, taps).ravel()
    # Noise makes nearly all values differ. Flat fills, their edges and lines on them say nothing.
    changes = np.count_nonzero(np.diff(np.sort(windows)), axis=1)
    levels, counts = np.unique(windows[changes == 0, 0], return_counts=True)
    on_a_fill = np.isin(windows, levels[counts > _FILL * len(windows)]).any(axis=1)
    varied = (changes > len(taps) // 2) & ~on_a_fill
    if varied.sum() <= _NOISY_PART * len(windows):
        return 0.0
    responses = np.einsum("ij,j->i", windows[varied], taps / np.linalg.norm(taps))
    return float(np.median(abs(responses))) / _NORMAL_MEDIAN


def noise_levels(planes: Floats, windows: Integers) -> Floats:
    """The standard deviation of each band's noise."""
    return np.array([_deviation(plane[windows]) for plane in planes])


def _replace_lone(stencil: Stencil, plane: Floats, leap: float) -> None:
    positions, offsets = np.flatnonzero(stencil.inside), stencil.offsets[stencil.offsets != 0]
    before = np.where(stencil.inside, plane, np.nan)
    for first in range(0, len(positions), _CHUNK):
        at = positions[first : first + _CHUNK]
        around = before[at[:, None] + offsets]
        present = np.isfinite(around).sum(axis=1)
        lone = (abs(around - before[at, None]) > leap).sum(axis=1) >= np.maximum(0.75 * present, 2)
        plane[at[lone]] = np.nanquantile(around[lone], 0.5, axis=1, method="lower")


def remove_impulses(stencil: Stencil, planes: Floats, windows: Integers) -> None:
    """In bands with salt-and-pepper noise, give each lone pixel the median of its neighbours."""
    for plane in planes if len(windows) else ():
        values = plane[windows]
        gaps = np.sort(abs(values - values[:, values.shape[1] // 2, None]))[:, 1:]
        leap = max(np.ptp(values) / 8, 6 * float(np.median(gaps[:, len(gaps.T) // 4])))
        # Thin strokes make lone pixels too, but in chains, and amid neighbours that disagree.
        spikes = int((gaps[:, 0] > np.maximum(leap, 0.7 * gaps[:, -1])).sum())
        chained = int(((gaps <= leap).sum(axis=1) == 2).sum())
        if spikes > max(_MANY_IMPULSES * len(values), chained, 8):
            _replace_lone(stencil, plane, leap)
