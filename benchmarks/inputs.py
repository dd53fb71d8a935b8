"""The benchmarks' inputs, float32. Those that are slow to make are kept in the user's cache."""

import functools
import gzip
import os
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def _kept(make):
    @functools.wraps(make)
    def load():
        path = user_cache_path("kohort-benchmarks", ensure_exists=True) / f"{make.__name__}.npy"
        if not path.exists():
            np.save(path, np.ascontiguousarray(make(), np.float32))
        return np.load(path)

    return load


def _photos():
    from skimage import data
    from sklearn.datasets import load_sample_images

    shipped = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]
    return [*shipped, data.immunohistochemistry(), *load_sample_images().images]


@_kept
def pixels():
    """2,000,000 RGB pixels of photos, jittered so that none repeat."""
    rng = np.random.default_rng(0)
    colours = np.concatenate([photo.reshape(-1, 3) for photo in _photos()])
    return rng.choice(colours, 2_000_000) + rng.uniform(-0.5, 0.5, (2_000_000, 3))


@_kept
def patches():
    """500,000 grey patches of 4 × 4 pixels."""
    windows = [np.lib.stride_tricks.sliding_window_view(p.mean(axis=2), (4, 4)) for p in _photos()]
    every = np.concatenate([window.reshape(-1, 16) for window in windows])
    return np.random.default_rng(0).choice(every, 500_000, replace=False)


@_kept
def fashion():
    """Fashion-MNIST's training images (Xiao, Rasul & Vollgraf 2017), 60,000 × 784."""
    raw = gzip.decompress((FASHION / "train-images-idx3-ubyte.gz").read_bytes())
    return np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 784)


@_kept
def pca32():
    """The first 32 principal components of `fashion`."""
    from sklearn.decomposition import PCA

    return PCA(32, random_state=0).fit_transform(fashion())


@_kept
def tokens():
    """The word embeddings of all-MiniLM-L6-v2, 30,522 × 384."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    path = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    return load_file(path)["embeddings.word_embeddings.weight"]


def uniform(n=1_000_000, d=8):
    """No structure: the worst case for pruning."""
    return np.random.default_rng(0).random((n, d), np.float32)


def noise(n=200_000, d=128):
    """One Gaussian."""
    return np.random.default_rng(0).standard_normal((n, d), np.float32)


def blobs(n, d, k, spread=3.0):
    """k Gaussian groups of unit variance, their centres `spread` wide."""
    rng = np.random.default_rng(0)
    centres = spread * rng.standard_normal((k, d), np.float32)
    return centres[rng.integers(k, size=n)] + rng.standard_normal((n, d), np.float32)


def skewed(n, d):
    """Log-normal columns: a dense core and far rows."""
    return np.exp(1.5 * noise(n, d))
