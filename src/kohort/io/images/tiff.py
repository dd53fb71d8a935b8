"""TIFF stacks, multi-band scenes and GeoTIFF, through tifffile."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from kohort._types import Array
from kohort.io.images import pictures
from kohort.io.images.raster import Raster, Scale, refuse_large

_GEO_TAGS = 33550, 33922, 34264, 34735, 34736, 34737, 50844
_NODATA_TAG, _ORIENTATION_TAG = 42113, 274
_PROJECTED = 1
_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}
_UTM = range(32601, 32761)
_MICROMETRES = {"micron": "µm", "um": "µm", "\\u00B5m": "µm"}
_NOT_INTENSITIES = PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED, PHOTOMETRIC.MINISWHITE
_ALPHAS = EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA
_FEW_BANDS = 16


@contextmanager
def _raising_logged_errors() -> Iterator[None]:
    """tifffile only logs that the rest of a stack is missing, and returns its first pages."""
    errors: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            errors.append(record.getMessage().rpartition("> ")[2])
        return False

    tifffile.logger().addFilter(keep)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(keep)
    if errors:
        raise ValueError(errors[0])


def _space_axes(series: Any, is_scene: bool) -> list[int]:
    """The axes that are not bands. Pages that the file does not name are slices."""
    axes, shape = series.axes, series.shape
    if axes == "QYX" and shape[2] <= _FEW_BANDS < min(shape[:2]):  # an array with its bands last
        return [0, 1]
    depth = [] if is_scene else [axes.index(name) for name in "ZQIT" if name in axes][:1]
    return [*depth, axes.index("Y"), axes.index("X")]


def _map_scale(keys: dict[str, Any]) -> Scale | None:
    if keys.get("GTModelTypeGeoKey") != _PROJECTED:  # a degree has no one length
        return None
    if "ModelPixelScale" in keys:
        area = abs(math.prod(keys["ModelPixelScale"][:2]))
    else:
        area = abs(
            np.linalg.det(np.array(keys.get("ModelTransformation", np.zeros((2, 2))))[:2, :2])
        )
    default = 9001 if keys.get("ProjectedCSTypeGeoKey") in _UTM else 0
    metres = _METRES.get(keys.get("ProjLinearUnitsGeoKey", default))
    return Scale(area * (metres or 1) ** 2, "m²" if metres else "map units²") if area else None


def _with_scale(raster: Raster, file: Any) -> Raster:
    page, imagej = file.pages.first, file.imagej_metadata or {}
    if geotags := [tag for tag in page.tags if tag.code in _GEO_TAGS]:
        tags = [tag.astuple() for tag in geotags]
        arguments = {"extratags": tags, "byteorder": file.byteorder}
        return replace(raster, scale=_map_scale(file.geotiff_metadata or {}), tiff=arguments)
    if imagej.get("unit", "pixel") == "pixel" or not all(page.resolution):
        return raster
    steps = (imagej.get("spacing", 1), *(1 / n for n in page.resolution[::-1]))[-len(raster.grid) :]
    unit = _MICROMETRES.get(imagej["unit"], imagej["unit"]) + "²³"[len(steps) - 2]
    return replace(raster, scale=Scale(math.prod(steps), unit), spacing=steps)


def _turned(values: Array, orientation: int) -> Array:
    """Orientations 5 to 8 are 1 to 4 with rows and columns exchanged."""
    rows, columns = [(1, 1), (1, -1), (-1, -1), (-1, 1)][(orientation - 1) % 4]
    return (values.swapaxes(-3, -2) if orientation > 4 else values)[..., ::rows, ::columns, :]


def _pixels(file: Any, path: Path) -> Raster:
    series = file.series[0]
    page = series.keyframe
    space = _space_axes(series, file.is_geotiff)
    grid = tuple(series.shape[axis] for axis in space)
    refuse_large(grid, math.prod(series.shape) // math.prod(grid))
    if max(np.add(page.dataoffsets, page.databytecounts)) > file.filehandle.size:
        raise ValueError("its pixels reach past the end of the file")
    if page.photometric in _NOT_INTENSITIES and len(grid) == 2 and page.bitspersample <= 8:
        return pictures.read(path)
    values = np.moveaxis(series.asarray(), space, range(len(space))).reshape(*grid, -1)
    values = _turned(values, 1 if file.is_geotiff else page.tags.valueof(_ORIENTATION_TAG) or 1)
    raster = Raster(values, icc_profile=page.iccprofile)
    if page.extrasamples and page.extrasamples[-1] in _ALPHAS:
        full = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
        alpha = np.ceil(np.nan_to_num(values[..., -1] / full).clip(0, 1) * 255).astype(np.uint8)
        raster = replace(raster, values=values[..., :-1], alpha=alpha)
    for other in file.series[1:]:
        if other.keyframe.is_mask and other.shape == grid:
            raster = replace(raster, alpha=np.uint8(255) * (other.asarray() > 0))
        elif not (other.keyframe.is_mask or other.keyframe.is_reduced):
            warnings.warn(f"{path} holds several images; only the first is read.", stacklevel=2)
    return raster


def read(path: Path) -> Raster:
    """The first image or stack in the file."""
    with _raising_logged_errors(), tifffile.TiffFile(path) as file:
        raster, nodata = _pixels(file, path), file.pages.first.tags.valueof(_NODATA_TAG)
        return _with_scale(replace(raster, nodata=float(nodata) if nodata else None), file)


def write(path: Path, values: Array, like: Raster, nodata: float | None) -> None:
    """Keep the source's georeferencing."""
    arguments, is_plain = dict(like.tiff), values.shape[-1] == 1
    if nodata is not None:
        tag = _NODATA_TAG, "s", 0, f"{nodata:.17g}", True
        arguments["extratags"] = [*arguments.get("extratags", []), tag]
    tifffile.imwrite(
        path,
        values[..., 0] if is_plain else values,
        photometric="minisblack",
        planarconfig=None if is_plain else "contig",
        compression="zlib",
        **arguments,
    )
