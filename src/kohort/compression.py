"""Reducing an image to a few colours."""

import math
from dataclasses import dataclass

import numpy as np

from kohort._algorithms.octree import Octree
from kohort._types import Array, Integers, MatrixLike, Seed
from kohort.estimators._codebook import code_type, encode, learn_codebook, real_array
from kohort.estimators._parameters import checked_threads, generator, one_of, whole_number

MOST_COLOURS = 65_536
_STRIP_PIXELS = 1 << 19
_CLEAR, _TRANSLUCENT, _OPAQUE = range(3)


@dataclass(frozen=True, repr=False)
class Quantization:
    """What `quantize` returns.

    Attributes
    ----------
    palette : ndarray of shape (n_colors, n_channels), or (n_colors,) for a grey image
        In the image's type. An image with few colours has a shorter one.
    indices : ndarray of shape (height, width)
    psnr : float
        The peak signal-to-noise ratio in decibels, infinite if nothing was lost.
    """

    palette: Array
    indices: Integers
    psnr: float

    def to_array(self) -> Array:
        """The image in the palette's colours, with the shape and type of the original."""
        return self.palette[self.indices]

    def __repr__(self) -> str:
        return f"Quantization({len(self.palette)} colours, PSNR {self.psnr:.2f} dB)"


def _peak(image: Array) -> float:
    """The type's range for 8 and 16 bits, 1 for values within ±1, and otherwise their own range."""
    if image.dtype.kind in "iu" and image.itemsize <= 2:
        return 2.0 ** (8 * image.itemsize) - 1
    low, high = min(float(image.min()), 0), max(float(image.max()), 0)
    return 1 if max(-low, high) <= 1 else 255 if low == 0 and high <= 255 else high - low


def _kinds(pixels: Array) -> Integers:
    return np.add(pixels[..., -1] > 0, pixels[..., -1] == 255, dtype=np.uint8)


def _as_seen(pixels: Array) -> Array:
    """Colours times their opacity, so that errors count as far as they show."""
    seen = pixels * (pixels[..., -1:] / np.float32(255))
    seen[..., -1] = pixels[..., -1]
    return seen


def _translucent_palette(pixels: Array, k: int, rng: np.random.Generator, threads: int) -> Array:
    seen = np.empty_like(pixels)
    for first in range(0, len(pixels), _STRIP_PIXELS):
        seen[first : first + _STRIP_PIXELS] = _as_seen(
            pixels[first : first + _STRIP_PIXELS]
        ).round()
    palette = learn_codebook(seen, k, rng, threads, "image")
    palette[:, :-1] = (palette[:, :-1] * (255 / palette[:, -1:])).round().clip(0, 255)
    return palette


def _alpha_palette(pixels: Array, k: int, rng: np.random.Generator, threads: int) -> Array:
    """Clear, translucent and opaque pixels each get their own colours."""
    kinds = _kinds(pixels)
    clear = np.zeros((int((kinds == _CLEAR).any()), pixels.shape[1]), np.uint8)
    groups = [pixels[kinds == kind] for kind in (_TRANSLUCENT, _OPAQUE)]
    if k == 1 or not any(map(len, groups)):
        return _translucent_palette(pixels, 1, rng, threads) if kinds.any() else clear
    k -= len(clear)
    # Error falls as colours ** (-2 / 3), so the best shares go as the 3/5 power of the scatter.
    samples = (_as_seen(group[:: 1 + len(group) // 4096]) for group in groups)
    needs = [
        (len(g) * (1 + s.var(axis=0).sum())) ** 0.6 if len(g) else 0
        for g, s in zip(groups, samples, strict=True)
    ]
    translucent = min(max(1, round(k * needs[0] / sum(needs))), k - bool(needs[1])) * bool(needs[0])
    palette = [clear]
    if translucent:
        palette.append(_translucent_palette(groups[0], translucent, rng, threads))
        k -= len(palette[-1])
    if needs[1]:
        palette.append(learn_codebook(groups[1], k, rng, threads, "image"))
    return np.concatenate(palette)


def _paint(
    image: Array, palette: Array, threads: int, *, alpha: bool, dither: bool
) -> tuple[Integers, float]:
    """Each pixel's index and the sum of the squared errors, a strip at a time."""
    (height, width, channels), k = image.shape, len(palette)
    colours, allowed = palette.astype(np.float64), np.ones((3, k), bool)
    if alpha:
        colours = _as_seen(palette).astype(np.float64)
        for kind in {_CLEAR, _OPAQUE}.intersection(_kinds(palette).tolist()):
            allowed[kind] = _kinds(palette) == kind
    if dither:
        from kohort._cpu.diffusion import Diffusion

        diffusion = Diffusion(colours, allowed, width)
    indices, error = np.empty((height, width), code_type(k)), 0.0
    lines = 2 * (1 + _STRIP_PIXELS // (2 * width))
    for top in range(0, height, lines):
        strip, out = image[top : top + lines], indices[top : top + lines]
        kinds = _kinds(strip) if alpha else np.zeros(out.shape, np.uint8)
        strip = _as_seen(strip) if alpha else strip
        if dither:
            out[:] = diffusion.indices(strip, kinds)
            error += float(np.square(colours.take(out, axis=0) - strip).sum())
        elif alpha:
            for kind, choices in enumerate(map(np.flatnonzero, allowed)):
                codes, lost = encode(strip[kinds == kind], colours[choices], threads, "image")
                out[kinds == kind], error = choices[codes], error + lost
        else:
            codes, lost = encode(strip.reshape(-1, channels), colours, threads, "image")
            out[:], error = codes.reshape(out.shape), error + lost
    return indices, error


def quantize(
    image: MatrixLike,
    n_colors: int,
    random_state: Seed = None,
    *,
    dither: bool = False,
    alpha: bool = True,
    n_jobs: int | None = None,
) -> Quantization:
    """Reduce an image to the few colours that k-means finds (Linde, Buzo & Gray 1980).

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, n_channels)
    n_colors : int
        The most colours. An image with no more than this is kept exactly.
    random_state : int, RandomState or Generator, optional
    dither : bool, default=False
        Whether to pass each pixel's error on to its neighbours (Floyd & Steinberg 1976). That
        hides the bands in gradients, and lowers the PSNR.
    alpha : bool, default=True
        Whether the last of two or four 8-bit channels is opacity. Clear pixels then stay clear,
        opaque ones stay opaque, and errors in colour are weighed by opacity.
    n_jobs : int, optional
        The number of threads; by default, every core that the process may use.

    Returns
    -------
    Quantization
        With ``palette``, ``indices``, ``psnr`` and ``to_array()``.

    Examples
    --------
    >>> import numpy as np
    >>> from kohort import quantize
    >>> result = quantize(np.uint8([[0, 2, 200], [1, 202, 204]]), 2, random_state=0)
    >>> result.to_array().tolist(), round(result.psnr, 1)
    ([[1, 1, 202], [1, 202, 202]], 45.9)
    """
    k, rng = whole_number("n_colors", n_colors), generator(random_state)
    threads, dither = checked_threads(n_jobs), one_of("dither", dither, (True, False))
    if getattr(image, "mode", None) in ("P", "PA"):  # NumPy would see a Pillow palette's indices
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    given = real_array(image, "image")
    if given.ndim not in (2, 3):
        raise ValueError(
            f"image must have shape (height, width) or (height, width, channels); got "
            f"{given.shape}. VectorQuantizer codes other arrays."
        )
    if k > MOST_COLOURS:
        raise ValueError(f"n_colors must be at most {MOST_COLOURS}; got {k}.")
    image = np.atleast_3d(given)
    pixels = image.reshape(-1, image.shape[2])
    alpha = alpha and image.dtype == np.uint8 and image.shape[2] in (2, 4)
    alpha = alpha and pixels[:, -1].min() < 255 and len(Octree.of(pixels)) > k
    if alpha:
        palette = _alpha_palette(pixels, k, rng, threads)
    else:
        palette = learn_codebook(pixels, k, rng, threads, "image")
    indices, error = _paint(image, palette, threads, alpha=alpha, dither=dither)
    psnr = 20 * math.log10(_peak(image) / math.sqrt(error / image.size)) if error else math.inf
    return Quantization(palette.reshape(-1, *given.shape[2:]), indices, psnr)
