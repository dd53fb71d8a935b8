"""Self-organizing maps, LVQ and Sammon's mapping. Within a race, all start from the same points."""

import gzip
from functools import partial

import numpy as np
from scipy.spatial.distance import pdist

from benchmarks import inputs
from benchmarks.in_r import in_r
from benchmarks.race import Race

ONLINE_EPOCHS, BATCH_EPOCHS, LVQ_EPOCHS = 2, 10, 5
RATES, LAST_RADIUS, LVQ_RATE = (0.05, 0.01), 0.5, 0.03


def _nearest(X, points):
    """Each row's nearest point and its distance, by the same code for every contender."""
    from sklearn.metrics import pairwise_distances_argmin_min

    return pairwise_distances_argmin_min(X.astype(np.float64), np.asarray(points, np.float64))


def _map_job(load, side, dtype=np.float32):
    X = load().astype(dtype, copy=False)
    return X, X[np.random.default_rng(0).choice(len(X), side * side, replace=False)], side


def _quantization_error(job, codebook):
    return _nearest(job[0], codebook)[1].mean()


def _som(algorithm, neighborhood, job):
    from kohort import SelfOrganizingMap

    X, start, side = job
    som = SelfOrganizingMap(
        (side, side),
        algorithm=algorithm,
        neighborhood=neighborhood,
        radius=(side / 4, LAST_RADIUS),
        learning_rate=RATES,
        init=start,
        max_iter=BATCH_EPOCHS if algorithm == "batch" else ONLINE_EPOCHS,
        random_state=0,
    )
    if algorithm == "batch":  # fastersom's schedule is geometric, like the default one
        som.set_params(radius="auto")
    return som.fit(X).cluster_centers_


def _kohonen(mode, neighborhood, job):
    X, start, side = job
    call = (
        f"som(X, somgrid({side}, {side}, neighbourhood.fct='{neighborhood}'), init=start, "
        f"rlen={ONLINE_EPOCHS if mode == 'online' else BATCH_EPOCHS}, alpha=c{RATES}, "
        f"radius=c({side / 4}, {LAST_RADIUS}), mode='{mode}')$codes[[1]]"
    )
    return in_r("kohonen", call, X=X, start=start)


def _minisom(neighborhood, job):
    from minisom import MiniSom

    X, start, side = job
    decays = {
        "decay_function": "linear_decay_to_zero",
        "sigma_decay_function": "linear_decay_to_one",
    }
    som = MiniSom(
        side, side, X.shape[1], side / 4, RATES[0], neighborhood_function=neighborhood, **decays
    )
    som.get_weights()[:] = start.reshape(side, side, -1)
    som.train(X, ONLINE_EPOCHS * len(X), random_order=True)
    return som.get_weights().reshape(len(start), -1)


def _fastersom(job):
    from fastersom import SOM

    X, start, side = job
    wide = 0.75 * side  # the first and the last radius are kohort's
    end = wide * (0.95 / wide) ** (BATCH_EPOCHS / (BATCH_EPOCHS - 1))
    som = SOM(side, side, BATCH_EPOCHS, wide, end, init=start, device="cpu")
    return som.fit(X).weights_


def _fashion_classes():
    raw = gzip.decompress((inputs.FASHION / "train-labels-idx1-ubyte.gz").read_bytes())
    return inputs.pca32(), np.frombuffer(raw, np.uint8, offset=8)


def _octants(n, d):
    X = inputs.noise(n, d)
    return X, (X[:, :3] > 0) @ [1, 2, 4]


def _lvq_job(load, k):
    X, y = load()
    return X.astype(np.float64), y, np.random.default_rng(0).choice(len(X), k, replace=False)


def _error_rate(job, prototypes):
    X, y, start = job
    return np.mean(y[start][_nearest(X, prototypes)[0]] != y)


def _lvq(job):
    from kohort import LVQ

    X, y, start = job
    options = {"learning_rate": LVQ_RATE, "max_iter": LVQ_EPOCHS, "random_state": 0}
    return LVQ(rule="lvq1", init=(X[start], y[start]), **options).fit(X, y).prototypes_


def _class_lvq1(job):
    X, y, start = job
    book = "list(x=X[start, ], cl=y[start] + 1L)"
    call = f"lvq1(X, y + 1L, {book}, {LVQ_EPOCHS * len(X)}, {LVQ_RATE})$x"
    return in_r("class", call, X=X, y=y[:, None], start=start[:, None] + 1)


def _sammon_job(load, n):
    from sklearn.decomposition import PCA

    X = load()[:n].astype(np.float64)
    return X, PCA(2, random_state=0).fit_transform(X)


def _stress(job, Y):
    D = pdist(job[0])
    return ((pdist(Y) - D) ** 2 / D).sum() / D.sum()


def _sammon(job):
    from kohort import SammonMapping

    return SammonMapping(init=job[1]).fit_transform(job[0])


def _mass_sammon(job):
    return in_r("MASS", "sammon(dist(X), start, trace=FALSE)$points", X=job[0], start=job[1])


def _online_race(name, load, side, neighborhood, dtype=np.float32):
    contenders = {
        "kohort": partial(_som, "online", neighborhood),
        "R kohonen": partial(_kohonen, "online", neighborhood),
        "MiniSom": partial(_minisom, neighborhood),
    }
    title = f"online SOM: {name}, {side}x{side}, {neighborhood}"
    return Race(title, partial(_map_job, load, side, dtype), contenders, _quantization_error, 8)


def _batch_race(name, load, side):
    contenders = {
        "kohort": partial(_som, "batch", "gaussian"),
        "fastersom": _fastersom,
        "R kohonen": partial(_kohonen, "pbatch", "gaussian"),
    }
    title = f"batch SOM: {name}, {side}x{side}"
    return Race(title, partial(_map_job, load, side), contenders, _quantization_error, 3)


def _lvq_race(name, load, k):
    contenders = {"kohort": _lvq, "R class": _class_lvq1}
    return Race(f"LVQ1: {name}, k={k}", partial(_lvq_job, load, k), contenders, _error_rate, 5)


def _sammon_race(name, load, n):
    contenders = {"kohort": _sammon, "R MASS": _mass_sammon}
    return Race(f"Sammon: {name}, n={n}", partial(_sammon_job, load, n), contenders, _stress, 3)


RACES = [
    _online_race("pca32", inputs.pca32, 20, "gaussian"),
    _online_race("pca32", inputs.pca32, 20, "bubble"),
    _online_race("pca32 float64", inputs.pca32, 20, "bubble", np.float64),
    _online_race("uniform 100000x8", partial(inputs.uniform, 100_000, 8), 12, "bubble"),
    _online_race("blobs 10000x128", partial(inputs.blobs, 10_000, 128, 20), 16, "gaussian"),
    _batch_race("pca32", inputs.pca32, 30),
    _batch_race("uniform 300000x8", partial(inputs.uniform, 300_000, 8), 12),
    _batch_race("blobs 30000x128", partial(inputs.blobs, 30_000, 128, 20), 20),
    _lvq_race("pca32", _fashion_classes, 200),
    _lvq_race("octants 100000x10", partial(_octants, 100_000, 10), 64),
    _lvq_race("octants 20000x128", partial(_octants, 20_000, 128), 100),
    _sammon_race("pca32", inputs.pca32, 3000),
    _sammon_race("blobs 10 columns", partial(inputs.blobs, 2000, 10, 8), 2000),
    _sammon_race("noise 50 columns", partial(inputs.noise, 1500, 50), 1500),
]
