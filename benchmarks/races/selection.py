"""Choosing k, and the exact silhouette."""

from functools import partial

import numpy as np

from benchmarks import inputs
from benchmarks.race import Race


def _choose_k(job):
    import kohort

    return kohort.choose_k(job[0], k=job[1], random_state=0).k


def _scikit_learn_loop(job):
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    X, ks = job
    return max(ks[1:], key=lambda k: silhouette_score(X, KMeans(k, random_state=0).fit_predict(X)))


def _silhouette(job):
    import kohort

    return kohort.scores.silhouette(*job)


def _scikit_learn_silhouette(job):
    from sklearn.metrics import silhouette_score

    return silhouette_score(*job)


def _labelled(dtype):
    import kohort

    X = inputs.pca32()[:50_000].astype(dtype)
    return X, kohort.KMeans(10, random_state=0).fit_predict(X)


def _sweep(n, d, k, most):
    return inputs.blobs(n, d, k, spread=10).astype(np.float64), range(1, most + 1)


def _the_result(_, result):
    return result


CHOOSERS = {"kohort": _choose_k, "scikit-learn": _scikit_learn_loop}
SILHOUETTES = {"kohort": _silhouette, "scikit-learn": _scikit_learn_silhouette}
RACES = [
    *(
        Race(
            f"choose_k: {n}x{d}, k to {most}",
            partial(_sweep, n, d, k, most),
            CHOOSERS,
            _the_result,
            5,
        )
        for n, d, k, most in [(5000, 3, 15, 60), (2000, 10, 6, 20), (300, 4, 3, 20)]
    ),
    *(
        Race(
            f"silhouette: 50000x32 {dtype}", partial(_labelled, dtype), SILHOUETTES, _the_result, 4
        )
        for dtype in ("float32", "float64")
    ),
]
