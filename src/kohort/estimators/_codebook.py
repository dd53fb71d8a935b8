"""Learning a codebook in the type of the vectors, and coding with it."""

from typing import Any

import numpy as np

from kohort._algorithms.kmeans import kmeans
from kohort._algorithms.octree import MOST_CHANNELS, Octree
from kohort._algorithms.palette import fit_palette, relax
from kohort._rows.memory import MemoryRows
from kohort._types import Array, Floats, Integers, MatrixLike
from kohort.estimators._input import memory_rows

_CHUNK_VALUES = 1 << 19
_PROBE = 4096
_MANY_VECTORS = 20_000
_CELLS_PER_CODE = 16


def real_array(values: MatrixLike, name: str) -> Array:
    """A non-empty array of real numbers in their own type."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values. Fill them first.")
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers; got {array.dtype}.")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}.")
    return array


def code_type(n_codes: int) -> np.dtype[Any]:
    """The narrowest type that holds every index."""
    return np.min_scalar_type(n_codes - 1)


def _as_type(centres: Floats, dtype: np.dtype[Any]) -> Array:
    if centres.dtype == dtype:
        return centres
    if dtype.kind in "iu":
        centres = centres.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return (centres if dtype.kind == "f" else centres.round()).astype(dtype)


def _few_distinct(vectors: Array, k: int) -> Array | None:
    direction = np.sqrt(np.arange(2.0, vectors.shape[1] + 2))
    for some in (vectors[:: 1 + len(vectors) // (_PROBE + k)], vectors):
        if len(np.unique((some * direction).sum(axis=1))) > k:  # far quicker than sorting rows
            return None
    distinct = np.unique(vectors, axis=0)
    return distinct if len(distinct) <= k else None


def _through_eight_bits(rows: MemoryRows, k: int, rng: np.random.Generator) -> Floats | None:
    """The centres of colours of another type, unless 8 bits are too coarse to show their detail."""
    low, high = float(rows.X.min()), float(rows.X.max())
    step = (high - low) / 255
    colours = Octree.of(((rows.X - low) / step + 0.5).astype(np.uint8))
    if len(colours) <= _CELLS_PER_CODE * k:
        return None
    centres, cost = relax(rows, low + step * fit_palette(colours, k, rng, rows.threads), 2)
    return centres if cost > len(rows) * 4 * step**2 else None


def _centres(vectors: Array, k: int, rng: np.random.Generator, threads: int, name: str) -> Array:
    n, d = vectors.shape
    if d <= MOST_CHANNELS and vectors.dtype == np.uint8:
        return fit_palette(Octree.of(vectors), k, rng, threads)
    rows = memory_rows(vectors, n_jobs=threads, name=name)
    centres = _few_distinct(vectors, k)
    if centres is None and 1 < d <= MOST_CHANNELS and n > _MANY_VECTORS:
        centres = _through_eight_bits(rows, k, rng)
    return kmeans(rows, k, rng).centres if centres is None else centres


def learn_codebook(
    vectors: Array, k: int, rng: np.random.Generator, threads: int, name: str
) -> Array:
    """At most k distinct codes, in the vectors' type. Few distinct vectors are kept exactly."""
    return np.unique(_as_type(_centres(vectors, k, rng, threads, name), vectors.dtype), axis=0)


def encode(vectors: Array, codebook: Array, threads: int, name: str) -> tuple[Integers, float]:
    """Each vector's nearest code, and the sum of the squared errors."""
    codes, error = np.empty(len(vectors), code_type(len(codebook))), 0.0
    centres, step = codebook.astype(np.float64), max(1, _CHUNK_VALUES // vectors.shape[1])
    for first in range(0, len(vectors), step):
        rows = memory_rows(vectors[first : first + step], n_jobs=threads, name=name)
        codes[first : first + step], costs = rows.shard.nearest_costs(centres, "euclidean")
        error += float(costs.sum())
    return codes, error
