"""k-means: 30 Lloyd iterations from one start, and the default fit."""

import importlib
from functools import partial

import numpy as np

from benchmarks import inputs
from benchmarks.race import Race

ITERATIONS = 30


def cost(job, centres):
    """The sum of squares at some centres, in float64, by the same code for every contender."""
    X, centres = job[0], np.asarray(centres, np.float64)
    total, lengths = 0.0, (centres**2).sum(axis=1)
    for first in range(0, len(X), 4096):
        block = X[first : first + 4096].astype(np.float64)
        total += (lengths - 2 * block @ centres.T).min(axis=1).sum() + (block**2).sum()
    return total


def _job(load, k, dtype):
    X = load().astype(dtype, copy=False)
    return X, X[np.random.default_rng(0).choice(len(X), k, replace=False)]


def _lloyd(module, job, **options):
    X, start = job
    model = importlib.import_module(module).KMeans(
        len(start), init=start, n_init=1, max_iter=ITERATIONS, tol=0, **options
    )
    return model.fit(X).cluster_centers_


def _faiss(job):
    import faiss

    X, start = job
    model = faiss.Kmeans(X.shape[1], len(start), niter=ITERATIONS, max_points_per_centroid=len(X))
    model.train(X, init_centroids=start.astype(np.float32))
    return model.centroids


def _superkmeans(job):
    from superkmeans import SuperKMeans

    X, start = job
    whole = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X), "early_termination": False}
    model = SuperKMeans(len(start), X.shape[1], hierarchical=False, iters=ITERATIONS, **whole)
    return model.train(X.astype(np.float32, copy=False))


def _default(module, job):
    X, start = job
    KMeans = importlib.import_module(module).KMeans
    return [KMeans(len(start), random_state=seed).fit(X).cluster_centers_ for seed in range(3)]


def _mean_cost(job, fits):
    return np.mean([cost(job, centres) for centres in fits])


MODULES = {"kohort": "kohort", "scikit-learn": "sklearn.cluster", "oneDAL": "sklearnex.cluster"}
LLOYD = {name: partial(_lloyd, module) for name, module in MODULES.items()} | {
    "Elkan": partial(_lloyd, "sklearn.cluster", algorithm="elkan"),
    "faiss": _faiss,
}
DEFAULT = {name: partial(_default, module) for name, module in MODULES.items()}
SHAPES = [
    ("pixels", inputs.pixels, 16),
    ("uniform", inputs.uniform, 8),
    ("patches", inputs.patches, 256),
    ("pca32", inputs.pca32, 100),
    ("noise", inputs.noise, 256),
    ("tokens", inputs.tokens, 1024),
    ("fashion", inputs.fashion, 10),
    ("fashion", inputs.fashion, 256),
]
OTHER_SHAPES = [
    ("blobs 300000x50", partial(inputs.blobs, 300_000, 50, 40, 0.7), 40),
    ("skewed 400000x12", partial(inputs.skewed, 400_000, 12), 50),
    ("uniform 300000x2", partial(inputs.uniform, 300_000, 2), 500),
    ("noise 100000x200", partial(inputs.noise, 100_000, 200), 4),
]
DEFAULT_SHAPES = [
    ("pca32", inputs.pca32, 100),
    ("patches", inputs.patches, 64),
    ("pixels", inputs.pixels, 16),
    ("fashion", inputs.fashion, 10),
    ("separate blobs 50000x10", partial(inputs.blobs, 50_000, 10, 5), 5),
    ("separate blobs 500000x20", partial(inputs.blobs, 500_000, 20, 8), 8),
    ("noise 1000000x1", partial(inputs.noise, 1_000_000, 1), 8),
    *OTHER_SHAPES,
]


def _lloyd_race(group, dtype, name, load, k):
    # SuperKMeans takes no start, and is built for many columns and centres.
    contenders = LLOYD | ({"SuperKMeans": _superkmeans} if k >= 256 else {})
    return Race(f"{group}: {name}, k={k}", partial(_job, load, k, dtype), contenders, cost, 2)


RACES = [
    *(_lloyd_race("lloyd float32", np.float32, *shape) for shape in SHAPES),
    *(_lloyd_race("lloyd float64", np.float64, *shape) for shape in SHAPES),
    *(_lloyd_race("lloyd others", np.float32, *shape) for shape in OTHER_SHAPES),
    *(
        Race(f"3 default fits: {name}, k={k}", partial(_job, load, k, "f4"), DEFAULT, _mean_cost, 2)
        for name, load, k in DEFAULT_SHAPES
    ),
]
