"""k-means away from the tuned shapes: every call, size, type and container."""

import functools
import importlib
from functools import partial

import numpy as np
from scipy import sparse

from benchmarks import inputs
from benchmarks.race import Race
from benchmarks.races.kmeans import MODULES

ITERATIONS = 10


def _frame(X):
    import pandas as pd

    return pd.DataFrame({f"c{j}": column for j, column in enumerate(X.T)})


def _documents(n=30_000, d=20_000, words=60):
    rng = np.random.default_rng(0)
    topics = rng.integers(20, size=(n, 1)) * (rng.random((n, words)) < 0.3) * 900
    columns = ((rng.zipf(1.3, (n, words)) + topics) % d).astype(np.int32)
    X = sparse.csr_matrix(
        (rng.random(n * words), columns.ravel(), np.arange(n + 1) * words), (n, d)
    )
    X.sum_duplicates()
    return X


class Job:
    """Rows in some container, and a start of k of them."""

    def __init__(self, load, k, container=lambda X: X, weighted=False):
        X, self.k = load(), k
        self.start = X[:k].toarray() if sparse.issparse(X) else X[:k].astype(X.dtype, copy=True)
        self.X = container(X)
        self.weights = np.random.default_rng(0).random(X.shape[0]) if weighted else None
        self.fitted = functools.cache(lambda module: self.model(module, 1).fit(X[: 4 * k]))

    def model(self, module, passes, **options):
        KMeans = importlib.import_module(module).KMeans
        return KMeans(self.k, init=self.start, n_init=1, max_iter=passes, tol=0, **options)


def _lloyd(module, job):
    return job.model(module, ITERATIONS).fit(job.X, sample_weight=job.weights).inertia_


def _default(module, job):
    KMeans = importlib.import_module(module).KMeans
    return np.mean([KMeans(job.k, random_state=seed).fit(job.X).inertia_ for seed in range(3)])


def _call(method, module, job):
    return getattr(job.fitted(module), method)(job.X)


def _faiss_predict(job):
    import faiss

    return faiss.knn(job.X, job.fitted("kohort").cluster_centers_, 1)[1]


def _metric_lloyd(metric, job):
    return job.model("kohort", ITERATIONS, metric=metric, center="mean").fit(job.X).inertia_


def _scipy_lloyd(metric, job):
    from scipy.spatial.distance import cdist

    X, centres, name = job.X, job.start, metric.replace("manhattan", "cityblock")
    for _ in range(ITERATIONS):
        labels = cdist(X, centres, name).argmin(axis=1)
        members = sparse.csr_array((np.ones(len(X)), (labels, np.arange(len(X)))))
        centres = members @ X / members.sum(axis=1)[:, None]
    return cdist(X, centres, name).min(axis=1).sum()


def _race(name, call, *job, target=1, peers=(), **options):
    contenders = {label: partial(call, module) for label, module in MODULES.items()} | dict(peers)
    return Race(name, partial(Job, *job, **options), contenders, _mean, target)


def _mean(_, result):
    return np.mean(result)


def _blobs(n, d, dtype="f4"):
    return lambda: (20 * inputs.blobs(n, d, 30, 1.0) + 128).clip(0, 255).astype(dtype)


def _separate():
    return inputs.blobs(1000, 8, 5, 6.0).astype("f8")


_predict, _transform, _score = (partial(_call, name) for name in ("predict", "transform", "score"))
_FAISS = {"faiss": _faiss_predict}
RACES = [
    _race("3 default fits: 200x4, k=3", _default, _blobs(200, 4, "f8"), 3),
    _race("3 default fits: 1000x8, k=5", _default, _blobs(1000, 8, "f8"), 5, target=1.5),
    _race("3 default fits: separate 1000x8, k=5", _default, _separate, 5, target=1.5),
    _race("3 default fits: 10000x16, k=20", _default, _blobs(10_000, 16, "f8"), 20),
    _race("3 default fits: 3000x2000, k=10", _default, _blobs(3000, 2000), 10),
    _race("3 default fits: sparse 30000x20000, k=20", _default, _documents, 20),
    _race("lloyd: 200x4, k=3", _lloyd, _blobs(200, 4, "f8"), 3),
    _race("lloyd: 5000000x4, k=2", _lloyd, _blobs(5_000_000, 4), 2),
    _race("lloyd: 1000000x1, k=10", _lloyd, _blobs(1_000_000, 1), 10),
    _race("lloyd: 20000x2000, k=50", _lloyd, _blobs(20_000, 2000), 50),
    _race("lloyd: 50000x16, k=10000", _lloyd, _blobs(50_000, 16), 10_000),
    _race("lloyd: uint8 300000x20, k=30", _lloyd, _blobs(300_000, 20, "u1"), 30),
    _race("lloyd: int64 300000x20, k=30", _lloyd, _blobs(300_000, 20, "i8"), 30),
    _race("lloyd: Fortran 300000x20, k=30", _lloyd, _blobs(300_000, 20), 30, np.asfortranarray),
    _race("lloyd: pandas 300000x20, k=30", _lloyd, _blobs(300_000, 20, "f8"), 30, _frame),
    _race("lloyd: weighted 300000x20, k=30", _lloyd, _blobs(300_000, 20), 30, weighted=True),
    _race("lloyd: sparse 30000x20000, k=20", _lloyd, _documents, 20),
    _race("predict: pca32, k=256", _predict, inputs.pca32, 256, target=1.5, peers=_FAISS),
    _race("predict: 3000000x3, k=8", _predict, _blobs(3_000_000, 3), 8, target=1.5, peers=_FAISS),
    _race("predict: fashion, k=10", _predict, inputs.fashion, 10, target=1.5, peers=_FAISS),
    _race("predict: one row of 32, k=100", _predict, _blobs(999, 32), 100, lambda X: X[:1]),
    _race("predict: 200x32, k=100", _predict, _blobs(999, 32), 100, lambda X: X[:200]),
    _race("transform: pca32, k=256", _transform, inputs.pca32, 256),
    _race("transform: 20000x784 float64, k=64", _transform, _blobs(20_000, 784, "f8"), 64),
    _race("transform: 1000000x4, k=5", _transform, _blobs(1_000_000, 4), 5),
    _race("score: pca32, k=256", _score, inputs.pca32, 256),
    *(
        Race(
            f"lloyd: {metric} 100000x20, k=30",
            partial(Job, _blobs(100_000, 20), 30),
            {"kohort": partial(_metric_lloyd, metric), "SciPy": partial(_scipy_lloyd, metric)},
            _mean,
            1,
        )
        for metric in ("manhattan", "chebyshev", "cosine")
    ),
]
