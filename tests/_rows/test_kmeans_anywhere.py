"""k-means gives the answer from memory wherever the rows live."""

import numpy as np
import pytest

from kohort import KMeans
from tests.support import blobs

X = blobs(3000, 5, 6, spread=1.5)[0] + 1e3
WEIGHTS = np.r_[np.zeros(500), np.random.default_rng(0).random(2500)]


def assert_same_fit(model, expected):
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    assert model.inertia_ == pytest.approx(expected.inertia_, rel=1e-10)
    assert model.n_iter_ == expected.n_iter_


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_one_start_that_leaves_a_cluster_empty(place, weights):
    options = {"n_clusters": 6, "init": np.r_[X[:5], [[0] * 5]], "tol": 0}
    expected = KMeans(**options).fit(X, sample_weight=weights)
    assert_same_fit(KMeans(**options).fit(place(X), sample_weight=weights), expected)


@pytest.mark.parametrize("init", ["first", "random", "uniform", "spread"])
def test_one_seed(place, init):
    options = {"init": init, "min_distance": 4, "n_init": 1, "random_state": 0, "tol": 0.1}
    expected = KMeans(5, **options).fit(X, sample_weight=WEIGHTS)
    assert_same_fit(KMeans(5, **options).fit(place(X), sample_weight=WEIGHTS), expected)


def test_the_default_fit_gathers_only_a_sample(place, monkeypatch):
    many = np.r_[blobs(15_000, 2, 5, spread=4)[0], [[500, 500]]]
    expected = KMeans(6, random_state=0).fit(many)
    monkeypatch.delattr("kohort._rows.blocks.BlockRows._gathered")
    model = KMeans(6, random_state=0).fit(place(many))
    assert_same_fit(model, expected)
    assert [500, 500] in model.cluster_centers_.tolist()


@pytest.mark.parametrize("options", [{"metric": "cosine"}, {"center": "median"}], ids=str)
def test_other_objectives(place, options):
    options = {"init": "first", "tol": 0.01, **options}
    assert_same_fit(KMeans(3, **options).fit(place(X - 1e3)), KMeans(3, **options).fit(X - 1e3))


@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_using_a_model(place, dtype):
    rows = (10 * X).astype(dtype)
    placed = place(rows)
    model = KMeans(3, init="first", tol=0.1).fit(placed)
    expected = KMeans(3, init="first", tol=0.1).fit(rows)
    assert model.cluster_centers_.dtype == expected.cluster_centers_.dtype
    np.testing.assert_array_equal(model.predict(placed), expected.labels_)
    np.testing.assert_allclose(model.transform(placed), expected.transform(rows), rtol=1e-6)
    np.testing.assert_array_equal(model.membership_matrix(placed), expected.membership_matrix(rows))
    assert model.score(placed) == pytest.approx(-expected.inertia_)


def test_a_bad_value_is_named_by_its_row_among_all(place):
    spoiled = X.copy()
    spoiled[2777, 3] = np.nan
    with pytest.raises(ValueError, match="NaN, first in row 2777"):
        KMeans(2, init="first").fit(place(spoiled))


@pytest.mark.parametrize("weights", [WEIGHTS[1:], -WEIGHTS, 0 * WEIGHTS], ids=["few", "<0", "0"])
def test_bad_weights(place, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        KMeans(2).fit(place(X), sample_weight=weights)
