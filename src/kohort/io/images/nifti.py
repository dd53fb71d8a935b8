"""NIfTI volumes, through nibabel."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel import orientations
from numpy.lib.recfunctions import structured_to_unstructured

from kohort._types import Array
from kohort.io.images.raster import Raster, Scale, refuse_large

_MILLIMETRES = {"meter": 1e3, "micron": 1e-3}  # scanners that name no unit mean millimetres


def read(path: Path) -> Raster:
    """The scaled values. Axes past the third, such as time, become bands."""
    image: Any = nibabel.load(path, mmap=False)
    grid = (*image.shape, 1)[: max(2, min(3, image.ndim))]
    refuse_large(grid, math.prod(image.shape[3:]))
    values = np.asarray(image.dataobj)
    if values.dtype.names:
        values = structured_to_unstructured(values)[..., :3]
    steps = image.affine[:3, : len(grid)] * _MILLIMETRES.get(image.header.get_xyzt_units()[0], 1)
    size = math.sqrt(abs(np.linalg.det(steps.T @ steps)))
    scale = Scale(size, "mm³" if len(grid) == 3 else "mm²") if size > 0 else None
    spacing = tuple(np.linalg.norm(steps, axis=0).tolist()) if scale else None
    return Raster(values.reshape(*grid, -1), scale=scale, spacing=spacing, nifti=image.header)


def write(path: Path, values: Array, like: Raster) -> None:
    """Keep both of the source's affines, their codes and its units."""
    is_plain = values.shape[-1] == 1
    values = values.reshape(like.grid if is_plain else (*(*like.grid, 1)[:3], -1))
    if like.nifti is None:
        nibabel.Nifti1Image(values, np.eye(4)).to_filename(path)
        return
    is_second = isinstance(like.nifti, nibabel.Nifti2Header)
    image = (nibabel.Nifti2Image if is_second else nibabel.Nifti1Image)(
        values, like.nifti.get_best_affine(), like.nifti, dtype=values.dtype
    )
    image.header["cal_min"] = image.header["cal_max"] = 0  # the source's display range
    image.header.set_intent("none")
    image.to_filename(path)


def upright(raster: Raster) -> Raster:
    """The volume with its axes running down, backwards and to the right."""
    turns = orientations.ornt_transform(
        orientations.io_orientation(raster.nifti.get_best_affine()),
        orientations.axcodes2ornt("IPR"),
    )
    spacing = tuple(np.take(raster.spacing or (1, 1, 1), turns[:, 0].argsort()).tolist())
    return replace(
        raster, values=orientations.apply_orientation(raster.values, turns), spacing=spacing
    )
