"""Test images whose segments are known."""

import nibabel
import numpy as np

from tests.support import data_file

_TWO_CLASSES = {"noisy": (25.5, 0), "shaded": (25.5, 17), "strong": (15, 50)}


def two_classes(kind, seed=0):
    """An image after the benchmark of Zhang & Chen (2004), and its labels."""
    row, column = np.indices((64, 64))
    truth = (row // 16 + column // 16) % 2 if kind == "strong" else column // 32
    noise, shading = _TWO_CLASSES[kind]
    image = 90 * truth + shading * np.sin(2 * np.pi * row / 64)
    return image + np.random.default_rng(seed).normal(0, noise, truth.shape), truth + 1


def discs(size=96):
    """Labels: a background, a large disc, and in that a small disc and a bar."""
    y, x = np.indices((size, size)) / size - 0.5
    inner = (np.hypot(y + 0.1, x + 0.1) < 0.12) | ((abs(y - 0.2) < 0.025) & (abs(x) < 0.2))
    return 1 + (np.hypot(y, x) < 0.4) + inner


def brain(noise=0.0, shading=0.0):
    """The MNI template with noise as a share of white matter and a gain, and its tissues."""
    names = "images/brain_t1.nii.gz", "images/brain_truth.nii.gz"
    t1, truth = (np.asarray(nibabel.load(data_file(name)).dataobj) for name in names)
    u, v, w = np.meshgrid(*(np.linspace(-1, 1, n) for n in t1.shape), indexing="ij")
    g = np.sin(1.5 * u + 0.5) + np.cos(2 * v - 0.5) + 0.8 * w
    gain = 1 + shading * ((g - g[t1 > 0].min()) / np.ptp(g[t1 > 0]) - 0.5)
    draws = np.random.default_rng(0).standard_normal(t1.shape)
    return gain * t1 + noise * t1[truth == 3].mean() * draws, truth


def dice(labels, truth):
    """The mean overlap of the segments."""
    pairs = [(labels == label, truth == label) for label in range(1, truth.max() + 1)]
    return np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs])
