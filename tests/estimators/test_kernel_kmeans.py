import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist
from sklearn.datasets import make_circles, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, pairwise_kernels
from sklearn.utils.estimator_checks import parametrize_with_checks

import kohort
from kohort import KernelKMeans, KMeans
from tests.support import (
    B,
    R,
    assert_same_groups,
    assert_the_split,
    blobs,
    data_file,
    reference_cases,
)

quietly = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def rings(sizes, d=2, noise=0.08):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(groups), d))
    X *= (1 + groups[:, None]) / np.linalg.norm(X, axis=1, keepdims=True)
    return X + noise * rng.normal(size=X.shape), groups


def textbook_costs(K, labels, weights):
    shares = np.eye(labels.max() + 1)[labels] * weights[:, None]
    shares /= shares.sum(axis=0)
    return K.diagonal()[:, None] - 2 * K @ shares + (shares * (K @ shares)).sum(axis=0)


@quietly
@parametrize_with_checks([KernelKMeans()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@reference_cases("kernel_kmeans")
def test_reference_values(case):
    params, expect = dict(case["params"]), case["expect"]
    model = KernelKMeans(init=params.pop("init_labels"), **params).fit(case["X"])
    assert model.labels_.tolist() == model.predict(case["X"]).tolist() == expect["labels"]
    ends = [expect["initial_objective"], expect["objective"], expect["objective"]]
    np.testing.assert_allclose([*model.cost_history_[[0, -1]], model.inertia_], ends, 1e-8)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "precomputed"])
def test_the_result_is_a_weighted_fixed_point(kernel, dtype):
    X = blobs(1700, 70, 5, spread=0.3)[0].astype(dtype)
    weights = np.random.default_rng(0).integers(3, size=len(X))
    name = "rbf" if kernel == "precomputed" else kernel
    K = pairwise_kernels(X.astype("f8"), metric=name, filter_params=True, gamma=0.01)
    data = K.astype(dtype) if kernel == "precomputed" else X
    model = KernelKMeans(4, kernel=kernel, gamma=0.01, n_init=1, random_state=0)
    costs = textbook_costs(K, model.fit(data, sample_weight=weights).labels_, weights)
    np.testing.assert_array_equal(model.labels_, costs.argmin(axis=1))
    np.testing.assert_array_equal(model.predict(data[:50]), model.labels_[:50])
    assert model.inertia_ == pytest.approx(costs.min(axis=1) @ weights, rel=1e-6)


@pytest.mark.parametrize("n_landmarks", [None, 20])
def test_the_linear_kernel_is_k_means(n_landmarks):
    X = blobs(500, 3, 6, spread=2)[0] + 1e8
    ours = KernelKMeans(6, kernel="linear", init=X[:6], n_landmarks=n_landmarks).fit(X)
    plain = KMeans(6, init=X[:6], tol=0).fit(X)
    np.testing.assert_array_equal(ours.labels_, plain.labels_)
    assert ours.inertia_ == pytest.approx(plain.inertia_)


@pytest.mark.parametrize("unit", [1e-9, 1e6])
@pytest.mark.parametrize(
    "shape",
    [
        make_circles(400, factor=0.5, noise=0.05, random_state=0),
        make_circles(600, factor=0.8, noise=0.02, random_state=0),
        make_circles(1500, factor=0.5, noise=0.08, random_state=1),
        make_moons(1000, noise=0.1, random_state=0),
        rings([300, 300, 300]),
        rings([100, 3000]),
        rings([400, 400], d=5),
    ],
)
def test_defaults_find_shapes_in_any_units(shape, unit):
    X, groups = shape
    model = KernelKMeans(groups.max() + 1, random_state=0).fit(unit * (X + 1000))
    assert adjusted_rand_score(groups, model.labels_) > 0.98


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("sizes", [(100, 3000), (200, 10_000)])
def test_a_sparse_ring_is_found_on_every_seed(sizes, seed):
    X, groups = rings(sizes)
    assert adjusted_rand_score(groups, KernelKMeans(2, random_state=seed).fit_predict(X)) > 0.98


@pytest.mark.parametrize("name", ["atom", "chainlink", "spiral", "hepta"])
def test_defaults_on_benchmark_shapes(name):
    data = np.load(data_file(f"benchmarks/{name}.npz"))
    model = KernelKMeans(data["y"].max() + 1, random_state=0).fit(data["X"])
    assert_same_groups(model.labels_, data["y"])


def test_a_given_width_is_kept():
    X, groups = make_moons(400, noise=0.05, random_state=0)
    model = KernelKMeans(2, gamma=30, init="spectral", random_state=0).fit(X)
    assert_same_groups(model.labels_, groups)
    assert model.gamma_ == 30
    K = pairwise_kernels(X, metric="rbf", gamma=30)
    assert_same_groups(KernelKMeans(2, kernel="precomputed", random_state=0).fit_predict(K), groups)


def test_the_default_width_without_clear_groups():
    X = np.random.default_rng(0).normal(size=(1000, 6))
    expected = 4 / np.median(pdist(X, "sqeuclidean"))
    assert KernelKMeans(3, random_state=0).fit(X).gamma_ == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("init", ["auto", "labels", "points"])
def test_landmarks_come_close_to_the_exact_fit(init):
    X, groups = blobs(2000, 2, 4)
    init = {"labels": groups, "points": X[:4]}.get(init, init)
    exact, rough = (
        KernelKMeans(4, init=init, n_landmarks=count, random_state=0).fit(X) for count in (None, 80)
    )
    assert (exact.n_landmarks_, rough.n_landmarks_) == (None, 80)
    assert adjusted_rand_score(exact.labels_, rough.labels_) > 0.99
    assert rough.inertia_ == pytest.approx(exact.inertia_, rel=1e-3)
    np.testing.assert_array_equal(rough.predict(X), rough.labels_)


def test_many_rows_on_disk_take_landmarks(tmp_path):
    X, groups = rings([20_000] * 3, noise=0.05)
    pl.DataFrame(X.astype("f4")).write_parquet(tmp_path / "X.parquet")
    model = KernelKMeans(3, random_state=0).fit(tmp_path / "X.parquet")
    assert model.n_landmarks_ == 500
    assert_same_groups(model.labels_, groups)


def test_too_many_landmarks_are_refused():
    with pytest.raises(ValueError, match=r"needs 52\.0 TB.*Lower n_landmarks"):
        KernelKMeans(2, n_landmarks=10**6).fit(np.arange(1e6)[:, None])


@pytest.mark.parametrize(
    "X",
    [B + 1.7e9, (B + 5e6).astype("f4"), (B * 1e20).astype("f4"), (B * 1e-25).astype("f4")],
)
def test_origin_and_units(X):
    model = KernelKMeans(2, random_state=0).fit(X)
    assert_the_split(model.labels_)
    assert model.inertia_ == pytest.approx(KernelKMeans(2).fit(B).inertia_, rel=1e-5)


@pytest.mark.parametrize("gamma", [0.1, 1e-12])
def test_an_offset_or_a_wide_kernel_loses_no_digits(gamma):
    model = KernelKMeans(2, gamma=gamma, random_state=0).fit((B + 5e6).astype("f4"))
    assert_the_split(model.labels_)
    expected = -2 * (4 * np.expm1(-gamma) + 2 * np.expm1(-4 * gamma)) / 3
    assert model.inertia_ == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("n_landmarks", [None, 5])
def test_repeats_and_a_far_row_of_no_weight(n_landmarks):
    with pytest.warns(ConvergenceWarning, match="only 3 distinct rows"):
        model = KernelKMeans(5, n_landmarks=n_landmarks, random_state=0).fit(R)
    assert_same_groups(model.labels_, R.ravel())
    assert 0 <= model.inertia_ < 1e-9
    model = KernelKMeans(2, n_landmarks=n_landmarks, random_state=0)
    model.fit(np.r_[B, [[1e15]]], sample_weight=[1] * 6 + [0])
    assert_the_split(model.labels_[:6])
    assert model.inertia_ == pytest.approx(
        KernelKMeans(2).fit(B).inertia_, rel=0.05 if n_landmarks else 1e-9
    )


def test_empty_clusters_are_refilled():
    model = KernelKMeans(3, init=np.zeros(12, int)).fit(R)
    assert_same_groups(model.labels_, R.ravel())


def test_labels_match_the_centres_at_max_iter():
    X = blobs(300, 2, 1)[0]
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = KernelKMeans(5, init=X[:5], max_iter=2).fit(X)
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("n_landmarks", [None, 50])
def test_threads_and_saving_do_not_show(n_landmarks, tmp_path):
    X = np.random.default_rng(0).normal(size=(2500, 8)).astype("f4")
    one, four = (
        KernelKMeans(5, n_landmarks=n_landmarks, random_state=0, n_jobs=jobs).fit(X)
        for jobs in (1, 4)
    )
    np.testing.assert_array_equal(one.cost_history_, four.cost_history_)
    kohort.save(four, tmp_path / "model.kohort")
    np.testing.assert_array_equal(kohort.load(tmp_path / "model.kohort").predict(X), one.labels_)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"gamma": 0}, B, "gamma must be"),
        ({"kernel": "sigmoid"}, B, "kernel must be"),
        ({"n_landmarks": 1}, B, "n_landmarks must be"),
        ({"init": [0, 1, 2, 0, 1, 2]}, B, "6 labels from 0 to 1"),
        ({"kernel": "poly", "gamma": 1}, B * 1e100, "Lower gamma or degree"),
        ({"kernel": "precomputed"}, np.triu(B @ B.T), "not symmetric"),
        ({"kernel": "precomputed"}, B, "not square"),
    ],
)
def test_bad_input(options, X, message):
    with pytest.raises(ValueError, match=message):
        KernelKMeans(2, **options).fit(X)
