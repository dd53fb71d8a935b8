"""Dividing a picture, a scene or a scan into segments of like intensity or colour."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from sklearn.exceptions import ConvergenceWarning

from kohort._algorithms.spatial.methods import METHODS
from kohort._algorithms.spatial.preparation import prepare
from kohort._algorithms.spatial.shading import fit_field, without
from kohort._cpu.stencil import Stencil
from kohort._memory import require_memory
from kohort._types import Array, Floats, Integers, MatrixLike, Seed
from kohort.estimators._codebook import real_array
from kohort.estimators._parameters import (
    checked_threads,
    generator,
    is_auto,
    one_of,
    real_number,
    whole_number,
)

MOST_SEGMENTS = 255
_HEAVIEST = 1e6


@dataclass(frozen=True, repr=False, eq=False)
class Segmentation:
    """What `segment` returns.

    Attributes
    ----------
    labels : ndarray of uint8, of the image's shape without its channels
        0 outside the mask, and from 1 for the darkest segment to `n_segments` for the brightest.
    centers : ndarray of shape (n_segments,) or (n_segments, n_channels)
    memberships : ndarray of shape ``labels.shape + (n_segments,)``
        They add up to 1 in the mask and are 0 outside. Computed when first read.
    bias : ndarray of the image's shape, or None without `bias_field`
        What the shading adds to a pixel of average brightness. Its mean in the mask is 0.
    corrected : ndarray of the image's shape, or None without `bias_field`
        The image without the shading, whether that adds to the pixels or multiplies them.
    method : str
    spatial : float
        The method and the neighbours' weight that were used.
    noise : float or ndarray of shape (n_channels,)
        The estimated standard deviation of the noise.
    """

    labels: Integers
    centers: Floats
    bias: Floats | None
    corrected: Floats | None
    method: str
    spatial: float
    noise: Floats
    _memberships: Callable[[], Floats] = field(repr=False)

    @cached_property
    def memberships(self) -> Floats:
        """Each pixel's share in each segment."""
        size = 16 * self.labels.size * len(self.centers)
        require_memory(size, "The table of memberships", "Crop the image, or use the labels.")
        return self._memberships()

    @property
    def sizes(self) -> Integers:
        """The number of pixels in each segment."""
        return np.bincount(self.labels.ravel(), minlength=len(self.centers) + 1)[1:]

    def __repr__(self) -> str:
        settings = f"method={self.method!r}, spatial={self.spatial:.3g}"
        return f"Segmentation({settings}, sizes={self.sizes.tolist()})"


def _bands_last(image: MatrixLike, channel_axis: int | None) -> Array:
    values = real_array(np.ma.getdata(image), "image")
    if channel_axis is None:
        if values.ndim == 3 and values.shape[2] in (3, 4) and min(values.shape[:2]) > 16:
            warnings.warn(
                f"image of shape {values.shape} is taken as a volume. If its last axis is colour, "
                "pass channel_axis=-1.",
                stacklevel=3,
            )
        values = values[..., None]
    else:
        axis = whole_number("channel_axis", channel_axis, -values.ndim)
        values = np.moveaxis(values, normalize_axis_index(axis, values.ndim, "channel_axis"), -1)
    if values.ndim not in (3, 4):
        raise ValueError(
            f"image must have two or three axes besides channel_axis={channel_axis}; got shape "
            f"{np.shape(image)}. Name the axis of colours or bands with channel_axis."
        )
    return values


def _inside(image: MatrixLike, values: Array, mask: MatrixLike, channel_axis: int | None) -> Array:
    """The pixels to segment: those in the mask that lack no value."""
    inside = np.ones(values.shape[:-1], bool)
    if mask is not None:
        mask = real_array(np.ma.filled(mask, 0), "mask")
        if mask.shape != inside.shape:
            raise ValueError(
                f"mask has shape {mask.shape}, but the image's pixels have shape {inside.shape}. "
                "Resample the mask, or check channel_axis."
            )
        inside = (mask != 0) & (mask == mask)
    if np.ma.is_masked(image):
        inside &= ~np.ma.getmaskarray(image).any(axis=() if channel_axis is None else channel_axis)
    for band in np.moveaxis(values, -1, 0) if values.dtype.kind == "f" else ():
        inside &= ~np.isnan(band)
        if (np.isinf(band) & inside).any():
            raise ValueError("image contains infinity. Mask those pixels, or make them NaN.")
    return inside


def _on_grid(rows: Array, inside: Array, outside: Array | float = 0) -> Array:
    result = np.full((*inside.shape, *rows.shape[1:]), outside, rows.dtype)
    result[inside] = rows
    return result


def _ordered_memberships(
    get: Callable[[], Floats], order: Integers, k: int, inside: Array
) -> Floats:
    shares = get().astype(np.float32, copy=False)[:, order]
    return _on_grid(np.pad(shares, [(0, 0), (0, k - len(order))]), inside)


def _shading(stencil: Stencil, X: Array, k: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The bias and the corrected value of each pixel."""
    pixels, units = prepare(stencil, X, k, "gmm", None, rng)
    fitted = fit_field(pixels, -units.origin / units.scale, rng)
    values = fitted.at(stencil).astype(np.result_type(X, np.float32))
    if not fitted.is_gain:
        values *= units.scale
        return values, without(X, values, is_gain=False)
    corrected = without(X, values, is_gain=True)
    bias = np.exp(values) * corrected.mean(axis=0, dtype=float)
    return (bias - bias.mean(axis=0)).astype(values.dtype), corrected


def segment(
    image: MatrixLike,
    n_segments: int,
    method: Literal["auto", "kmeans", "fcm", "kfcm", "gmm"] = "auto",
    mask: MatrixLike = None,
    spatial: float | Literal["auto"] = "auto",
    bias_field: bool = False,
    channel_axis: int | None = None,
    random_state: Seed = None,
    *,
    m: float | Literal["auto"] = "auto",
    n_jobs: int | None = None,
) -> Segmentation:
    """Group the pixels of a 2-D or 3-D image by intensity, colour or any number of bands.

    Parameters
    ----------
    image : array with two or three axes, and one more if `channel_axis` is given
        Pixels that are NaN, or masked in a masked array, are left out.
    n_segments : int
        At most 255. A segment need not be connected.
    method : {"auto", "kmeans", "fcm", "kfcm", "gmm"}, default="auto"
        k-means, fuzzy c-means, its kernel form, or a Gaussian mixture with a shared covariance,
        which ``"auto"`` stands for. With neighbours, ``"fcm"`` is SFCM (Ahmed et al. 2002) and
        ``"kfcm"`` is SKFCM (Zhang & Chen 2004); the other two average out noise within edges.
    mask : array of the image's shape without its channels, optional
        Only pixels where it is not 0 are segmented, or count as neighbours.
    spatial : float or "auto", default="auto"
        The weight of a pixel's neighbours beside its own weight of 1; 0 leaves them out.
        ``"auto"`` follows the noise, as measured against the contrast between segments.
    bias_field : bool, default=False
        Whether to find and remove smooth shading first (after Van Leemput et al. 1999).
    channel_axis : int, optional
        The axis of colours or bands: -1 for a colour picture.
    random_state : int, RandomState or Generator, optional
        One seed gives one result, bit for bit, for any `n_jobs`.
    m : float or "auto", default="auto"
        The exponent of the fuzzy methods. ``"auto"`` is 2, or lower where that would draw the
        centres together; for SKFCM it is at most 1.5.
    n_jobs : int, optional
        The number of threads; by default, every core that the process may use.

    Returns
    -------
    Segmentation
        With ``labels``, ``centers``, ``memberships``, ``bias`` and ``corrected``.

    Examples
    --------
    >>> import numpy as np
    >>> from kohort import segment
    >>> halves = np.repeat([[0, 90]], 32, axis=1).repeat(64, axis=0)
    >>> noisy = halves + np.random.default_rng(0).normal(0, 15, halves.shape)
    >>> segment(noisy, 2, random_state=0).sizes.tolist()
    [2048, 2048]
    """
    k, rng = whole_number("n_segments", n_segments), generator(random_state)
    name = "gmm" if one_of("method", method, ("auto", *METHODS)) == "auto" else method
    weight = None if is_auto(spatial) else min(real_number("spatial", spatial), _HEAVIEST)
    exponent = None if is_auto(m) else real_number("m", m, 1, exclusive=True)
    one_of("bias_field", bias_field, (True, False))
    values = _bands_last(image, channel_axis)
    inside, bands = _inside(image, values, mask, channel_axis), values.shape[-1]
    if k > min(n := int(inside.sum()), MOST_SEGMENTS):
        raise ValueError(
            f"n_segments={k} must be at most {MOST_SEGMENTS}, and at most the {n} pixels that are "
            "in the mask and have values."
        )
    size = inside.size * (40 + 20 * bands * (1 + bias_field) + 12 * k * (name == "kfcm"))
    require_memory(size, "Segmenting this image", "Crop or shrink it.")
    stencil = Stencil(inside, checked_threads(n_jobs))
    X = values.reshape(-1, bands).compress(inside.ravel(), axis=0)

    def like_image(rows: Floats, outside: Array | float) -> Floats:
        grid = _on_grid(rows, inside, outside)
        return grid[..., 0] if channel_axis is None else np.moveaxis(grid, -1, channel_axis)

    bias = corrected = None
    if bias_field:
        shading, X = _shading(stencil, X, k, rng)
        bias, corrected = like_image(shading, 0), like_image(X, values)
    pixels, units = prepare(stencil, X, k, name, weight, rng)
    found = METHODS[name](pixels._replace(m=exponent), rng)

    centres = units.origin + units.scale * found.centres
    order = centres.mean(axis=1).argsort(kind="stable")
    shape = () if channel_axis is None else (bands,)
    result = Segmentation(
        _on_grid((order.argsort() + 1).astype(np.uint8)[found.labels], inside),
        np.pad(centres[order], [(0, k - len(order)), (0, 0)], "edge").reshape(k, *shape),
        bias,
        corrected,
        name,
        pixels.weight,
        units.noise.reshape(shape)[()],
        partial(_ordered_memberships, found.memberships, order, k, inside),
    )
    if not found.run.converged:
        message = f"method={name!r} did not settle; the result is the last state reached."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    if (filled := np.count_nonzero(np.bincount(found.labels))) < k:
        message = f"The image has only {filled} distinct segments, fewer than n_segments={k}."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result
