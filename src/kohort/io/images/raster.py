"""An image in memory, whatever file it came from."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from kohort._types import Array

MOST_PIXELS = 150_000_000
MOST_VALUES = 600_000_000
TOO_LARGE = (
    f"the limit is {MOST_PIXELS:,} pixels, and {MOST_VALUES:,} values over all bands. "
    "Crop or shrink the image."
)


class UnsuitableImageError(ValueError):
    """A sound file that kohort does not take, as opposed to a damaged one."""


def refuse_large(grid: tuple[int, ...], bands: int) -> None:
    """Call this with what the header claims, before any pixel is read."""
    if math.prod(grid) > MOST_PIXELS or math.prod(grid) * bands > MOST_VALUES:
        claim = " × ".join(map(str, grid)) + " pixels" + f" of {bands} bands" * (bands > 1)
        raise UnsuitableImageError(f"its header claims {claim}, but {TOO_LARGE}")


class Scale(NamedTuple):
    """The area or volume of one pixel."""

    size: float
    unit: str


@dataclass(frozen=True)
class Raster:
    """Pixels, and what their file says about them."""

    values: Array
    """Two or three axes of space, then one of bands."""
    alpha: Array | None = None
    """Opacity from 0 to 255."""
    nodata: float | None = None
    scale: Scale | None = None
    spacing: tuple[float, ...] | None = None
    """The relative length of a step along each axis of space."""
    icc_profile: bytes | None = None
    nifti: Any = None
    """The header of a NIfTI file."""
    tiff: dict[str, Any] = field(default_factory=dict)
    """The arguments with which tifffile writes the same georeferencing."""

    @property
    def grid(self) -> tuple[int, ...]:
        """The shape without the bands."""
        return self.values.shape[:-1]

    def valid(self) -> Array:
        """Where a pixel is not transparent, and no band lacks data."""
        valid = np.ones(self.grid, bool) if self.alpha is None else self.alpha > 0
        if self.values.dtype.kind == "f":
            valid &= np.isfinite(self.values).all(axis=-1)
        if self.nodata is not None:
            with np.errstate(over="ignore"):
                marked = self.values == self.nodata
            # In one band, 0 or 255 is an ordinary value of a dark or a saturated pixel.
            valid &= ~(marked.all(axis=-1) if self.nodata in (0, 255) else marked.any(axis=-1))
        return valid
