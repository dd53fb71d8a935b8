"""Image files: everyday pictures, TIFF with its georeferencing, and NIfTI with its affine."""

import importlib
import os
import warnings
from pathlib import Path
from types import ModuleType

import numpy as np

from kohort._types import Array
from kohort.io.files import replacing
from kohort.io.images import pictures
from kohort.io.images.raster import Raster, UnsuitableImageError

__all__ = [
    "Raster",
    "check_output",
    "read_image",
    "read_mask",
    "upright",
    "write_image",
    "write_palette",
]

_TIFF_STARTS = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
_ENDINGS = {".png": "png", ".tif": "tiff", ".tiff": "tiff", ".nii": "nifti", ".nii.gz": "nifti"}


def _format(path: Path) -> str | None:
    return next((name for end, name in _ENDINGS.items() if path.name.lower().endswith(end)), None)


def _codec(name: str, path: Path) -> ModuleType:
    try:
        return importlib.import_module(f"kohort.io.images.{name}")
    except ImportError as error:
        raise ValueError(
            f"{path} needs the {error.name} package. Run: pip install 'kohort[images]'"
        ) from error


def read_image(source: str | os.PathLike[str]) -> Raster:
    """Read a picture, a scene or a volume. A file that is damaged or too large is refused."""
    path = Path(source)
    with path.open("rb") as file:
        is_tiff = file.read(4) in _TIFF_STARTS
    codec = _codec("tiff" if is_tiff else "nifti" if _format(path) == "nifti" else "pictures", path)
    try:
        raster: Raster = codec.read(path)
    except (UnsuitableImageError, MemoryError) as error:
        raise ValueError(f"Cannot read {path}: {error}") from error
    except Exception as error:  # each decoder has its own ways to fail
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise ValueError(
            f"Cannot read {path}: it is truncated or damaged ({reason}). Copy or export it again."
        ) from error
    if raster.values.dtype.kind not in "fiub" or not raster.values.size:
        raise ValueError(f"{path} holds no real numbers. Export the magnitude of its pixels.")
    return raster


def read_mask(source: str | os.PathLike[str], image: Raster) -> Array:
    """Where a second image, on the grid of the first, is neither 0 nor transparent."""
    mask = read_image(source)
    if mask.grid != image.grid:
        found, wanted = (" × ".join(map(str, raster.grid)) for raster in (mask, image))
        raise ValueError(
            f"The mask {source} has shape {found}, but the image has shape {wanted}. "
            "Resample the mask to the image's grid."
        )
    if mask.nifti is not None and image.nifti is not None:
        affines = mask.nifti.get_best_affine(), image.nifti.get_best_affine()
        if not np.allclose(*affines, atol=0.01):
            warnings.warn(
                f"The mask {source} has another affine than the image; it is applied voxel by "
                "voxel. Resample it if it lies differently.",
                stacklevel=2,
            )
    return mask.valid() & mask.values.any(axis=-1)


def upright(raster: Raster) -> Raster:
    """A NIfTI volume turned for viewing; any other image as it is."""
    if raster.nifti is None or len(raster.spacing or ()) != 3:
        return raster
    return importlib.import_module("kohort.io.images.nifti").upright(raster)


def check_output(path: Path, like: Raster, *, fits_png: bool) -> None:
    """Refuse a name whose format cannot hold a result, and warn if it drops the position."""
    kind = _format(path)
    if kind is None or (kind == "png" and not (fits_png and len(like.grid) == 2)):
        endings = ".png, " * (fits_png and len(like.grid) == 2) + ".tif or .nii.gz"
        raise ValueError(f"Cannot write {path} without loss. End its name with {endings}.")
    if kind != "png":
        _codec(kind, path)
    if like.tiff and kind != "tiff":
        warnings.warn(f"{path} cannot keep the georeferencing; a .tif would.", stacklevel=2)
    if like.nifti is not None and kind != "nifti":
        warnings.warn(f"{path} cannot keep the affine; a .nii.gz would.", stacklevel=2)


def write_image(
    target: str | os.PathLike[str],
    values: Array,
    like: Raster,
    *,
    nodata: float | None = None,
    palette: Array | None = None,
) -> None:
    """Write values on the grid of `like`, with or without bands, and in its place in the world.

    A TIFF records `nodata`; a PNG shows the values in the colours of `palette`.
    """
    path, values = Path(target), values.reshape(*like.grid, -1)
    with replacing(path) as draft:
        match _format(path):
            case "tiff":
                _codec("tiff", path).write(draft, values, like, nodata)
            case "nifti":
                _codec("nifti", path).write(draft, values, like)
            case "png" if palette is not None:
                pictures.write_palette(draft, values[..., 0], palette, None)
            case "png":
                pictures.write(draft, values, like)
            case _:
                check_output(path, like, fits_png=True)


def write_palette(
    target: str | os.PathLike[str], indices: Array, palette: Array, icc_profile: bytes | None = None
) -> None:
    """Write a palette PNG. The palette is 8-bit grey or RGB, with or without alpha."""
    colours = palette.reshape(len(palette), -1)
    if colours.shape[1] < 3:  # a palette is RGB, which a grey profile does not describe
        colours, icc_profile = np.c_[colours[:, [0, 0]], colours], None
    with replacing(target) as draft:
        pictures.write_palette(draft, indices, colours, icc_profile)
