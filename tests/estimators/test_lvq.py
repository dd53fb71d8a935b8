"""LVQ against R, the formulas and hard inputs."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import kohort
from kohort import LVQ, SelfOrganizingMap
from tests.support import B, blobs, reference_cases

RULES = pytest.mark.parametrize("rule", ["glvq", "lvq1", "olvq1", "lvq2.1", "lvq3"])
IN_ORDER = {"shuffle": False, "max_iter": 1}


@parametrize_with_checks([LVQ()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@reference_cases("lvq")
def test_reference_values(case):
    params, X, y = dict(case["params"]), np.array(case["X"]), np.array(case["y"])
    order, init = params.pop("order"), (params.pop("init"), params.pop("prototype_labels"))
    model = LVQ(rule=params.pop("method"), init=init, **IN_ORDER, **params).fit(X[order], y[order])
    np.testing.assert_allclose(model.prototypes_, case["expect"]["prototypes"], 1e-8, 1e-8)
    assert model.predict(X).tolist() == case["expect"]["predictions"]


@pytest.mark.parametrize("beta", [0, 3])
@pytest.mark.parametrize("gap", [0, 1e7], ids=["one scale", "beyond float32"])
def test_glvq_follows_the_formulas(beta, gap):
    X, y = blobs(500, 11, 3, spread=0.5)
    X[::2] += gap
    expected, labels = X[:70] + 0.1, y[:70]
    model = LVQ(init=(expected, labels), learning_rate=0.5, beta=beta, **IN_ORDER).fit(X, y)
    for t, (x, label) in enumerate(zip(X, y, strict=True)):
        D = ((expected - x) ** 2).sum(axis=1)
        right, wrong = (np.where(m, D, np.inf).argmin() for m in (labels == label, labels != label))
        S = D[right] + D[wrong]
        f = 1 / (1 + np.exp(-beta * (D[right] - D[wrong]) / S))
        rate = 0.5 * (1 - t / len(X)) * (beta * f * (1 - f) if beta else 1) * 4 / S**2
        expected[right] += rate * D[wrong] * (x - expected[right])
        expected[wrong] -= rate * D[right] * (x - expected[wrong])
    np.testing.assert_allclose(model.prototypes_, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1e-30, 0), (1e30, 0), (1, 1.7e9)])
def test_defaults_reach_95_percent_on_digits_in_any_units(factor, offset):
    X, y = load_digits(return_X_y=True)
    assert cross_val_score(LVQ(random_state=0), X * factor + offset, y).mean() > 0.955


@RULES
def test_default_rates_stay_near_the_best_rule_on_overlapping_classes(rule):
    X, y = blobs(30_000, 2, 3, spread=2)
    means = [X[y == label].mean(axis=0) for label in range(3)]
    best = (cdist(X, means).argmin(axis=1) == y).mean()
    scores = [LVQ(4, rule=rule, random_state=seed).fit(X, y).score(X, y) for seed in range(8)]
    assert np.mean(scores) > best - 0.02


@RULES
def test_a_clash_and_a_rare_class(rule):
    clash = LVQ(rule=rule, random_state=0).fit(np.r_[B, B[:1]], list("aaabbbb"))
    assert np.isfinite(clash.prototypes_).all()
    assert clash.predict([[11]]).tolist() == ["b"]
    rare = LVQ(2, rule=rule, random_state=0).fit(np.r_[B, [[30]]], list("aaabbbc"))
    assert rare.prototype_labels_.tolist() == list("aabbc")
    assert rare.predict([[1], [11], [29]]).tolist() == list("abc")
    assert (LVQ(rule=rule).fit(np.ones((6, 2)), list("aaabbb")).prototypes_ == 1).all()


def test_a_map_is_labelled_by_vote_and_left_alone():
    som = SelfOrganizingMap(3, init=[[1], [8], [11]], radius=0).fit(B)
    model = LVQ(init=som, rule="lvq1").fit(B, list("abbaab"))
    assert som.cluster_centers_.ravel().tolist() == [1, 8, 11]
    assert model.prototype_labels_.tolist() == list("baa")


def test_fine_tuning_improves_a_map_also_in_cross_validation(tmp_path):
    X, y = load_digits(return_X_y=True)
    som = SelfOrganizingMap((8, 8))
    voted, tuned = (
        cross_val_score(LVQ(init=som, learning_rate=rate, random_state=0), X, y, cv=3).mean()
        for rate in (0, "auto")
    )
    assert tuned > voted + 0.03
    model = LVQ(init=som.fit(X)).fit(X, y.astype(str))
    kohort.save(model, tmp_path / "lvq.kohort")
    assert np.array_equal(kohort.load(tmp_path / "lvq.kohort").predict(X), model.predict(X))


def test_a_class_without_a_prototype_is_reported():
    init, y = ([[1], [11]], ["a", "b"]), list("aaabbc")
    with pytest.raises(ValueError, match=r"\['c'\], which GLVQ needs"):
        LVQ(init=init).fit(B, y)
    with pytest.warns(UserWarning, match="never predicted"):
        LVQ(init=init, rule="lvq1").fit(B, y)


def test_one_seed_gives_one_result_and_a_weightless_row_no_pull():
    X, y = blobs(3000, 6, 3, spread=1)
    expected = LVQ(random_state=0, n_jobs=1).fit(X, y).prototypes_
    assert np.array_equal(LVQ(random_state=0, n_jobs=4).fit(X, y).prototypes_, expected)
    far = np.r_[X, np.full((1, 6), 1e15)], np.r_[y, 0], np.r_[np.ones(len(X)), 0]
    np.testing.assert_allclose(LVQ(random_state=0).fit(*far).prototypes_, expected, atol=1e-8)


def test_divergence_is_an_error():
    X, y = np.random.default_rng(0).normal(size=(3000, 2)), np.arange(3000) % 5
    with pytest.raises(ValueError, match="diverged"):
        LVQ(1, rule="lvq1", learning_rate=0.9, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({}, "aaaaaa", "one class"),
        ({}, "aab", "3 labels"),
        ({}, [*"aaabb", None], "missing labels"),
        ({"rule": "lvq2"}, "aaabbb", "rule"),
        ({"rule": "olvq1", "learning_rate": 1}, "aaabbb", "below 1"),
        ({"prototypes_per_class": [1, 1, 1]}, "aaabbb", "3 entries"),
        ({"init": ([[0], [1]], ["a", "z"])}, "aaabbb", "'z'"),
        ({"init": B}, "aaabbb", "a pair"),
    ],
)
def test_bad_input_is_named(params, y, message):
    with pytest.raises(ValueError, match=message):
        LVQ(**params).fit(B, list(y))
