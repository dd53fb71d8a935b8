"""Trees, in float64. The cost is the sum of the heights, so equal trees have equal costs."""

from functools import partial

import numpy as np

from benchmarks import inputs
from benchmarks.in_r import in_r
from benchmarks.race import Race


def _rows(load, n):
    return load()[:n].astype(np.float64)


def _sum_of_heights(_, heights):
    return np.sum(heights)


def _kohort(method, X):
    import kohort

    return kohort.linkage(X, method)[:, 2]


def _fastcluster(routine, method, X):
    import fastcluster

    return getattr(fastcluster, routine)(X, method)[:, 2]


def _quitefastmst(algorithm, X):
    import quitefastmst

    return quitefastmst.mst_euclid(X, algorithm=algorithm)[0]


def _diana(X):
    import kohort

    return kohort.DivisiveClustering(splitter="diana").fit(X).linkage_[:, 2]


def _diana_in_r(X):
    return in_r("cluster", "diana(X, keep.diss = FALSE, keep.data = FALSE)$height", X=X)


def _bisecting(X):
    import kohort

    return kohort.DivisiveClustering(50, random_state=0).fit(X).labels_


def _bisecting_in_scikit_learn(X):
    from sklearn.cluster import BisectingKMeans

    return BisectingKMeans(50, random_state=0).fit(X).labels_


def _sum_of_squares(X, labels):
    return sum(X[labels == c].var(axis=0).sum() * (labels == c).sum() for c in np.unique(labels))


def _peers(method, *names):
    known = {
        "fastcluster": partial(_fastcluster, "linkage", method),
        "fastcluster vec": partial(_fastcluster, "linkage_vector", method),
        "quitefastmst": partial(_quitefastmst, "brute"),
        "quitefastmst kd": partial(_quitefastmst, "auto"),
    }
    return {"kohort": partial(_kohort, method)} | {name: known[name] for name in names}


def _race(method, name, load, n, target, *peers):
    rows = partial(_rows, load, n)
    return Race(f"{method}: {name}, n={n}", rows, _peers(method, *peers), _sum_of_heights, target)


PLANE = partial(inputs.noise, 250_000, 2)
BOTH = "fastcluster", "fastcluster vec"
RACES = [
    _race("ward", "pca32", inputs.pca32, 20_000, 3, *BOTH),
    _race("average", "pca32", inputs.pca32, 20_000, 3, "fastcluster"),
    _race("complete", "pca32", inputs.pca32, 20_000, 3, "fastcluster"),
    _race("single", "pca32", inputs.pca32, 20_000, 3, "quitefastmst"),
    _race("centroid", "pca32", inputs.pca32, 10_000, 2, *BOTH),
    _race("average", "noise x32", partial(inputs.noise, 10_000, 32), 10_000, 2, "fastcluster"),
    _race("single", "noise x2", PLANE, 250_000, 1 / 1.5, "quitefastmst kd"),
    _race("ward", "noise x2", PLANE, 200_000, 10, "fastcluster vec"),
    _race("ward", "small pca32", inputs.pca32, 200, 1, *BOTH),
    _race("ward", "small noise x2", PLANE, 200, 1, *BOTH),
    Race(
        "diana: pca32, n=2000",
        partial(_rows, inputs.pca32, 2000),
        {"kohort": _diana, "R cluster": _diana_in_r},
        _sum_of_heights,
        30,
    ),
    Race(
        "bisecting: pca32, k=50",
        partial(_rows, inputs.pca32, 60_000),
        {"kohort": _bisecting, "scikit-learn": _bisecting_in_scikit_learn},
        _sum_of_squares,
        2,
    ),
]
