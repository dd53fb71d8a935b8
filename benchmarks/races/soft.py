"""Fuzzy c-means and Gaussian mixtures: a fixed number of iterations from one start."""

import importlib
import time
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from benchmarks import inputs
from benchmarks.in_r import in_r
from benchmarks.race import Race, Timed

FUZZY_ITERATIONS = 30
EM_ITERATIONS = 20


def _job(load, n, d, k, dtype, option):
    X = np.ascontiguousarray(load()[:n, :d], dtype)
    return X, X[np.random.default_rng(0).choice(len(X), k, replace=False)], option


def _shares(job, centres):
    X, _, m = job
    squares = np.maximum(cdist(X, centres, "sqeuclidean"), 1e-300)
    return softmax(-np.log(squares) / (m - 1), axis=1), squares


def objective(job, centres):
    """The fuzzy objective at some centres, by the same code for every contender."""
    shares, squares = _shares(job, centres)
    return (shares ** job[2] * squares).sum()


def _fuzzy_kohort(job):
    from kohort import FuzzyCMeans

    X, start, m = job
    model = FuzzyCMeans(len(start), m=m, init=start, max_iter=FUZZY_ITERATIONS, tol=0)
    return model.fit(X).cluster_centers_


def _scikit_fuzzy(job):
    from skfuzzy import cmeans

    X, start, m = job
    shares, began = _shares(job, start)[0].T.copy(), time.perf_counter()
    centres = cmeans(X.T, len(start), m, error=0, maxiter=FUZZY_ITERATIONS, init=shares)[0]
    return Timed(centres, time.perf_counter() - began)


def _e1071(job):
    X, start, m = job
    call = f"cmeans(X, V, iter.max={FUZZY_ITERATIONS}, m={m}, control=list(reltol=1e-300))$centers"
    return in_r("e1071", call, X=X, V=start)


def negative_likelihood(job, fitted):
    """The mean negative log density, by the same code for every contender."""
    X, scores = job[0].astype(np.float64), []
    for weight, mean, spread in zip(*fitted, strict=True):
        scores.append(np.log(weight) + multivariate_normal(mean, np.squeeze(spread)).logpdf(X))
    return -logsumexp(scores, axis=0).mean()


def _first_mixture(job):
    """Equal weights, and the variances of the first rows."""
    X, means, form = job
    variances = X[:2000].var(axis=0)
    spread = np.diag(variances) if form == "full" else variances
    return np.full(len(means), 1 / len(means), X.dtype), means, np.array([spread] * len(means))


def _mixture(module, job):
    X, _, form = job
    weights, means, spreads = _first_mixture(job)
    model = importlib.import_module(module).GaussianMixture(
        len(means),
        covariance_type=form,
        weights_init=weights,
        means_init=means,
        precisions_init=np.linalg.inv(spreads) if form == "full" else 1 / spreads,
        max_iter=EM_ITERATIONS,
        tol=0,
    )
    model.fit(X)
    return model.weights_, model.means_, model.covariances_


def _onedal(job):
    import daal4py

    X, _, form = job
    weights, means, spreads = _first_mixture(job)
    result = daal4py.em_gmm(
        len(means),
        fptype="double",  # in "float" it stops after a few iterations on these inputs
        maxIterations=EM_ITERATIONS,
        accuracyThreshold=0.0,
        covarianceStorage="full" if form == "full" else "diagonal",
    ).compute(X, weights[None], means, [np.atleast_2d(spread) for spread in spreads])
    return result.weights[0], result.means, result.covariances


def _default_mixture(module, job):
    X, means, form = job
    model = importlib.import_module(module).GaussianMixture(
        len(means), covariance_type=form, random_state=0
    )
    model.fit(X)
    return model.weights_, model.means_, model.covariances_


MODULES = {"kohort": "kohort", "scikit-learn": "sklearn.mixture"}
FUZZY = {"kohort": _fuzzy_kohort, "scikit-fuzzy": _scikit_fuzzy, "e1071": _e1071}
EM = {name: partial(_mixture, module) for name, module in MODULES.items()} | {"oneDAL": _onedal}
DEFAULT = {name: partial(_default_mixture, module) for name, module in MODULES.items()}
LOADS = {
    "pixels": inputs.pixels,
    "pca32": inputs.pca32,
    "patches": inputs.patches,
    "noise": partial(inputs.noise, 20_000, 128),
    "blobs": partial(inputs.blobs, 20_000, 200, 10, 0.5),
}


def _race(group, contenders, cost, target, name, n, d, k, dtype, option):
    title = f"{group} {option}: {name} {n}x{d} {dtype}, k={k}"
    return Race(title, partial(_job, LOADS[name], n, d, k, dtype, option), contenders, cost, target)


_fuzzy = partial(_race, "fuzzy", FUZZY, objective, 30)
_em = partial(_race, "em", EM, negative_likelihood, 2)
_default = partial(_race, "default", DEFAULT, negative_likelihood, 2)
RACES = [
    _fuzzy("pixels", 500_000, 3, 8, "float32", 2),
    _fuzzy("pixels", 200_000, 3, 8, "float64", 1.5),
    _fuzzy("patches", 50_000, 16, 20, "float64", 2),
    _fuzzy("pca32", 30_000, 32, 30, "float32", 1.25),
    _fuzzy("blobs", 20_000, 200, 10, "float64", 1.1),
    _em("pca32", 60_000, 16, 16, "float64", "full"),
    _em("pca32", 60_000, 32, 64, "float64", "diag"),
    _em("pixels", 200_000, 3, 8, "float64", "full"),
    _em("pixels", 200_000, 3, 8, "float64", "diag"),
    _em("pca32", 30_000, 32, 10, "float32", "full"),
    _em("pca32", 60_000, 32, 16, "float32", "diag"),
    _em("noise", 10_000, 128, 5, "float64", "full"),
    _em("noise", 20_000, 64, 16, "float64", "diag"),
    _default("pca32", 20_000, 16, 16, "float64", "full"),
    _default("pca32", 1_000, 8, 5, "float64", "full"),
]
