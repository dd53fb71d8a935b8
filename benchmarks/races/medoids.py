"""k-medoids with its distances included, from each contender's default start."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks import inputs
from benchmarks.race import Race


def _job(load, n, k, metric="euclidean", dtype=np.float32):
    return load()[:n].astype(dtype), k, metric


def _cost(job, medoids):
    X, _, metric = job
    blocks = np.array_split(X, -(-len(X) // 10_000))
    return sum(cdist(block, X[medoids], metric).min(axis=1).sum() for block in blocks)


def _kohort(job):
    from kohort import KMedoids

    X, k, metric = job
    return KMedoids(k, metric=metric, random_state=0).fit(X).medoid_indices_


def _distances(X, metric):
    """For Euclidean distances, BLAS in the rows' precision: quicker than scikit-learn's."""
    from sklearn.metrics import pairwise_distances

    if metric != "euclidean":
        return pairwise_distances(X, metric=metric, n_jobs=-1)
    lengths, D = np.einsum("ij,ij->i", X, X), X @ (-2 * X.T)
    D += lengths
    D += lengths[:, None]
    np.fill_diagonal(D, 0)
    return np.sqrt(np.maximum(D, 0, out=D), out=D)


def _fasterpam(job, n_cpu):
    from kmedoids import fasterpam

    X, k, metric = job
    # The transpose is the same matrix, in the order that the peer reads quickest.
    return fasterpam(_distances(X, metric).T, k, random_state=0, n_cpu=n_cpu).medoids


OURS = {"kohort": _kohort}
CONTENDERS = OURS | {
    "FasterPAM": partial(_fasterpam, n_cpu=1),
    "FasterPAM, threads": partial(_fasterpam, n_cpu=-1),
}
JOBS = {
    "pca32 15000x32, k=50": (inputs.pca32, 15_000, 50),
    "pca32 15000x32, k=500": (inputs.pca32, 15_000, 500),
    "pca32 2000x32, k=10": (inputs.pca32, 2_000, 10),
    "float64 12000x32, k=5": (inputs.pca32, 12_000, 5, "euclidean", np.float64),
    "pixels 20000x3, k=16": (inputs.pixels, 20_000, 16),
    "manhattan 8000x16, k=20": (inputs.patches, 8_000, 20, "cityblock"),
    "fashion 8000x784, k=10": (inputs.fashion, 8_000, 10),
}
MILLION = partial(_job, partial(inputs.blobs, 1_000_000, 32, 50, 0.7), None, 50)
RACES = [
    *(Race(name, partial(_job, *job), CONTENDERS, _cost, 2) for name, job in JOBS.items()),
    Race("blobs 1000000x32, k=50", MILLION, OURS, _cost, 2),
]
