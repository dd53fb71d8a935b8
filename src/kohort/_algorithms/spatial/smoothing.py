"""Averaging out noise while keeping edges, as far as the segments' contrast calls for."""

import math

import numpy as np
from scipy.spatial.distance import pdist

from kohort._cpu.stencil import Stencil
from kohort._types import Floats, Integers

_WEIGHT_PER_VARIANCE = 12  # for noise measured in gaps between the closest centres
_NEGLIGIBLE = 0.08  # this much noise is six deviations short of changing a label
_MOST_WEIGHT = 20
_WEIGHT_PER_PASS = {1: 4, 2: 4, 3: 6}  # by the number of axes
_REACH = 1.3  # in deviations of the noise: a greater step in the guide is an edge


def neighbours_weight(noise: Floats, centres: Floats) -> float:
    """A weight that grows as the variance of the noise between the two most alike centres."""
    if len(centres) < 2:
        return 0.0
    ratio = float((pdist(centres * noise) / pdist(centres, "sqeuclidean")).max())
    return 0.0 if ratio < _NEGLIGIBLE else min(_WEIGHT_PER_VARIANCE * ratio**2, _MOST_WEIGHT)


def blending_weight(stencil: Stencil, planes: Floats, windows: Integers, noise: Floats) -> float:
    """The weight at which a `blend` is closest to the noiseless image (Stein 1981)."""
    middles, roughness = windows[:, windows.shape[1] // 2], 0.0
    around = middles[:, None] + stencil.offsets[stencil.offsets != 0]
    for plane in planes if len(windows) else ():
        means = plane[around].mean(axis=1, where=stencil.inside[around])
        roughness += np.mean((plane[middles] - means) ** 2)
    variance = float((noise**2).sum())
    return variance and variance / max(float(roughness) - variance, variance / 8)


def blend(stencil: Stencil, planes: Floats, weight: float, falloff: float = 1) -> Floats:
    """``(x + weight * mean of the neighbours) / (1 + weight)``.

    Each axis along which a neighbour is offset divides its part in the mean by `falloff`.
    """
    distances = abs(stencil.steps).sum(axis=1)
    mixed = stencil.average(planes, (distances > 0) / float(falloff) ** distances)
    mixed -= planes
    mixed *= np.float32(weight / (1 + weight))
    mixed += planes
    return mixed


def _along(directions: Floats, planes: Floats) -> Floats:
    return np.einsum("dc,dp->cp", directions.astype(np.float32), planes, order="C")


def denoise(stencil: Stencil, planes: Floats, weight: float, centres: Floats) -> Floats:
    """A joint bilateral filter (Petschnigg et al. 2004), guided by a `blend` and then by itself.

    The guide holds only the directions in which the centres differ, so other bands add no noise.
    """
    if not weight or len(centres) < 2:
        return planes
    gap = float(pdist(centres).min())
    directions = np.linalg.qr((centres[1:] - centres[0]).T)[0]
    reach = _REACH * gap * math.sqrt(min(weight, _MOST_WEIGHT) / _WEIGHT_PER_VARIANCE)
    closeness = 0.5 ** abs(stencil.steps).sum(axis=1)
    guide = blend(stencil, _along(directions / (reach * math.sqrt(2)), planes), weight, falloff=4)
    planes = stencil.average(planes, closeness, guide)
    for _ in range(1, math.ceil(min(weight, _MOST_WEIGHT) / _WEIGHT_PER_PASS[stencil.mask.ndim])):
        guide = _along(directions / (min(reach, gap / 2) * math.sqrt(2)), planes)
        planes = stencil.average(planes, closeness, guide)
    return planes
