"""PNG, JPEG and the other everyday formats, through Pillow."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from kohort._types import Array
from kohort.io.images.raster import TOO_LARGE, Raster, UnsuitableImageError, refuse_large

_FORMATS = "PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP"
_FAST_ABOVE = 1 << 20  # pixels; the best compression takes several times as long


def _decoded(image: Image.Image) -> Raster:
    if image.mode == "F" or image.mode.startswith("I"):
        return Raster(np.asarray(image)[..., None], nodata=image.info.get("transparency"))
    profile = None if image.mode == "CMYK" else image.info.get("icc_profile")
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    values = np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))
    if mode.endswith("A"):
        return Raster(values[..., :-1], values[..., -1], icc_profile=profile)
    return Raster(values, icc_profile=profile)


def read(path: Path) -> Raster:
    """The first frame, turned as its EXIF data says."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=_FORMATS) as image,
        ):
            refuse_large(image.size, 1)
            if image.format != "MPO" and getattr(image, "is_animated", False):
                warnings.warn(f"{path} has several frames; only the first is read.", stacklevel=2)
            ImageOps.exif_transpose(image, in_place=True)
            return _decoded(image)
    except Image.DecompressionBombError as error:
        raise UnsuitableImageError(f"its header claims too many pixels: {TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        raise UnsuitableImageError(
            "it is not a PNG, JPEG, TIFF, BMP, GIF, PPM, WebP or NIfTI image, or its header is "
            "damaged. Convert it to one of those."
        ) from error


def write_palette(path: Path, indices: Array, palette: Array, icc_profile: bytes | None) -> None:
    """A PNG of up to 256 colours, each of them RGB or RGBA."""
    image = Image.fromarray(indices.astype(np.uint8, copy=False))
    image.putpalette(palette.tobytes(), "RGBA" if palette.shape[1] == 4 else "RGB")
    image.save(path, "PNG", optimize=indices.size <= _FAST_ABOVE, icc_profile=icc_profile)


def write(path: Path, values: Array, like: Raster) -> None:
    """A PNG in the source's type: 8-bit grey or RGB with its alpha, or 16-bit grey."""
    dtype = np.dtype(like.values.dtype.name)
    values = values.round().clip(0, np.iinfo(dtype).max).astype(dtype)
    if like.alpha is not None and dtype == np.uint8:
        values = np.dstack([values, like.alpha])
    image = Image.fromarray(values[..., 0] if values.shape[-1] == 1 else values)
    image.save(path, "PNG", icc_profile=like.icc_profile)
