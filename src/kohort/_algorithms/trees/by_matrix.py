"""Agglomeration over a matrix of distances, by the updates of Lance and Williams (1967)."""

import numpy as np

from kohort._cpu.trees.matrix_rounds import merge_pairs, reciprocal_pairs, survey
from kohort._cpu.trees.matrix_steps import merge_stepwise
from kohort._cpu.trees.merges import AVERAGE, COMPLETE, METHODS, WEIGHTED, Merges, joined, renamed
from kohort._cpu.trees.triangle import Triangle
from kohort._memory import require_memory
from kohort._types import Floats

_FITS_THE_CACHE = 700
_CLUSTERS_PER_PAIR = 60  # a round that merges fewer costs more than its merges one by one


def require_matrix(n_bytes: int, method: int, n: int) -> None:
    """Refuse a matrix that cannot fit."""
    require_memory(
        n_bytes,
        f"The distance matrix for {METHODS[method]} linkage of {n:,} rows",
        "Ward, single, centroid and median linkage of Euclidean rows need no matrix; or build the "
        "tree over micro-clusters, with n_micro_clusters=5000 (--micro-clusters in kohort tree).",
    )


def merge_by_matrix(method: int, triangle: Triangle, sizes: Floats, threads: int) -> Merges:
    """All the merges, children before parents. Overwrites the triangle."""
    found, names, parts = survey(triangle, threads), np.arange(len(sizes)), []
    while method in (COMPLETE, AVERAGE, WEIGHTED) and len(names) > _FITS_THE_CACHE:
        pairs, shares = reciprocal_pairs(method, found, sizes)
        if len(shares) * _CLUSTERS_PER_PAIR < len(names):
            break
        parts.append(renamed(pairs, names))
        triangle, found, survivors = merge_pairs(method, triangle, pairs, shares, threads)
        sizes = sizes + np.bincount(pairs.kept, sizes[pairs.gone], len(sizes))
        names, sizes = names[survivors], sizes[survivors]
    return joined([*parts, renamed(merge_stepwise(method, triangle, found, sizes), names)])
