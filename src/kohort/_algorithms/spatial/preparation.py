"""From an image's values to planes in a safe range, rough centres and the neighbours' weight."""

from typing import NamedTuple

import numpy as np

from kohort._algorithms.spatial.methods import Pixels, as_rows, rough_centres
from kohort._algorithms.spatial.noise import noise_levels, remove_impulses, sample_windows
from kohort._algorithms.spatial.smoothing import blend, blending_weight, neighbours_weight
from kohort._cpu.stencil import Stencil
from kohort._types import Array, Floats

_SAMPLE = 1 << 14
_WIDEST_RANGE = 1e12  # squares must fit float32
_BEST_SIGNAL_TO_NOISE = 20
_ROUGH_WEIGHT = 3
_MOST_FUZZY_WEIGHT = {"fcm": 8.0, "kfcm": 1.0}


class Units(NamedTuple):
    """A band's values are ``origin + scale * plane``, and its noise is in their units."""

    origin: Floats
    scale: Floats
    noise: Floats


def _standardised(X: Array) -> tuple[Floats, Floats, Floats]:
    """Float32 near 1 in every band, with its origin and scale."""
    some = X[:: 1 + len(X) // _SAMPLE].astype(np.float64)
    origin = np.quantile(some, 0.5, axis=0, method="lower")
    result, scale = np.empty(X.shape, np.float32), np.ones(X.shape[1])
    for band, offsets in enumerate(abs(some - origin).T):
        centred = np.subtract(X[:, band], origin[band], dtype=np.float64)
        farthest = max(centred.max(), -centred.min())
        usual = np.quantile(offsets[offsets > 0], 0.25) if offsets.any() else farthest
        if not farthest / _WIDEST_RANGE <= usual:
            raise ValueError(
                f"image holds the value {X[abs(centred).argmax(), band]:.6g}, far beyond the rest. "
                "If it marks missing data, mask those pixels."
            )
        scale[band] = min(farthest, 1e3 * usual) or 1
        result[:, band] = centred / scale[band]
    return result, origin, scale


def prepare(
    stencil: Stencil,
    X: Array,
    k: int,
    method: str,
    weight: float | None,
    rng: np.random.Generator,
) -> tuple[Pixels, Units]:
    """A `weight` of None follows the noise."""
    values, origin, scale = _standardised(X)
    planes, windows = stencil.planes(values), sample_windows(stencil, rng)
    spread = values[:: 1 + len(X) // _SAMPLE].std(axis=0, dtype=float)
    varies = values.any(axis=0)
    del values
    uses_neighbours = weight != 0
    if uses_neighbours:
        remove_impulses(stencil, planes, windows)
    noise = noise_levels(planes, windows)
    if method == "gmm":  # no band's unit matters to a mixture, so none may matter to its start
        divisors = np.maximum(noise, np.where(spread > 0, spread, 1) / _BEST_SIGNAL_TO_NOISE)
    else:
        divisors = np.where(varies, scale.max(where=varies, initial=0) / scale, 1)
    planes /= divisors[:, None].astype(np.float32)
    units = Units(origin, scale * divisors, noise * scale)

    noise /= divisors
    # Blending lets k-means see through noise, but in a clean image it would only invent mixtures.
    is_noisy = uses_neighbours and (noise * divisors > spread / _BEST_SIGNAL_TO_NOISE).any()
    rough = blend(stencil, planes, _ROUGH_WEIGHT, falloff=4) if is_noisy else planes
    centres = rough_centres(as_rows(stencil, rough), k, rng)
    if weight is None:
        weight = neighbours_weight(noise, centres)
        if method in _MOST_FUZZY_WEIGHT:  # these reach across edges, so fine detail limits them
            sharpest = blending_weight(stencil, planes, windows, noise) / 2  # labels need less
            weight = min(weight, sharpest, _MOST_FUZZY_WEIGHT[method])
    return Pixels(stencil, planes, centres, weight, uses_neighbours), units
