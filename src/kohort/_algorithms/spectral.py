"""Groups that hang together, from the graph of nearest neighbours (Ng, Jordan & Weiss 2002)."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackNoConvergence, eigsh

from kohort._algorithms.kmeans import Search, kmeans
from kohort._metrics import Metric
from kohort._rows.memory import MemoryRows
from kohort._types import Array, Floats, Integers

_NEIGHBOURS, _WIDER_NEIGHBOURS = 10, 25
# Each graph in turn: the neighbour whose distance is a row's unit, and the share of rows left out.
_GRAPHS = (7, 0.0), (7, 0.1), (3, 0.0), (7, 0.2), (7, 0.3)
_DENSE_SIZE = 200
_LANCZOS = {"sigma": -1e-4, "tol": 1e-6, "maxiter": 30}
_CLEAR_GAP = 10  # a chain cut in two has a ratio of 4, and a ring of 1
_FAIR_GAP, _STEPPED = 2, 0.015  # enough where the vectors are nearly constant on each group
_NARROW_CUT = 0.01
_ROUNDING = 1e-9
_LEAST_SHARE = 0.05  # of an even share of the rows


class Groups(NamedTuple):
    """Labels, how tightly they are linked, and whether the graph falls apart into just these."""

    labels: Integers
    cut: float
    are_clear: bool


def _neighbours(squares: Floats, count: int) -> tuple[Integers, Floats]:
    """Each row's nearest other rows in order, and its distances to them."""
    count = min(count, len(squares) - 1)
    nearest = squares.argpartition(count - 1, axis=1)[:, :count]
    distances = np.sqrt(np.take_along_axis(squares, nearest, axis=1), dtype=np.float64) + 1e-150
    order = distances.argsort(axis=1)
    return np.take_along_axis(nearest, order, axis=1), np.take_along_axis(distances, order, axis=1)


def _graph(squares: Floats, scale: int) -> sparse.csr_array:
    """Affinities on each row's own scale (Zelnik-Manor & Perona 2004)."""
    nearest, distances = _neighbours(squares, _NEIGHBOURS)
    n, count = nearest.shape
    unit = distances[:, min(scale, count) - 1]
    with np.errstate(over="ignore"):
        affinities = np.exp(-(distances / unit[:, None]) * (distances / unit[nearest]))
    affinities[:, 0] += 1e-3  # a stray row stays with its nearest
    edges = affinities.ravel(), nearest.ravel(), np.arange(n + 1) * count
    graph = sparse.csr_array(edges, shape=(n, n))
    return graph + graph.T


def _in_the_thick(squares: Floats, share: float) -> Array:
    """All but the rows that lie thinnest for their surroundings: those that bridge groups."""
    nearest, distances = _neighbours(squares, _WIDER_NEIGHBOURS)
    reach = np.log(distances.mean(axis=1))
    thinness = reach - reach[nearest].mean(axis=1)
    return thinness <= np.quantile(thinness, 1 - share)


def _slowest_modes(
    graph: sparse.csr_array, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The least eigenvalues of the normalized Laplacian, in order, and their vectors."""
    n, scaling = graph.shape[0], sparse.diags_array(graph.sum(axis=1) ** -0.5)
    laplacian = sparse.eye_array(n) - scaling @ graph @ scaling
    if n > max(_DENSE_SIZE, 10 * count):
        with suppress(ArpackNoConvergence):
            values, vectors = eigsh(laplacian.tocsc(), count, v0=rng.random(n), **_LANCZOS)
            return np.sort(values), vectors[:, values.argsort()]
    return linalg.eigh(laplacian.toarray(), subset_by_index=(0, count - 1))


def _cut(graph: sparse.csr_array, k: int, rng: np.random.Generator) -> Groups:
    """k groups of a graph that has fewer parts."""
    values, vectors = _slowest_modes(graph, k + 1, rng)
    lengths = np.linalg.norm(vectors[:, :k], axis=1, keepdims=True)
    directions = np.ascontiguousarray(vectors[:, :k] / np.maximum(lengths, 1e-100))
    embedded = MemoryRows(directions, None, directions.dtype, 1.0, threads=1)
    found = kmeans(embedded, k, rng, search=Search(refine=False))
    labels, cut = embedded.shard.nearest(found.centres, "euclidean"), max(values[k - 1], _ROUNDING)
    gap = _FAIR_GAP if found.cost < _STEPPED * len(labels) else _CLEAR_GAP
    is_balanced = found.sums.counts.min() >= _LEAST_SHARE * len(labels) / k
    return Groups(labels, cut, bool(is_balanced and cut < _NARROW_CUT and values[k] > gap * cut))


def _groups(squares: Floats, k: int, scale: int, share: float, rng: np.random.Generator) -> Groups:
    """The groups of one graph. Rows left out, and crumbs of it, join their nearest row."""
    kept = np.flatnonzero(_in_the_thick(squares, share)) if share else np.arange(len(squares))
    graph = _graph(squares[kept][:, kept] if share else squares, scale)
    parts = connected_components(graph, directed=False)[1]
    sizes = np.bincount(parts)
    count = np.count_nonzero(sizes >= _LEAST_SHARE * len(kept) / k)
    largest = np.sort(np.argsort(-sizes, kind="stable")[: min(max(count, 1), k)])
    is_core = np.isin(parts, largest)
    if len(largest) < k < is_core.sum():
        groups = _cut(graph[is_core][:, is_core], k, rng)
    else:
        groups = Groups(largest.searchsorted(parts[is_core]), 0.0, bool(count == k))
    kept, labels = kept[is_core], np.full(len(squares), -1)
    labels[kept] = groups.labels
    labels[labels < 0] = groups.labels[squares[labels < 0][:, kept].argmin(axis=1)]
    return groups._replace(labels=labels)


def spectral_groups(rows: MemoryRows, k: int, metric: Metric, rng: np.random.Generator) -> Groups:
    """k groups of more than k distinct rows: of the first graph where they are clear, if any."""
    squares = rows.shard.costs(rows.X, metric)
    np.fill_diagonal(squares, np.inf)
    attempts = (_groups(squares, k, scale, share, rng) for scale, share in _GRAPHS)
    usual = next(attempts)
    if usual.are_clear or not 0 < usual.cut < _NARROW_CUT:  # other graphs only sever thin links
        return usual
    return next((groups for groups in attempts if groups.are_clear), usual)
