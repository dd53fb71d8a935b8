import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans as ScikitKMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from kohort import KMeans
from tests.support import B, assert_same_groups, blobs, data_file, reference_cases

METRICS = ["euclidean", "manhattan", "chebyshev", "cosine", "hamming"]
NINE = np.c_[
    [0.6, 0.5, 0.55, 0.4, 0.7, 0.3, 0.5, 0.6, 0.75], [0.3, 0.4, 0.35, 0.2, 0.8, 0.8, 0.7, 0.9, 0.55]
]
quietly = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@quietly
@parametrize_with_checks([KMeans()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@reference_cases("kmeans")
def test_reference_values(case):
    model, expect, tolerance = KMeans(**case["params"]), case["expect"], case["tolerance"]
    if expect["converged"]:
        model.fit(case["X"])
        assert (model.labels_.tolist(), model.n_iter_) == (expect["labels"], expect["n_iter"])
        assert model.inertia_ == pytest.approx(expect["cost"], rel=tolerance)
    else:
        with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
            model.fit(case["X"])
        assert len(caught) == 1
    assert model.converged_ == expect["converged"]
    np.testing.assert_allclose(model.cluster_centers_, expect["centers"], tolerance, tolerance)


def test_textbook_six_points():
    X = [(1, 1), (2, 1), (2, 2), (2, 3), (3, 3), (4, 3)]
    model = KMeans(2, init=[(1, 1), (4, 3)]).fit(X)
    np.testing.assert_allclose(model.cluster_centers_, [(5 / 3, 4 / 3), (3, 3)])
    np.testing.assert_allclose(model.cost_history_, [8, 10 / 3])
    assert model.n_iter_ == 2
    assert model.membership_matrix(X).tolist() == [[1, 0]] * 3 + [[0, 1]] * 3


@pytest.mark.parametrize(
    ("rule", "passes", "centres"),
    [
        ({}, 4, [(0.5125, 0.3125), (0.57, 0.75)]),
        ({"cost_threshold": 2}, 3, [(0.47, 0.41), (0.6375, 0.7375)]),
        ({"min_improvement": 0.6}, 3, [(0.47, 0.41), (0.6375, 0.7375)]),
    ],
)
def test_textbook_nine_points(rule, passes, centres):
    start = [(0.15, 0.25), (0.9375, 0.15)]
    model = KMeans(2, init=start, metric="manhattan", center="mean", **rule).fit(NINE)
    np.testing.assert_allclose(model.cost_history_, [5.85, 2.445, 1.9, 1.68][:passes])
    np.testing.assert_allclose(model.cluster_centers_, centres)
    assert model.labels_.tolist() == [0] * 4 + [1] * 5


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize(("n", "d", "k"), [(5000, 3, 12), (2000, 90, 70)])
def test_lloyd_equals_scikit_learn(n, d, k, tol):
    X = np.random.default_rng(1).random((n, d))
    ours, theirs = (kind(k, init=X[:k], tol=tol).fit(X) for kind in (KMeans, ScikitKMeans))
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert (ours.n_iter_, ours.inertia_) == (theirs.n_iter_, pytest.approx(theirs.inertia_))


@quietly
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("center", ["auto", "median"])
@pytest.mark.parametrize("metric", [*METRICS, lambda a, b: np.abs(a - b).sum() ** 0.5])
def test_outputs_describe_one_state(metric, center, container):
    X = np.random.default_rng(0).poisson(0.8, (120, 11)) + np.eye(11)[np.arange(120) % 11]
    weights = np.arange(120) % 3
    model = KMeans(4, metric=metric, center=center, random_state=0, max_iter=20)
    model.fit(container(X), sample_weight=weights)
    distances = cdist(X, model.cluster_centers_, "cityblock" if metric == "manhattan" else metric)
    np.testing.assert_allclose(model.transform(container(X)), distances, atol=1e-9)
    np.testing.assert_allclose(
        distances[np.arange(120), model.labels_], distances.min(1), atol=1e-9
    )
    np.testing.assert_array_equal(model.predict(container(X)), model.labels_)
    cost = weights @ distances.min(axis=1) ** (2 if metric == "euclidean" else 1)
    assert model.inertia_ == pytest.approx(cost)
    assert model.score(container(X), sample_weight=weights) == pytest.approx(-cost)


def test_medians_and_modes_count_weights_as_repeats():
    X, weights = np.c_[[0.0, 1, 5, 9], [7, 7, 3, 2]], [1, 1, 0, 2]
    for center, expected in [("median", [5, 4.5]), ("mode", [9, 2])]:
        model = KMeans(1, center=center)
        assert model.fit(X, sample_weight=weights).cluster_centers_.tolist() == [expected]
        assert model.fit(X.repeat(weights, axis=0)).cluster_centers_.tolist() == [expected]


@pytest.mark.parametrize("init", ["k-means++", "first", "random", "uniform", "spread"])
def test_every_start_finds_clear_groups_when_refined(init):
    X, groups = blobs(600, 3, 6)
    model = KMeans(6, init=init, min_distance=4, refine=True, random_state=0).fit(X)
    assert_same_groups(model.labels_, groups)


def test_spread_keeps_its_distance_or_says_it_cannot():
    start = KMeans(2, init="spread", min_distance=12, cost_threshold=99, random_state=0).fit(B)
    assert sorted(start.cluster_centers_.ravel()) == [0, 12]
    with pytest.raises(ValueError, match="min_distance=13"):
        KMeans(2, init="spread", min_distance=13).fit(B)


def test_restarts_keep_the_cheapest():
    X = np.random.default_rng(0).random((300, 2))
    costs = [KMeans(9, init="random", n_init=n, random_state=0).fit(X).inertia_ for n in (1, 3, 30)]
    assert costs[0] >= costs[1] >= costs[2]
    assert costs[0] > costs[2]


def test_sampled_seeding_finds_small_far_groups():
    X, groups = blobs(100_000, 4, 3)
    for group in range(3, 9):
        X[group * 3 : group * 3 + 3] = 3000 * np.random.default_rng(group).normal(size=4)
        groups[group * 3 : group * 3 + 3] = group
    for refine in (True, False):
        assert_same_groups(KMeans(9, refine=refine, random_state=0).fit_predict(X), groups)


def test_default_fit_finds_the_true_clusters_of_the_benchmark_sets():
    found = 0
    for name in ["s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance"]:
        with np.load(data_file(f"benchmarks/{name}.npz")) as data:
            X, y = data["X"], data["y"]
        truth = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
        for seed in range(20):
            gaps = cdist(truth, KMeans(len(truth), random_state=seed).fit(X).cluster_centers_)
            found += len(set(gaps.argmin(0))) == len(set(gaps.argmin(1))) == len(truth)
    assert found >= 158


def _optimum_on_a_line(x, weights, k):
    order = x.argsort()
    x, weights = x[order], weights[order]
    W, S, Q = (np.r_[0, (weights * x**power).cumsum()] for power in range(3))
    with np.errstate(all="ignore"):
        scatter = Q - Q[:, None] - (S - S[:, None]) ** 2 / (W - W[:, None])
    scatter[np.tril_indices(len(W))] = np.inf
    best = scatter[0]
    for _ in range(k - 1):
        best = (best[:, None] + scatter).min(axis=0)
    return best[-1]


@pytest.mark.parametrize(("k", "seed"), list(itertools.product([2, 3, 7, 20], range(3))))
def test_one_column_gets_the_optimum(k, seed):
    rng = np.random.default_rng(seed)
    x = [rng.normal(size=1500), rng.lognormal(size=1500), rng.random(1500).round(3)][seed]
    weights = rng.random(1500) if k > 3 else np.ones(1500)
    model = KMeans(k).fit(x[:, None], sample_weight=weights if k > 3 else None)
    assert model.inertia_ == pytest.approx(_optimum_on_a_line(x, weights, k), rel=1e-9)


def test_one_column_optimum_across_a_huge_gap():
    assert KMeans(4).fit(np.r_[B, B + 1e13]).inertia_ == 8


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_data_frames_keep_their_column_names(frame):
    table = frame({"a": B[:, 0], "b": [1, 1, 1, 5, 5, 5]})
    model = KMeans(2, random_state=0).fit(table)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[["b", "a"]])


def test_sparse_rows_are_never_dense_whole():
    rows = np.arange(20_000)
    X = sparse.csr_array((np.ones(20_000), (rows, rows % 2 * 999_999)))  # 160 GB if dense
    assert_same_groups(KMeans(2, init="first").fit(X[:2]).predict(X[:50]), rows[:50] % 2)
    assert_same_groups(
        KMeans(2, init=[[0.5] + [0] * 999_999, [0] * 10**6]).fit_predict(X), rows % 2
    )


def test_verbose_shows_progress(capsys):
    KMeans(2, verbose=1).fit(B)
    assert "cost 4" in capsys.readouterr().err


@pytest.mark.parametrize("refine", [True, False])
def test_the_cost_never_rises(refine):
    X = np.random.default_rng(0).normal(size=(30_000, 5))
    history = KMeans(7, refine=refine, random_state=0).fit(X).cost_history_
    assert len(history) > 10
    assert (np.diff(history) <= 0).all()
