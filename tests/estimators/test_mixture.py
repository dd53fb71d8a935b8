import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import kohort
from kohort import GaussianMixture
from tests.support import (
    B,
    R,
    assert_same_groups,
    assert_the_split,
    blobs,
    data_file,
    reference_cases,
)

forms = pytest.mark.parametrize("form", ["full", "tied", "diag", "spherical"])
quietly = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
FITTED = "weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"


def fit(X, k=2, form="full", sample_weight=None, **options):
    model = GaussianMixture(k, covariance_type=form, **{"random_state": 0} | options)
    return model.fit(X, sample_weight=sample_weight)


def inverse(covariances, form):
    return np.linalg.inv(covariances) if form in ("full", "tied") else 1 / np.array(covariances)


def tilted():
    return blobs(900, 3, 3, spread=2)[0] @ np.array([[1, 0.5, 0], [0, 1, 0.5], [0, 0, 1.2]])


@quietly
@parametrize_with_checks([GaussianMixture(), GaussianMixture(2, covariance_type="diag")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@reference_cases("gmm")
def test_reference_values(case):
    X, params, expect = case["X"], dict(case["params"]), case["expect"]
    precisions = inverse(params.pop("covariances_init"), params["covariance_type"])
    model = GaussianMixture(precisions_init=precisions, **params).fit(X)
    found = {name: getattr(model, f"{name}_") for name in ("weights", "means", "covariances")}
    for name, value in (
        found | {"log_likelihood": model.score(X) * len(X), "bic": model.bic(X)}
    ).items():
        assert_allclose(value, expect[name], case["tolerance"], case["tolerance"], err_msg=name)
    assert model.labels_.tolist() == expect["labels"]


@forms
def test_it_follows_scikit_learn_from_the_same_start(form):
    X = tilted()
    start = fit(X, 3, form, max_iter=0, init_params="random_from_data")
    options = {
        f"{name}_init": getattr(start, f"{name}_") for name in ("weights", "means", "precisions")
    }
    options |= {"covariance_type": form, "reg_covar": 1e-3, "tol": 1e-4, "max_iter": 500}
    ours, theirs = (
        GaussianMixture(3, **options).fit(X),
        mixture.GaussianMixture(3, **options).fit(X),
    )
    for name in (*FITTED, "lower_bound_", "lower_bounds_", "n_iter_", "converged_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-9, 1e-12, err_msg=name)
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
    for name in "predict", "predict_proba", "score_samples", "score", "bic", "aic":
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), 1e-9, 1e-12, err_msg=name)


@pytest.mark.parametrize("standardised", [True, False])
def test_penguins_on_every_seed(standardised):
    table = pd.read_csv(data_file("tables/penguins.csv")).dropna(subset="body_mass_g")
    X = table.iloc[:, 2:6].to_numpy()
    X = (X - X.mean(axis=0)) / X.std(axis=0) if standardised else X
    for seed in range(20):
        assert adjusted_rand_score(table.species, fit(X, 3, random_state=seed).labels_) >= 0.94


@forms
@pytest.mark.parametrize(
    ("factor", "offset", "dtype"),
    [
        (1, 1e4, "f4"),
        (1, 5e6, "f4"),
        (1, 1.7e12, "f8"),
        (1e-6, 0, "f8"),
        (1e20, 0, "f4"),
        (1e-25, 0, "f4"),
        (1e130, 0, "f8"),
        (1e-130, 0, "f8"),
        (20, 0, "u1"),
    ],
)
def test_units_and_origin_do_not_matter(form, factor, offset, dtype):
    X = (B * factor + offset).astype(dtype)
    model = fit(X, 2, form)
    assert_the_split(model.labels_)
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(model.weights_, 0.5)
    assert_allclose(np.sort(model.means_[:, 0] - offset) / factor, [1, 11], 1e-6)
    assert_allclose(model.covariances_ / factor**2, 2 / 3, 1e-5)
    assert model.score(X) == pytest.approx(-1.909353 - np.log(factor), abs=1e-5)


@pytest.mark.parametrize("form", ["full", "tied", "diag"])
def test_each_column_may_have_its_own_unit(form):
    X, groups = blobs(600, 3, 3, spread=0)
    X += 12 * np.eye(3, k=1)[groups]
    units = np.array([1e9, 1e-9, 1])
    plain, scaled = fit(X, 3, form), fit(X * units, 3, form)
    assert_same_groups(scaled.labels_, groups)
    assert scaled.score(X * units) == pytest.approx(plain.score(X), abs=1e-6)


def test_columns_of_noise_do_not_hide_the_groups():
    X, groups = np.random.default_rng(0).normal(size=(1000, 10)), np.arange(1000) % 5
    X[:, 0] += 12 * groups
    assert_same_groups(fit(X, 5).labels_, groups)


@forms
def test_two_scales_at_once(form):
    model = fit(np.r_[B, B + 1e6].astype("f4"), 4, form)
    assert np.sort(model.means_[:, 0]).tolist() == [1, 11, 1e6 + 1, 1e6 + 11]
    assert_allclose(model.covariances_, 2 / 3, 1e-5)


@pytest.mark.parametrize("form", ["full", "diag", "spherical"])
@pytest.mark.parametrize("ratio", [1e2, 1e5])
def test_a_tight_group_beside_a_wide_one(form, ratio):
    model = fit(np.r_[B[:3], (B[3:] + 10) * ratio], 2, form)
    assert_allclose(np.sort(model.covariances_.ravel()), [2 / 3, 2 / 3 * ratio**2], 1e-5)


@forms
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("X", "groups"),
    [
        (np.c_[B, 3 * B, 7 * B] * 1e8, B[:, 0] > 5),
        (np.c_[B, 3 * B] + 5e6, B[:, 0] > 5),
        (np.c_[B, np.full(6, 7)], B[:, 0] > 5),
        (np.c_[B, np.full(6, 1.7e12), B > 5], B[:, 0] > 5),
        (R, R[:, 0]),
        (np.r_[B, [[50]]], [0, 0, 0, 1, 1, 1, 2]),
        (np.zeros((4, 2)), [0] * 4),
    ],
)
def test_collapsed_components(form, dtype, X, groups):
    X = X.astype(dtype)
    model = fit(X, len(set(groups)), form)
    assert_same_groups(model.labels_, groups)
    assert_allclose(model.predict_proba(X).max(axis=1), 1)
    assert model.score(X) == pytest.approx(model.lower_bound_, abs=0.01)
    assert all(np.isfinite(getattr(model, name)).all() for name in FITTED)


@forms
def test_more_components_than_distinct_rows(form):
    model = fit(R, 5, form)
    assert_same_groups(model.labels_, R[:, 0])
    assert_allclose(model.predict_proba(R).sum(axis=1), 1)


@forms
def test_a_given_floor_is_added_as_it_is(form):
    assert_allclose(fit(B * 1e-6, 2, form, reg_covar=0).covariances_, 2e-12 / 3)
    assert_allclose(fit(B, 2, form, reg_covar=0.25).covariances_, 2 / 3 + 0.25)
    with pytest.raises(ValueError, match=r"ill-defined.*reg_covar"):
        fit(R, 3, form, reg_covar=0)


@pytest.mark.parametrize(("form", "least"), [("full", 0.65), ("diag", 0.5), ("tied", 0.7)])
def test_columns_with_few_values_do_not_capture_the_components(form, least):
    X, digits = load_digits(return_X_y=True)
    assert adjusted_rand_score(digits, fit(X, 10, form).labels_) > least


def test_far_points():
    model = fit(B, means_init=[[1], [11]])
    assert model.predict_proba([[1e6], [-1e6]]).tolist() == [[0, 1], [1, 0]]
    assert model.score_samples([[1e6]])[0] == pytest.approx(-7.5e11, rel=1e-4)
    assert np.isfinite(fit(B * 1e-130).predict_proba([[1e130]])).all()


@forms
def test_weights_are_counts(form):
    X, weights = np.r_[B, [[1e15]]], [1, 1, 2, 1, 1, 1, 0]
    weighted, repeated = fit(X, 2, form, weights), fit(np.r_[B, [[2]]], 2, form)
    for name in FITTED:
        assert_allclose(getattr(weighted, name), getattr(repeated, name), err_msg=name)
    assert weighted.bic(X, weights) == pytest.approx(repeated.bic(np.r_[B, [[2]]]))


@forms
@pytest.mark.parametrize("init", ["kmeans", "k-means++", "random", "random_from_data"])
def test_every_start_climbs(form, init):
    model = fit(tilted(), 3, form, init_params=init, n_init=2, tol=1e-4, max_iter=1000)
    assert np.diff(model.lower_bounds_).min() > -1e-9
    assert model.score(tilted()) >= model.lower_bound_ - 1e-9


@quietly
@forms
def test_a_warm_start_goes_on(form):
    X, options = tilted(), {"init_params": "k-means++", "tol": 0}
    twice = fit(X, 3, form, max_iter=2, warm_start=True, **options).fit(X)
    assert_array_equal(twice.means_, fit(X, 3, form, max_iter=4, **options).means_)
    with pytest.raises(ValueError, match="warm_start=False"):
        twice.set_params(n_components=2).fit(X)


def test_reaching_max_iter_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert not fit(B, max_iter=1).converged_


@forms
def test_samples_follow_the_model_and_survive_saving(form, tmp_path):
    model = fit(tilted(), 3, form)
    kohort.save(model, tmp_path / "mixture.kohort")
    X, components = kohort.load(tmp_path / "mixture.kohort").sample(60_000)
    assert_array_equal(X, model.sample(60_000)[0])
    assert_allclose(np.bincount(components) / len(X), model.weights_, atol=0.01)
    again = fit(X, 3, form, means_init=model.means_, tol=1e-6)
    assert_allclose(again.means_, model.means_, atol=0.1)
    assert_allclose(again.covariances_, model.covariances_, atol=0.1)


@pytest.mark.parametrize("form", ["full", "diag"])
def test_threads_do_not_show(form):
    X = blobs(20000, 8, 20, spread=2)[0].astype("f4")
    first, *others = (fit(X, 20, form, n_jobs=n) for n in (1, 2, 4))
    for model in others:
        assert_array_equal(model.covariances_, first.covariances_)
        assert model.lower_bounds_ == first.lower_bounds_


@quietly
def test_fitting_stores_no_responsibilities():
    X = blobs(100_000, 2, 50)[0]
    model = fit(X, 50, "diag", max_iter=2)
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * 50 * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 7}, "n_components = 7, n_samples = 6"),
        ({"k": 2.5}, "n_components must"),
        ({"form": "round"}, "covariance_type must"),
        ({"reg_covar": -1}, "reg_covar must"),
        ({"weights_init": [0.5, 0.6]}, "normalized"),
        ({"weights_init": [-0.5, 1.5]}, "range"),
        ({"means_init": [[1, 2]]}, r"shape of \(2, 1\)"),
        ({"precisions_init": [[[1]], [[-1]]]}, "positive-definite"),
        ({"form": "diag", "precisions_init": [[1], [0]]}, "positive"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit(B, **options)


def test_covariances_that_cannot_fit_are_refused():
    with pytest.raises(ValueError, match=r"needs .* of memory.*covariance_type='diag'"):
        fit(np.zeros((2, 10**6)))
