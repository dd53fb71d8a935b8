import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import kohort
from kohort import FuzzyCMeans, KernelFuzzyCMeans, KMeans
from tests.support import (
    B,
    R,
    assert_same_groups,
    assert_the_split,
    blobs,
    data_file,
    reference_cases,
)

both = pytest.mark.parametrize("Model", [FuzzyCMeans, KernelFuzzyCMeans])
quietly = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def fit(X, k=2, Model=FuzzyCMeans, sample_weight=None, **options):
    return Model(k, random_state=0, **options).fit(X, sample_weight=sample_weight)


def line(model):
    return np.sort(model.cluster_centers_[:, 0].astype(float))


def many_columns():
    noise = np.random.default_rng(0).normal(size=(500, 100))
    return np.repeat(7 * np.eye(100)[:10], 50, axis=0) + noise


@quietly
@parametrize_with_checks([FuzzyCMeans(), KernelFuzzyCMeans()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@reference_cases("fcm")
def test_reference_values(case):
    params, expect = dict(case["params"]), case["expect"]
    weights, close = params.pop("sample_weight", None), [case["tolerance"]] * 2
    model = FuzzyCMeans(**params)
    if params["max_iter"] == 2:
        with pytest.warns(ConvergenceWarning, match="max_iter=2"):
            model.fit(case["X"])
    else:
        model.fit(case["X"], sample_weight=weights)
    assert_allclose(model.cluster_centers_, expect["centers"], *close)
    assert_allclose(model.predict_proba(case["X"]), expect["membership"], *close)
    assert_allclose(model.objective_, expect["objective"], *close)
    assert model.labels_.tolist() == expect["labels"]


@both
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_outputs_describe_one_state(Model, dtype):
    X = blobs(3000, 5, 6, spread=2)[0].astype(dtype)
    model = fit(X, 6, Model, init="random", n_init=2)
    memberships = model.predict_proba(X)
    assert memberships.dtype == model.cluster_centers_.dtype == dtype
    assert_allclose(memberships.sum(axis=1), 1, 1e-6)
    assert_array_equal(model.labels_, memberships.argmax(axis=1))
    assert_array_equal(model.labels_, model.predict(X))
    assert_array_equal(model.membership_matrix(X), memberships)
    assert model.score(X) == -model.objective_
    assert (np.diff(model.cost_history_) <= 1e-6 * model.objective_).all()


def test_the_default_exponent_is_two_where_the_centres_stay_apart():
    for X, k in (load_iris().data, 3), (blobs(600, 2, 8)[0], 8), (B, 2):
        assert fit(X, k).m_ == 2


@both
def test_many_columns_do_not_merge_the_centres(Model):
    model = fit(many_columns(), 10, Model)
    assert_same_groups(model.labels_, np.arange(500) // 50)
    assert model.m_ < 1.25


def test_an_exponent_that_merges_the_centres_is_reported():
    with pytest.warns(ConvergenceWarning, match="10 of the 10 centres have merged.*lower m"):
        model = fit(many_columns(), 10, m=2)
    assert_allclose(model.predict_proba(many_columns()), 0.1, atol=1e-3)


@both
@pytest.mark.parametrize("name", ["digits", "letter"])
def test_the_default_is_about_as_good_as_kmeans(Model, name):
    if name == "digits":
        X, y = load_digits(return_X_y=True)
    else:
        table = pd.read_csv(data_file("tables/letter.csv.gz"))
        y, X = table.pop("lettr"), table.to_numpy(np.float32)
    k = len(set(y))
    hard, soft = fit(X, k, KMeans), fit(X, k, Model)
    assert (soft.transform(X).min(axis=1) ** 2).sum() < 1.04 * hard.inertia_
    assert adjusted_rand_score(y, soft.labels_) > 0.9 * adjusted_rand_score(y, hard.labels_)


def test_a_row_on_a_centre():
    model = fit(np.repeat([[0.0], [4]], 3, axis=0), init=[[0], [4]], m=2)
    assert model.cluster_centers_.tolist() == [[0], [4]]
    assert_allclose(model.predict_proba([[0], [1], [2]]), [[1, 0], [0.9, 0.1], [0.5, 0.5]])


@both
def test_equal_centres_share_equally(Model):
    with pytest.warns(ConvergenceWarning, match="2 of the 3 centres.*never separate"):
        model = fit(B, 3, Model, init=[[1], [1], [11]], m=2)
    assert model.predict_proba(model.cluster_centers_[:1]).tolist() == [[0.5, 0.5, 0]]


@both
def test_more_clusters_than_distinct_rows(Model):
    with pytest.warns(ConvergenceWarning, match="only 3 distinct rows"):
        model = fit(R, 5, Model)
    assert (model.objective_, model.m_) == (0, 2)
    assert_same_groups(model.labels_, R[:, 0])


@both
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extreme_exponents(Model, dtype):
    X = B.astype(dtype)
    sharp = fit(X, 2, Model, m=1.001)
    assert_allclose(line(sharp), [1, 11])
    assert set(sharp.predict_proba(X).ravel()) == {0, 1}
    assert_allclose(fit(X, 2, Model, m=2000).predict_proba(X).sum(axis=1), 1, 1e-6)
    assert_allclose(fit(X, 2, Model, m=2000, init=[[3], [8]]).predict_proba(X), 0.5, atol=0.01)


@both
@pytest.mark.parametrize(
    ("factor", "offset", "dtype"),
    [
        (1e-20, 0, "f8"),
        (1e20, 0, "f8"),
        (1e-130, 0, "f8"),
        (1e130, 0, "f8"),
        (1e-25, 0, "f4"),
        (1e20, 0, "f4"),
        (1, 1.7e9, "f8"),
        (20, 0, "u1"),
    ],
)
def test_units_and_origin_do_not_matter(Model, factor, offset, dtype):
    X = (B * factor + offset).astype(dtype)
    plain, model = fit(B, 2, Model, m=2), fit(X, 2, Model, m=2)
    assert_allclose((line(model) - offset) / factor, line(plain), atol=1e-5)
    assert_allclose(model.predict_proba(X), plain.predict_proba(B), atol=1e-6)
    if Model is FuzzyCMeans:
        assert_allclose(line(plain), [0.99798, 11.00202], atol=1e-5)
        assert model.objective_ == pytest.approx(plain.objective_ * factor**2, rel=1e-6)


def test_two_scales_in_single_precision():
    model = fit(np.r_[B, B + 1e6].astype("f4"), 4)
    assert_allclose(line(model), [1, 11, 1e6 + 1, 1e6 + 11], rtol=0, atol=0.01)
    assert line(fit((B + 5e6).astype("f4"))).tolist() == [5e6 + 1, 5e6 + 11]


def test_long_single_precision_sums():
    model = fit(np.tile(np.float32([[0.1], [0.3]]), (10**6, 1)), 1, init=[[0]], m=2)
    assert_allclose([line(model)[0], model.objective_], [0.2, 20000], 1e-6)


@both
@pytest.mark.parametrize("unit", [1, 1e-60, 1e60])
def test_weights_are_counts(Model, unit):
    X = np.r_[B, [[1e15]]].astype("f4")
    weighted = fit(X, 2, Model, np.array([1, 1, 2, 1, 1, 1, 0]) * unit)
    repeated = fit(np.r_[B, [[2]]], 2, Model)
    assert_allclose(line(weighted), line(repeated), 1e-6)
    assert weighted.objective_ == pytest.approx(repeated.objective_ * unit, rel=1e-6)
    assert_the_split(weighted.labels_[:6])


@both
def test_threads_do_not_show(Model):
    X = blobs(20000, 8, 20, spread=2)[0].astype("f4")
    first, *others = (fit(X, 20, Model, n_jobs=n) for n in (1, 2, 4))
    for model in others:
        assert_array_equal(model.cluster_centers_, first.cluster_centers_)
        assert_array_equal(model.cost_history_, first.cost_history_)


@both
def test_saved_models(Model, tmp_path):
    X = blobs(300, 6, 3)[0]
    model = fit(X, 3, Model)
    kohort.save(model, tmp_path / "fuzzy.kohort")
    loaded = kohort.load(tmp_path / "fuzzy.kohort")
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


@quietly
def test_fitting_stores_no_memberships():
    X = blobs(100_000, 2, 50)[0].astype("f4")
    model = fit(X, 50, m=2, init="first", max_iter=2)
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * 50 / 2


def test_a_wide_kernel_gives_plain_fuzzy_c_means():
    X = blobs(300, 3, 4, spread=3)[0]
    options = {"m": 2, "init": X[:4], "tol": 1e-10}
    wide = fit(X, 4, KernelFuzzyCMeans, sigma=1e7, **options)
    assert_allclose(wide.cluster_centers_, fit(X, 4, **options).cluster_centers_, atol=1e-8)


def test_a_narrow_kernel_freezes_the_centres():
    model = fit(B, 2, KernelFuzzyCMeans, sigma=1e-3, m=2, init=[[0.5], [9]])
    assert line(model).tolist() == [0.5, 9]
    assert (model.predict_proba(B) == 0.5).all()


@pytest.mark.parametrize("clumped", [False, True])
def test_far_rows_do_not_move_kernel_centres(clumped):
    X, groups = blobs(300, 2, 3, spread=0)
    X += np.array([[0, 0], [10, 0], [4, 9]])[groups]
    far = np.random.default_rng(0).normal(1000 * clumped, 1 if clumped else 1000, (20, 2))
    model = fit(np.r_[X, far], 3, KernelFuzzyCMeans)
    assert_same_groups(model.labels_[:300], groups)
    assert_allclose(line(model), line(fit(X, 3, KMeans)), atol=0.05)
    assert model.m_ == 2


@pytest.mark.parametrize(
    "options",
    [{"m": 1}, {"m": 0.5}, {"m": "two"}, {"sigma": 0}, {"sigma": 1e-200}, {"init": "best"}],
    ids=str,
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must"):
        fit(B, 2, KernelFuzzyCMeans, **options)
