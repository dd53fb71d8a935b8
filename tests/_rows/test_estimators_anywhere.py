"""Every estimator takes rows from disk and from Dask, and gathers no more than a sample."""

from contextlib import nullcontext

import numpy as np
import pytest
from sklearn.base import clone

import kohort
from tests.support import assert_same_groups, blobs

GROUPS = np.arange(40_000) % 3
X = blobs(len(GROUPS), 3, 1)[0] + np.diag([30, 40, 60])[GROUPS]
OVERLAPPING = blobs(2000, 3, 3, spread=2)[0]
START = OVERLAPPING[:3]

STREAMING = {
    "minibatch": kohort.MiniBatchKMeans(3, batch_size=200),
    "fcm": kohort.FuzzyCMeans(3, init=START),
    "kfcm": kohort.KernelFuzzyCMeans(3, init=START),
    "gmm": kohort.GaussianMixture(3, means_init=START),
    "isodata": kohort.ISODATA(3),
    "som": kohort.SelfOrganizingMap((2, 3), max_iter=5),
    "divisive": kohort.DivisiveClustering(3),
}
SAMPLING = {
    "kmedoids": kohort.KMedoids(3, sample_size=300),
    "kernel": kohort.KernelKMeans(3, n_landmarks=30),
    "ward": kohort.AgglomerativeClustering(3),
}


def seeded(estimator):
    model = clone(estimator)
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


@pytest.mark.parametrize("name", STREAMING)
def test_the_same_fit_as_in_memory(place, name):
    placed = place(OVERLAPPING)
    model, expected = (seeded(STREAMING[name]).fit(rows) for rows in (placed, OVERLAPPING))
    for centres in {"cluster_centers_", "means_"} & set(vars(expected)):
        np.testing.assert_allclose(vars(model)[centres], vars(expected)[centres], rtol=0, atol=1e-9)
    labels = model.predict(placed)
    assert hasattr(labels, "compute") == hasattr(placed, "compute")
    np.testing.assert_array_equal(labels, expected.predict(OVERLAPPING))
    if hasattr(expected, "labels_"):
        np.testing.assert_array_equal(model.labels_, expected.labels_)
    if hasattr(expected, "predict_proba"):
        memberships = expected.predict_proba(OVERLAPPING)
        np.testing.assert_allclose(model.predict_proba(placed), memberships, atol=1e-8)


@pytest.fixture
def never_gathered(monkeypatch):
    monkeypatch.delattr("kohort._rows.blocks.BlockRows._gathered")
    monkeypatch.setattr("kohort._rows.subset._GATHERED_VALUES", 0)
    monkeypatch.setattr("kohort.estimators.minibatch._VALUES_TO_START", 0)
    monkeypatch.setattr("kohort.estimators.agglomerative._VALUES_TO_GATHER", 0)
    monkeypatch.setattr("kohort._algorithms.kernel_kmeans._SAMPLE", 2000)
    monkeypatch.setattr("kohort.estimators.agglomerative._MICRO_CLUSTERS", 50)
    monkeypatch.setattr("kohort._rows.disk.BLOCK_BYTES", 400_000)


@pytest.mark.parametrize("place", ["memmap", "frame on workers"], indirect=True)
@pytest.mark.parametrize("name", STREAMING | SAMPLING)
def test_many_rows_stay_where_they_are(place, never_gathered, name):
    model = seeded((STREAMING | SAMPLING)[name])
    if name == "som":
        model.set_params(shape=(1, 3), max_iter=10)
    elif "cm" in name or name == "gmm":
        model = type(model)(3, random_state=0)
    placed = place(X)
    with pytest.warns(match="not in memory") if name in SAMPLING else nullcontext():
        labels = model.fit_predict(placed)
    assert hasattr(labels, "compute") == hasattr(placed, "compute")
    assert_same_groups(labels, GROUPS)
    assert_same_groups(model.predict(placed), GROUPS)


@pytest.mark.parametrize("place", ["memmap", "frame on workers"], indirect=True)
def test_sammon_places_many_rows_by_landmarks(place, never_gathered):
    with pytest.warns(match="not in memory"):
        placed = kohort.SammonMapping(n_landmarks=50, random_state=0).fit_transform(place(X))
    points = np.asarray(placed)
    assert_same_groups(kohort.KMeans(3, random_state=0).fit_predict(points), GROUPS)
