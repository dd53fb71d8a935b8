"""A model of each class and variant. ``python -m tests.io.models`` saves those not yet kept."""

import copy
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.pipeline import make_pipeline

import kohort
from kohort.io.models import FORMAT_VERSION

y = np.arange(60) % 3
X = np.sin(np.arange(180.0) ** 2).reshape(60, 3).round(6) + 8 * y[:, None]
D = np.linalg.norm(X[:, None] - X, axis=2)
TABLE = pl.from_numpy(X, list("abc")).with_columns(kind=pl.Series(np.array(list("xyz"))[y]))
MODELS = {
    "kmeans": (kohort.KMeans(3), X),
    "minibatch": (kohort.MiniBatchKMeans(3), X),
    "isodata": (kohort.ISODATA(3), X),
    "medoids": (kohort.KMedoids(3), X),
    "medoids-gower": (kohort.KMedoids(3, metric="gower"), TABLE),
    "medoids-precomputed": (kohort.KMedoids(3, metric="precomputed"), D),
    "kernel-landmarks": (kohort.KernelKMeans(3, n_landmarks=20), X),
    "kernel-precomputed": (kohort.KernelKMeans(3, kernel="precomputed"), X @ X.T),
    "fuzzy": (kohort.FuzzyCMeans(3), X),
    "fuzzy-kernel": (kohort.KernelFuzzyCMeans(3), X),
    "mixture": (kohort.GaussianMixture(3), X),
    "mixture-spherical": (kohort.GaussianMixture(3, covariance_type="spherical"), X),
    "ward-micro": (kohort.AgglomerativeClustering(3, n_micro_clusters=10), X),
    "average": (kohort.AgglomerativeClustering(3, linkage="average", metric="precomputed"), D),
    "divisive": (kohort.DivisiveClustering(3), X),
    "divisive-diana": (kohort.DivisiveClustering(3, splitter="diana"), X),
    "divisive-mixture": (kohort.DivisiveClustering(3, splitter=kohort.GaussianMixture(2)), X),
    "map": (kohort.SelfOrganizingMap((3, 4)), X),
    "lvq": (kohort.LVQ(init=kohort.SelfOrganizingMap((3, 4))), X),
    "sammon": (kohort.SammonMapping(), X),
    "sammon-precomputed": (kohort.SammonMapping(metric="precomputed"), D),
    "quantizer": (kohort.VectorQuantizer(4), X),
    "quantizer-blocks": (kohort.VectorQuantizer(4, block=2), X),
    "preparation": (kohort.Preparation(include=["kind"]), TABLE),
    "pipeline": (make_pipeline(kohort.Preparation(), kohort.KMeans(3)), TABLE),
}


def fitted(name):
    estimator, rows = MODELS[name]
    return copy.deepcopy(estimator).fit(rows, y)


def answer(model, rows):
    method = next(name for name in ("predict", "encode", "transform") if hasattr(model, name))
    return np.asarray(getattr(model, method)(rows))


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    change(document)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)


def keep_missing():
    folder = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    folder.mkdir(exist_ok=True)
    for name, (_, rows) in MODELS.items():
        if not (folder / f"{name}.kohort").exists():
            kohort.save(model := fitted(name), folder / f"{name}.kohort")
            np.save(folder / f"{name}.npy", answer(model, rows[:12]))


if __name__ == "__main__":
    keep_missing()
