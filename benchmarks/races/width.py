"""The other estimators away from their tuned shapes: small, wide and large, and on new rows."""

import functools
import importlib
from functools import partial

import numpy as np

from benchmarks import inputs
from benchmarks.race import Race


class Job:
    """Rows, and models fitted once to the first of them."""

    def __init__(self, n, d, k, dtype="f8", asked=None):
        self.X, self.k = inputs.blobs(n, d, k, 1.5).astype(dtype), k
        self.new = self.X[:asked]
        self.fitted = functools.cache(lambda make: make(self.X[:5000], k))


def _mixture(module, X, k, **options):
    return importlib.import_module(module).GaussianMixture(k, random_state=0, **options).fit(X)


def _ward(module, X, k):
    return importlib.import_module(module).AgglomerativeClustering(k).fit(X)


def _kohort(name, X, k):
    return getattr(importlib.import_module("kohort"), name)(k, random_state=0).fit(X)


def _cmeans(X, k):
    import skfuzzy

    return skfuzzy.cmeans(X.T, k, 2, 1e-3, 300, seed=0)[0]


def _cmeans_memberships(job):
    import skfuzzy

    return skfuzzy.cmeans_predict(job.new.T, job.fitted(_cmeans), 2, 1e-3, 1)[0]


def _fasterpam(X, k):
    import kmedoids

    return kmedoids.KMedoids(k, metric="euclidean", random_state=0).fit(X)


def _map(X, _):
    return importlib.import_module("kohort").SelfOrganizingMap((10, 10), random_state=0).fit(X)


def _minisom(X, _):
    from minisom import MiniSom

    som = MiniSom(10, 10, X.shape[1], random_seed=0)
    som.train(X, 2000)
    return som


def _fit(make, job):
    return make(job.X, job.k)


def _call(make, method, job):
    return getattr(job.fitted(make), method)(job.new)


def _races(name, makers, method, *shapes):
    """`makers` gives each contender's fit; a `method` of None times that fit itself."""
    run = {
        label: partial(_call, make, method) if method else partial(_fit, make)
        for label, make in makers.items()
    }
    run |= SPECIAL.get((name, method), {})
    for n, d, k, dtype, *asked in shapes:
        title = f"{name} {method or 'fit'}: {(*asked, n)[0]}x{d} {dtype}, k={k}"
        yield Race(title, partial(Job, n, d, k, dtype, *asked), run, lambda *_: np.nan, 1)


def _both(make, peer, **options):
    modules = {"kohort": "kohort", "scikit-learn": f"sklearn.{peer}"}
    return {label: partial(make, module, **options) for label, module in modules.items()}


MIXTURES, WARDS = _both(_mixture, "mixture"), _both(_ward, "cluster")
DIAGONAL = _both(_mixture, "mixture", covariance_type="diag")
FUZZY = {"kohort": partial(_kohort, "FuzzyCMeans"), "scikit-fuzzy": _cmeans}
MEDOIDS = {"kohort": partial(_kohort, "KMedoids"), "kmedoids": _fasterpam}
MAPS = {"kohort": _map, "MiniSom": _minisom}
SPECIAL = {("fuzzy", "predict_proba"): {"scikit-fuzzy": _cmeans_memberships}}
SMALL, WIDE = (200, 4, 3, "float64"), (3000, 300, 4, "float64")
LARGE, ONE_ROW = (300_000, 12, 10, "float32"), (2000, 12, 10, "float64", 1)
RACES = [
    *_races("mixture", MIXTURES, None, SMALL, WIDE, LARGE, (200_000, 1, 3, "float64")),
    *_races("diagonal mixture", DIAGONAL, None, (3000, 2000, 4, "float32")),
    *_races("mixture", MIXTURES, "predict_proba", LARGE, WIDE, ONE_ROW),
    *_races("mixture", MIXTURES, "score", LARGE),
    *_races("fuzzy", FUZZY, None, SMALL, WIDE),
    *_races("fuzzy", FUZZY, "predict_proba", LARGE, ONE_ROW),
    *_races("medoids", MEDOIDS, None, SMALL, WIDE),
    *_races("medoids", MEDOIDS, "predict", LARGE, ONE_ROW),
    *_races("Ward", WARDS, None, SMALL, WIDE),
    *_races("map", MAPS, "quantization_error", (100_000, 12, 10, "float32"), ONE_ROW),
]
