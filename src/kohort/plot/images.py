"""Segments drawn over their image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from kohort._types import Array, Floats, Integers, MatrixLike

_LONGEST_SIDE = 1500
_MOST_IN_LEGEND = 20


def segment_colours(k: int) -> Array:
    """8-bit RGBA for the labels 0 to k. Label 0 is transparent."""
    colours = colormaps["tab10"](range(k)) if k <= 10 else colormaps["turbo"](np.linspace(0, 1, k))
    return (255 * np.r_[np.zeros((1, 4)), colours]).round().astype(np.uint8)


def _brightness(pixels: Array, labels: Integers) -> Floats:
    """The mean of the bands, stretched so that the segmented pixels fill the greys."""
    grey = np.nan_to_num(pixels.reshape(*labels.shape, -1).mean(axis=-1, dtype=float))
    low, high = np.percentile(grey[labels > 0] if labels.any() else grey, [0.5, 99.5])
    return (grey.clip(low, high) - low) / (high - low or 1)


def _draw(ax: Axes, pixels: Array, labels: Integers, tints: Floats, aspect: float) -> None:
    step, (height, width) = -(-max(labels.shape) // _LONGEST_SIDE), labels.shape
    grey, tint = (
        _brightness(pixels[::step, ::step], labels[::step, ::step]),
        tints[labels[::step, ::step]],
    )
    mixed = grey[..., None] * (1 - tint[..., 3:]) + tint[..., :3] * tint[..., 3:]
    extent = -0.5, width - 0.5, height - 0.5, -0.5
    ax.imshow(mixed.clip(0, 1), aspect=aspect, extent=extent, interpolation="nearest")
    ax.set_axis_off()


def overlay(
    image: MatrixLike,
    labels: MatrixLike,
    ax: Any = None,
    *,
    opacity: float = 0.5,
    spacing: Sequence[float] | None = None,
    channel_axis: int = -1,
) -> Any:
    """Tint an image by segment; for a volume, three slices through the middle of the segments.

    `labels` is what `kohort.segment` returned, or its labels. `spacing` is a pixel's length along
    each axis. For a volume `ax` is three Axes, or one to divide. Returns what was drawn on.
    """
    image, labels = np.asarray(image), np.asarray(getattr(labels, "labels", labels), np.intp)
    if image.ndim > labels.ndim:
        image = np.moveaxis(image, channel_axis, -1)
    if labels.ndim not in (2, 3) or image.shape[: labels.ndim] != labels.shape:
        raise ValueError(f"labels of shape {labels.shape} do not fit an image of {image.shape}.")
    steps = np.ones(labels.ndim) if spacing is None else np.asarray(spacing)
    tints = segment_colours(int(labels.max())) / 255 * [1, 1, 1, opacity]
    if labels.ndim == 2:
        last = ax = plt.subplots(layout="constrained")[1] if ax is None else ax
        _draw(ax, image, labels, tints, steps[0] / steps[1])
    else:
        ax = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")[1] if ax is None else ax
        panels = ax
        if isinstance(ax, Axes):
            panels = [ax.inset_axes((at / 3, 0, 0.32, 1)) for at in range(3)]
            ax.set_axis_off()
        for axis, last in enumerate(panels):
            counts = np.count_nonzero(labels, axis=tuple({0, 1, 2} - {axis})).cumsum()
            middle, (down, across) = counts.searchsorted(counts[-1] / 2), np.delete(steps, axis)
            _draw(last, image.take(middle, axis), labels.take(middle, axis), tints, down / across)
    if 0 < len(tints) - 1 <= _MOST_IN_LEGEND:
        keys = [Patch(color=tint[:3], label=str(at)) for at, tint in enumerate(tints)][1:]
        last.legend(
            handles=keys, title="Segment", loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
    return ax
