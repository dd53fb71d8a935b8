"""Sammon's mapping against R, the formulas and hard inputs."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import kohort
from kohort import SammonMapping
from tests.support import B, blobs, reference_cases

CRITERIA = pytest.mark.parametrize("criterion", ["sammon", "absolute", "relative"])
X5 = blobs(120, 5, 4, spread=2)[0]


def stress_of(D, Y, criterion="sammon"):
    errors, D = (pdist(Y)[D > 0] - D[D > 0]) ** 2, D[D > 0]
    if criterion == "absolute":
        return errors.sum() / (D**2).sum()
    return (errors / D).sum() / D.sum() if criterion == "sammon" else (errors / D**2).sum()


@parametrize_with_checks([SammonMapping(), SammonMapping(metric="precomputed")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@reference_cases("sammon")
def test_reference_values(case):
    X, expect = case["X"], case["expect"]
    model = SammonMapping(**case["params"]).fit(X)
    assert model.cost_history_[0] == pytest.approx(expect["initial_stress"], rel=1e-8)
    assert model.stress_ <= 1.01 * expect["stress_upper_bound"]
    assert (np.diff(model.cost_history_) <= 0).all()
    for criterion, stress in expect["embedding_stress"].items():
        with pytest.warns(ConvergenceWarning):
            model.set_params(criterion=criterion, init=expect["embedding"], max_iter=1).fit(X)
        assert model.stress_ == pytest.approx(stress, rel=1e-8)


@CRITERIA
@pytest.mark.parametrize("n", [90, 700], ids=["double", "single"])
def test_the_stress_is_that_of_the_returned_map_with_repeats(n, criterion):
    X = blobs(n, 6, 3, spread=2)[0]
    X = np.r_[X, X[:20], X[:5]]
    model = SammonMapping(criterion=criterion).fit(X)
    assert model.stress_ == pytest.approx(stress_of(pdist(X), model.embedding_, criterion), 1e-6)
    assert model.stress_ < 0.9 * model.cost_history_[0]
    assert np.array_equal(model.embedding_[n : n + 20], model.embedding_[:20])
    assert np.array_equal(model.transform(X), model.embedding_)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine", "hamming"])
def test_a_metric_and_its_precomputed_distances_agree(metric):
    X = np.round(np.r_[X5, X5[:3]]) + 0.5
    D = pdist(X, metric.replace("manhattan", "cityblock"))
    D[D < 1e-12] = 0
    named = SammonMapping(metric=metric).fit(X)
    given = SammonMapping(metric="precomputed").fit(squareform(D))
    for model in (named, given):
        assert model.stress_ == pytest.approx(stress_of(D, model.embedding_))
    assert given.stress_ == pytest.approx(named.stress_, rel=0.02)
    assert np.array_equal(given.transform(squareform(D)[:7]), given.embedding_[:7])


@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1e-9, 0), (1e100, 0), (1, 1.7e12)])
def test_repeated_rows_in_any_units(factor, offset):
    model = SammonMapping().fit(np.array([[0.0, 0], [3, 0], [0, 4], [0, 0]]) * factor + offset)
    np.testing.assert_allclose(pdist(model.embedding_) / factor, [3, 4, 0, 5, 3, 4], rtol=1e-12)
    assert model.stress_ < 1e-24


@pytest.mark.parametrize("X", [np.ones((5, 3)), np.ones((1, 3))])
def test_equal_rows_map_to_the_origin(X):
    model = SammonMapping().fit(X)
    assert (model.stress_, model.embedding_.any()) == (0, False)


@pytest.mark.parametrize("n", [6, 600])
def test_two_scales_are_both_kept(n):
    X = np.random.default_rng(0).normal(size=(n, 2)) + 1e6 * (np.arange(n) % 2)[:, None]
    np.testing.assert_allclose(pdist(SammonMapping().fit_transform(X)), pdist(X), atol=1e-2)


@pytest.mark.parametrize("init", ["random", np.zeros((6, 2))], ids=["random", "one point"])
def test_other_starts_find_the_line(init):
    assert SammonMapping(init=init, random_state=0).fit(B).stress_ < 1e-6


@CRITERIA
def test_new_rows_sit_at_a_minimum_of_their_stress(criterion):
    model = SammonMapping(criterion=criterion).fit(X5[:100])
    power = {"absolute": 0, "sammon": 1, "relative": 2}[criterion]

    def own_stress(y, D):
        return ((cdist([y], model.embedding_)[0] - D) ** 2 / D**power).sum()

    for y, D in zip(model.transform(X5[100:]), cdist(X5[100:], X5[:100]), strict=True):
        assert own_stress(y, D) < 1.002 * minimize(own_stress, y, D).fun


def test_landmarks_come_close_to_all_pairs():
    X = blobs(1500, 8, 5, spread=2)[0]
    model = SammonMapping(n_landmarks=300, random_state=0).fit(X)
    assert model.landmarks_.shape == (300, 8)
    assert model.stress_ == pytest.approx(stress_of(pdist(X), model.embedding_), 1e-6)
    assert model.stress_ < 1.1 * SammonMapping().fit(X).stress_


def test_many_rows_take_landmarks_and_keep_a_plane_flat():
    plane = np.random.default_rng(0).random((12_000, 2))
    model = SammonMapping(random_state=0).fit(np.c_[plane[:, 0], plane[:, 1:] * [0.6, 0.8]])
    assert len(model.landmarks_) == 4000
    np.testing.assert_allclose(pdist(model.embedding_[::20]), pdist(plane[::20]), atol=1e-4)


def test_rows_in_shards_take_landmarks_and_say_so():
    X = blobs(1500, 4, 3)[0]
    chunked = pytest.importorskip("dask.array").from_array(X, (400, 4))
    with pytest.warns(UserWarning, match="not in memory"):
        model = SammonMapping(n_landmarks=200, random_state=0).fit(chunked)
    assert model.stress_ == pytest.approx(stress_of(pdist(X), model.embedding_), 1e-6)


def test_a_start_or_a_row_beyond_single_precision():
    X = blobs(600, 4, 3)[0]
    model = SammonMapping(init=X[:, :2] * 1e25).fit(X)
    assert model.stress_ < 2 * SammonMapping().fit(X).stress_
    assert np.linalg.norm(model.transform([[1e40, 0, 0, 0]])) == pytest.approx(1e40, rel=1e-3)


def test_threads_and_files_change_nothing(tmp_path):
    X = blobs(900, 6, 3)[0]
    one, four = (SammonMapping(n_jobs=n_jobs).fit(X) for n_jobs in (1, 4))
    assert np.array_equal(one.embedding_, four.embedding_)
    kohort.save(one, tmp_path / "sammon.kohort")
    loaded = kohort.load(tmp_path / "sammon.kohort")
    assert np.array_equal(loaded.transform(X + 0.1), four.transform(X + 0.1))


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({"metric": "precomputed"}, -abs(B - B.T), "negative"),
        ({"metric": "precomputed"}, np.triu(abs(B - B.T)), "not symmetric"),
        ({"metric": "cosine"}, np.eye(3, 2), "Row 2"),
        ({"init": np.zeros((5, 2))}, B, r"shape \(6, 2\)"),
        ({"n_components": 0}, B, "n_components"),
        ({"n_landmarks": 1}, B, "n_landmarks"),
        ({"n_landmarks": None}, np.arange(1e6)[:, None], "Set n_landmarks"),
    ],
)
def test_bad_input_is_named(params, X, message):
    with pytest.raises(ValueError, match=message):
        SammonMapping(**params).fit(X)
