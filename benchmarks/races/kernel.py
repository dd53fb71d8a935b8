"""Kernel k-means with the RBF kernel, to convergence: from one start, and by default."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist, pdist

from benchmarks import inputs
from benchmarks.race import Race


def _job(load, n, k, dtype=np.float32):
    X = load()[:n].astype(dtype)
    start = cdist(X, X[np.random.default_rng(0).choice(len(X), k, replace=False)]).argmin(axis=1)
    return X, k, 4 / float(np.median(pdist(X[:1000], "sqeuclidean"))), start


def _rbf(X, Y, gamma):
    K = X @ (2 * gamma * Y.T)
    K -= gamma * np.einsum("ij,ij->i", X, X)[:, None]
    K -= gamma * np.einsum("ij,ij->i", Y, Y)
    return np.exp(K, out=K)


def _cost(job, labels):
    """The exact objective; of the first 20,000 rows, if there are more."""
    X, k, gamma, _ = job
    X, labels = X[:20_000].astype(np.float64), labels[:20_000]
    clusters = (X[labels == cluster] for cluster in range(k))
    return len(X) - sum(_rbf(rows, rows, gamma).sum() / max(len(rows), 1) for rows in clusters)


def _numpy(job):
    X, k, gamma, labels = job
    K = _rbf(X, X, gamma)
    for _ in range(300):
        shares = np.eye(k, dtype=K.dtype)[labels]
        shares /= np.maximum(shares.sum(axis=0), 1)
        means = K @ shares
        labels, before = ((shares * means).sum(axis=0) - 2 * means).argmin(axis=1), labels
        if (labels == before).all():
            break
    return labels


def _kohort(job, *, given):
    from kohort import KernelKMeans

    X, k, gamma, start = job
    model = KernelKMeans(k, gamma=gamma, init=start if given else "auto", random_state=0)
    return model.fit(X).labels_


SAME_START = {"kohort": partial(_kohort, given=True), "NumPy": _numpy}
OURS = {"kohort": partial(_kohort, given=False)}
JOBS = {
    "pca32 15000x32, k=10": (inputs.pca32, 15_000, 10),
    "pca32 4000x32, k=10": (inputs.pca32, 4_000, 10),
    "float64 10000x32, k=30": (inputs.pca32, 10_000, 30, np.float64),
    "pixels 15000x3, k=8": (inputs.pixels, 15_000, 8),
    "fashion 8000x784, k=10": (inputs.fashion, 8_000, 10),
}
MILLION = partial(_job, partial(inputs.blobs, 1_000_000, 32, 10, 0.7), None, 10)
RACES = [
    *(
        Race(f"{group}: {name}", partial(_job, *job), contenders, _cost, 5)
        for group, contenders in {"one start": SAME_START, "default": SAME_START | OURS}.items()
        for name, job in JOBS.items()
    ),
    Race("default: blobs 1000000x32, k=10", MILLION, OURS, _cost, 5),
]
