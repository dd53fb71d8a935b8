"""Divisive analysis (Macnaughton-Smith et al. 1964; Kaufman & Rousseeuw 1990)."""

import numpy as np
from scipy.spatial.distance import squareform

from kohort._algorithms.trees.cuts import children_of
from kohort._algorithms.trees.measure import Measure
from kohort._cpu.trees.diana import diana_splits
from kohort._cpu.trees.merges import linkage_matrix, selected
from kohort._memory import require_memory
from kohort._types import Floats


def square_matrix(points: Floats, measure: Measure) -> Floats:
    """All the distances, if they fit."""
    n = len(points)
    require_memory(
        (8 if measure.is_compiled else 12) * n * n,
        f"The distance matrix for DIANA on {n:,} rows",
        "Use splitter='kmeans', which needs no matrix, or fit a sample.",
    )
    if measure.is_compiled:
        return measure.to(points)(points)
    distances = measure.among(points)
    return squareform(distances) if distances.ndim == 1 else distances


def diana(distances: Floats) -> Floats:
    """The linkage matrix. The widest cluster splits first, and a parent before an equal child."""
    splits = diana_splits(distances)
    return linkage_matrix(
        selected(splits, (-splits.costs).argsort(kind="stable")[::-1]), len(distances)
    )


def divisive_coefficient(tree: Floats) -> float:
    """One less the rows' mean last diameter, as a share of the whole one."""
    if not len(tree) or tree[-1, 2] == 0:
        return 0.0
    merges = np.nonzero(children_of(tree) <= len(tree))[0]
    return float(1 - tree[merges, 2].mean() / tree[-1, 2])
