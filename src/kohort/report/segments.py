"""The report of a segmentation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from kohort._types import Array
from kohort.io.images import Raster, upright
from kohort.plot.images import overlay, segment_colours
from kohort.report.parts import Facts, Grid, Picture, Section
from kohort.segmentation import Segmentation

_SAMPLE = 1 << 18


def overlay_picture(raster: Raster, result: Segmentation) -> Picture:
    """The segments over the image; a scan is turned the usual way up."""
    shown, labels = upright(raster), upright(replace(raster, values=result.labels)).values
    draw = partial(overlay, shown.values, labels, spacing=shown.spacing)
    if labels.ndim == 3:
        return Picture(draw, "Three slices through the middle of the segments.", (10, 3.4))
    return Picture(draw, "The segments over the image.", (6, 5))


def _histogram(values: Array, result: Segmentation, ax: Axes) -> None:
    inside = np.flatnonzero(result.labels)
    chosen = np.unravel_index(inside[:: 1 + len(inside) // _SAMPLE], result.labels.shape)
    brightness, labels = values[chosen].mean(axis=-1, dtype=float), result.labels[chosen]
    k = len(result.centers)
    bins: Array = np.histogram_bin_edges(brightness, 64)
    if values.dtype.kind != "f":  # a bin must hold a whole number of levels, or stripes appear
        width = np.ceil(np.ptp(brightness) / 64) or 1
        bins = np.arange(np.floor(brightness.min()) - 0.5, brightness.max() + width, width)
    groups = [brightness[labels == label] for label in range(1, k + 1)]
    ax.hist(
        groups,
        bins.tolist(),
        color=list(segment_colours(k)[1:] / 255),
        histtype="stepfilled",
        stacked=True,
    )
    ax.set(xlabel="Brightness", ylabel="Pixels", yticks=[])


def segment_sections(
    raster: Raster, result: Segmentation, header: Sequence[str], rows: Sequence[Sequence[object]]
) -> list[Section]:
    """Pictures, the table of sizes, and how the segments were found."""
    values = raster.values if result.corrected is None else result.corrected
    pictures = [
        overlay_picture(raster, result),
        Picture(partial(_histogram, values, result), "The brightness of each segment's pixels."),
    ]
    settings = {
        "Method": result.method,
        "Noise (standard deviation)": float(np.mean(result.noise)),
        "Weight of the neighbours": result.spatial,
        "Shading": "not corrected" if result.bias is None else "corrected",
    }
    return [
        Section("Segments", [*pictures, Grid(header, rows)]),
        Section("How they were found", [Facts(settings)]),
    ]
