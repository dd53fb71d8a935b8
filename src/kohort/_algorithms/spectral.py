"""Groups that hang together, from the graph of nearest neighbours (Ng, Jordan & Weiss 2002)."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackNoConvergence, eigsh

from kohort._algorithms.kmeans import Search, kmeans
from kohort._metrics import Metric
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

_NEIGHBOURS = 10
_SCALES = 7, 2  # which neighbour's distance is a row's own unit of length
_DENSE_SIZE = 200
_SHIFT = -1e-4
_CLEAR_GAP = 10  # a chain cut in two has a ratio of 4, and a ring of 1
_CLEAR_CUT = 0.01
_ROUNDING = 1e-9
_LEAST_SHARE = 0.05  # of an even share of the rows


class Groups(NamedTuple):
    """Labels, and whether the graph falls apart into just these."""

    labels: Integers
    are_clear: bool


def _neighbours(rows: MemoryRows, metric: Metric) -> tuple[Integers, Floats]:
    """Each row's nearest rows in order, and its squared distances to them."""
    squares = rows.shard.costs(rows.X, metric)
    np.fill_diagonal(squares, np.inf)
    count = min(_NEIGHBOURS, len(rows) - 1)
    nearest = squares.argpartition(count - 1, axis=1)[:, :count]
    squares = np.take_along_axis(squares, nearest, axis=1).astype(np.float64)
    order = squares.argsort(axis=1)
    return np.take_along_axis(nearest, order, axis=1), np.take_along_axis(squares, order, axis=1)


def _graph(nearest: Integers, squares: Floats, scale: int) -> sparse.csr_array:
    """Affinities on each row's own scale (Zelnik-Manor & Perona 2004)."""
    n, count = nearest.shape
    reach = np.sqrt(squares[:, min(scale, count) - 1]) + 1e-150
    with np.errstate(over="ignore"):
        affinities = np.exp(-squares / reach[:, None] / reach[nearest])
    affinities[:, 0] += 1e-3  # a stray row stays with its nearest
    edges = affinities.ravel(), nearest.ravel(), np.arange(n + 1) * count
    graph = sparse.csr_array(edges, shape=(n, n))
    return graph + graph.T


def _slowest_modes(
    graph: sparse.csr_array, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The least eigenvalues of the normalized Laplacian, in order, and their vectors."""
    n, scaling = graph.shape[0], sparse.diags_array(graph.sum(axis=1) ** -0.5)
    laplacian = sparse.eye_array(n) - scaling @ graph @ scaling
    if n > max(_DENSE_SIZE, 10 * count):
        try:
            values, vectors = eigsh(laplacian.tocsc(), count, sigma=_SHIFT, v0=rng.random(n))
            return np.sort(values), vectors[:, values.argsort()]
        except ArpackNoConvergence:
            pass
    return linalg.eigh(laplacian.toarray(), subset_by_index=(0, count - 1))


def _groups(rows: MemoryRows, graph: sparse.csr_array, k: int, rng: np.random.Generator) -> Groups:
    count, labels = connected_components(graph, directed=False)
    is_clear = count == k
    if not is_clear:
        values, vectors = _slowest_modes(graph, k + 1, rng)
        lengths = np.linalg.norm(vectors[:, :k], axis=1, keepdims=True)
        directions = np.ascontiguousarray(vectors[:, :k] / np.maximum(lengths, 1e-100))
        embedded = MemoryRows(directions, None, directions.dtype, 1.0, rows.threads)
        centres = kmeans(embedded, k, rng, search=Search(refine=False)).centres
        labels = embedded.shard.nearest(centres, "euclidean")
        cut = max(values[k - 1], _ROUNDING)
        is_clear = cut < _CLEAR_CUT and values[k] > _CLEAR_GAP * cut
    is_balanced = np.bincount(labels, minlength=k).min() >= _LEAST_SHARE * len(rows) / k
    return Groups(labels, bool(is_clear and is_balanced))


def spectral_groups(rows: MemoryRows, k: int, metric: Metric, rng: np.random.Generator) -> Groups:
    """k groups of more than k distinct rows. A tighter graph is tried if the usual one is vague."""
    nearest, squares = _neighbours(rows, metric)
    tried = []
    for scale in _SCALES:
        tried.append(_groups(rows, _graph(nearest, squares, scale), k, rng))
        if tried[-1].are_clear:
            return tried[-1]
    return tried[0]
