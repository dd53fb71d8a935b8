"""Mini-batch k-means, and k-means on a local Dask cluster."""

import importlib
import time
from functools import cache, partial

import numpy as np

from benchmarks import inputs
from benchmarks.race import Race, Timed
from benchmarks.races.kmeans import _job, _mean_cost, cost

MODULES = {"kohort": "kohort", "scikit-learn": "sklearn.cluster"}
BATCH = 1024
ROWS, COLUMNS, K, CHUNKS = 10_000_000, 32, 64, 10


def _fits(module, job):
    X, start = job
    estimator = importlib.import_module(module).MiniBatchKMeans
    return [estimator(len(start), random_state=seed).fit(X).cluster_centers_ for seed in range(3)]


def _partial_fits(module, job):
    X, start = job
    model = importlib.import_module(module).MiniBatchKMeans(len(start), random_state=0)
    for first in range(0, min(len(X), 200 * BATCH), BATCH):
        model.partial_fit(X[first : first + BATCH])
    return model.cluster_centers_


def _chunk(number):
    return np.random.default_rng(number).standard_normal((ROWS // CHUNKS, COLUMNS), np.float32)


@cache
def _on_workers():
    import dask
    import dask.array as da
    from distributed import Client, wait

    from kohort._rows.clusters import local_cluster

    client, shape = Client(local_cluster()), (ROWS // CHUNKS, COLUMNS)
    chunks = [da.from_delayed(dask.delayed(_chunk)(i), shape, np.float32) for i in range(CHUNKS)]
    X = client.persist(da.concatenate(chunks))
    wait(X)
    return X


@cache
def _in_memory():
    return np.concatenate([_chunk(number) for number in range(CHUNKS)])


def _iterations(module, rows, extra, job):
    """The time of 20 iterations, judged by what `extra` more add. The centres are after two."""
    X, estimator, seconds = rows(), importlib.import_module(module).KMeans, {}
    if module == "kohort":
        estimator(K, init=job[1], max_iter=1).fit(X)  # loads the kernels on every worker
    for iterations in (2 + extra, 2):
        began = time.perf_counter()
        model = estimator(K, init=job[1], max_iter=iterations, tol=0).fit(X)
        seconds[iterations] = time.perf_counter() - began
    return Timed(model.cluster_centers_, 20 * (seconds[2 + extra] - seconds[2]) / extra)


def _first_chunk():
    X = _chunk(0)
    return X, X[:K].copy()


SHAPES = [
    ("pca32", inputs.pca32, 100),
    ("patches 100000", lambda: inputs.patches()[:100_000], 64),
    ("pixels 200000", lambda: inputs.pixels()[:200_000], 16),
    ("fashion", inputs.fashion, 10),
    ("tokens", inputs.tokens, 256),
    ("blobs 5000x10", partial(inputs.blobs, 5_000, 10, 8), 8),
]
JOBS = [("3 mini-batch fits", _fits, _mean_cost), ("partial fits", _partial_fits, cost)]
ON_DASK = partial(_iterations, "kohort", _on_workers, 20)
THREADS = partial(_iterations, "kohort", _in_memory, 20)
DASK_ML = partial(_iterations, "dask_ml.cluster", _on_workers, 2)
ITERATIONS = [
    ("Dask against dask-ml", {"kohort": ON_DASK, "dask-ml": DASK_ML}, 5),
    ("Dask against threads", {"kohort": ON_DASK, "threads": THREADS}, 1 / 1.5),
]
RACES = [
    *(
        Race(
            f"{group}: {name}, k={k}",
            partial(_job, load, k, "f4"),
            {peer: partial(run, module) for peer, module in MODULES.items()},
            measure,
            2,
        )
        for group, run, measure in JOBS
        for name, load, k in SHAPES
    ),
    *(
        Race(
            f"20 iterations, {name}: {ROWS}x{COLUMNS}, k={K}",
            _first_chunk,
            contenders,
            cost,
            target,
        )
        for name, contenders, target in ITERATIONS
    ),
]
