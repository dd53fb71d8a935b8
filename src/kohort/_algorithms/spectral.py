"""Groups that hang together, from the graph of nearest neighbours (Ng, Jordan & Weiss 2002)."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackNoConvergence, eigsh

from kohort._algorithms.kmeans import Search, kmeans
from kohort._metrics import Metric
from kohort._rows.memory import MemoryRows
from kohort._types import Floats, Integers

_NEIGHBOURS, _WIDER_NEIGHBOURS = 10, 25
_SCALE, _TIGHT_SCALE = 7, 2  # the neighbour whose distance is a row's unit
_TRIMMINGS = 0.1, 0.2, 0.3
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


def _graph(nearest: Integers, distances: Floats, scale: int) -> sparse.csr_array:
    """Affinities on each row's own scale (Zelnik-Manor & Perona 2004)."""
    n, count = nearest.shape
    unit = distances[:, min(scale, count) - 1]
    with np.errstate(over="ignore"):
        affinities = np.exp(-(distances / unit[:, None]) * (distances / unit[nearest]))
    affinities[:, 0] += 1e-3  # a stray row stays with its nearest
    edges = affinities.ravel(), nearest.ravel(), np.arange(n + 1) * count
    graph = sparse.csr_array(edges, shape=(n, n))
    return graph + graph.T


def _thickest_first(squares: Floats) -> Integers:
    """Rows by their density beside that of their surroundings. The last may bridge groups."""
    nearest, distances = _neighbours(squares, _WIDER_NEIGHBOURS)
    reach = np.log(distances.mean(axis=1))
    return np.argsort(reach - reach[nearest].mean(axis=1), kind="stable")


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


def _cut(graph: sparse.csr_array, k: int, fair_gap: float, rng: np.random.Generator) -> Groups:
    """k groups of a graph that has fewer parts."""
    values, vectors = _slowest_modes(graph, k + 1, rng)
    lengths = np.linalg.norm(vectors[:, :k], axis=1, keepdims=True)
    directions = np.ascontiguousarray(vectors[:, :k] / np.maximum(lengths, 1e-100))
    embedded = MemoryRows(directions, None, directions.dtype, 1.0, threads=1)
    found = kmeans(embedded, k, rng, search=Search(refine=False))
    labels, cut = embedded.shard.nearest(found.centres, "euclidean"), max(values[k - 1], _ROUNDING)
    gap = fair_gap if found.cost < _STEPPED * len(labels) else _CLEAR_GAP
    is_balanced = found.sums.counts.min() >= _LEAST_SHARE * len(labels) / k
    return Groups(labels, cut, bool(is_balanced and cut < _NARROW_CUT and values[k] > gap * cut))


def _groups(graph: sparse.csr_array, k: int, fair_gap: float, rng: np.random.Generator) -> Groups:
    """The groups of one graph. Crumbs of it get the label -1."""
    parts = connected_components(graph, directed=False)[1]
    sizes, labels = np.bincount(parts), np.full(len(parts), -1)
    count = int(np.count_nonzero(sizes >= _LEAST_SHARE * len(parts) / k))
    largest = np.sort(np.argsort(-sizes, kind="stable")[: min(max(count, 1), k)])
    is_core = np.isin(parts, largest)
    if len(largest) < k < is_core.sum():
        groups = _cut(graph[is_core][:, is_core], k, fair_gap, rng)
    else:
        groups = Groups(largest.searchsorted(parts[is_core]), 0.0, count == k)
    labels[is_core] = groups.labels
    return groups._replace(labels=labels)


def _attempts(squares: Floats, k: int, rng: np.random.Generator) -> Iterator[Groups]:
    """The usual graph, and then some that sever its thin links. Those must show a clear gap."""
    n, neighbours = len(squares), _neighbours(squares, _NEIGHBOURS)
    usual = _groups(_graph(*neighbours, _SCALE), k, _FAIR_GAP, rng)
    yield usual
    if not 0 < usual.cut < _NARROW_CUT:
        return
    order = _thickest_first(squares)
    for share in _TRIMMINGS:
        kept, labels = np.sort(order[: n - int(share * n)]), np.full(n, -1)
        among = _neighbours(squares[kept].take(kept, axis=1), _NEIGHBOURS)
        groups = _groups(_graph(*among, _SCALE), k, _CLEAR_GAP, rng)
        labels[kept] = groups.labels
        yield groups._replace(labels=labels)
    yield _groups(_graph(*neighbours, _TIGHT_SCALE), k, _CLEAR_GAP, rng)


def spectral_groups(rows: MemoryRows, k: int, metric: Metric, rng: np.random.Generator) -> Groups:
    """k groups of more than k distinct rows: of the first graph where they are clear, if any."""
    squares = rows.shard.costs(rows.X, metric)
    np.fill_diagonal(squares, np.inf)
    attempts = _attempts(squares, k, rng)
    best = next(attempts)
    if not best.are_clear:
        best = next((groups for groups in attempts if groups.are_clear), best)
    labels, is_left = best.labels, best.labels < 0
    labels[is_left] = labels[~is_left][squares[is_left][:, ~is_left].argmin(axis=1)]
    return best
