import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import kohort
from kohort import ISODATA
from tests.support import B, R, assert_same_groups, assert_the_split, data_file


def six_groups(d=2, sizes=100, gap=12, deviations=1.0):
    rng = np.random.default_rng(0)
    centres, groups = rng.normal(size=(6, d)), np.repeat(np.arange(6), sizes)
    noise = rng.normal(size=(len(groups), d)) * np.broadcast_to(deviations, 6)[groups, None]
    return centres[groups] * gap / pdist(centres).min() + noise, groups


def assert_consistent(model, X):
    costs = cdist(X, model.cluster_centers_, "sqeuclidean")
    np.testing.assert_array_equal(model.labels_, costs.argmin(axis=1))
    assert model.inertia_ == pytest.approx(costs.min(axis=1).sum())
    assert np.bincount(model.labels_, minlength=model.n_clusters_).min() >= model.min_size_


@parametrize_with_checks([ISODATA()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("starts", [1, 4, 10])
def test_textbook_square(starts):
    rng, groups = np.random.default_rng(0), np.arange(200) % 4
    X = 10 * np.c_[groups // 2, groups % 2] + rng.normal(size=(200, 2))
    for _ in range(20):
        init = X[rng.choice(200, starts, replace=False)]
        model = ISODATA(4, min_size=5, max_std=2, min_distance=4, init=init).fit(X)
        assert_same_groups(model.labels_, groups)


@pytest.mark.parametrize("desired", [4, 6, 9])
@pytest.mark.parametrize(
    ("shape", "unit"),
    [
        ({}, 1e-8),
        ({"d": 1}, 1e8),
        ({"sizes": 10}, 1),
        ({"d": 300, "sizes": 30, "gap": 25}, 1),
        ({"gap": 20, "deviations": [0.3, 0.3, 1, 1, 2, 2]}, 1),
        ({"d": 4, "sizes": [4000, 1000, 300, 100, 50, 30]}, 1),
    ],
)
def test_defaults_find_six_groups(desired, shape, unit):
    X, groups = six_groups(**shape)
    model = ISODATA(desired, random_state=0).fit(X := unit * (X + 1e4))
    assert_same_groups(model.labels_, groups)
    assert_consistent(model, X)


@pytest.mark.parametrize(("name", "desired", "found"), [("s1", 10, 15), ("a1", 20, 20)])
def test_defaults_on_benchmark_shapes(name, desired, found):
    X = np.load(data_file(f"benchmarks/{name}.npz"))["X"]
    assert ISODATA(desired, random_state=0).fit(X).n_clusters_ == found


def test_without_groups_the_desired_count_stands():
    X = np.random.default_rng(0).random((2000, 2))
    assert [ISODATA(k, random_state=0).fit(X).n_clusters_ for k in (1, 3, 12)] == [1, 3, 12]


def test_each_event_is_recorded():
    X = np.c_[np.zeros(6), B]
    split = ISODATA(2, max_std=2, min_distance=0, init=[[0, 6]]).fit(X)
    deviation = pytest.approx(B.std())
    assert split.events_ == [
        {"iteration": 1, "event": "split", "clusters": (0, 1), "value": deviation, "feature": 1}
    ]
    assert split.cluster_centers_.tolist() == [[0, 1], [0, 11]]
    joined = ISODATA(2, max_std=9, min_distance=2, init=[[99], [0], [1.4], [11]]).fit(B)
    assert joined.events_ == [
        {"iteration": 1, "event": "drop", "clusters": (0,), "value": 0},
        {"iteration": 1, "event": "merge", "clusters": (0, 1), "value": 1.5},
    ]
    assert joined.cost_history_.tolist() == pytest.approx([2.52, 4, 4])


def test_the_record_explains_the_count():
    for desired in (4, 9):
        model = ISODATA(desired, random_state=0).fit(six_groups()[0])
        assert desired + sum(1 if e["event"] == "split" else -1 for e in model.events_) == 6


def test_one_threshold_leads_the_other():
    X = six_groups()[0]
    assert ISODATA(20, max_std=0.85, random_state=0).fit(X).n_clusters_ > 10
    assert pdist(ISODATA(6, min_distance=30, random_state=0).fit(X).cluster_centers_).min() >= 30


def test_thresholds_in_conflict_warn():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = ISODATA(2, max_std=1, min_distance=50, max_iter=9).fit(B)
    assert_consistent(model, B)


@pytest.mark.parametrize(
    ("X", "unit"),
    [(B + 1.7e12, 1), ((B + 5e6).astype("f4"), 1), ((B * 1e20).astype("f4"), 1e20)],
)
def test_origin_and_units(X, unit):
    model = ISODATA(2, random_state=0).fit(X)
    assert_the_split(model.labels_)
    assert model.inertia_ == pytest.approx(4 * unit**2, rel=1e-5)


def test_repeats_and_weights():
    assert_same_groups(ISODATA(5, random_state=0).fit_predict(R), R.ravel())
    model = ISODATA(2, random_state=0).fit(np.r_[B, [[1e15]]], sample_weight=[1, 1, 2, 1, 1, 1, 0])
    assert (sorted(model.cluster_centers_.ravel()), model.inertia_) == ([1.25, 11], 4.75)
    assert ISODATA(1).fit(np.tile([[1.0], [3]], (50, 1))).cluster_centers_.tolist() == [[2]]
    X, groups = six_groups()
    assert_same_groups(ISODATA(4, random_state=0).fit(X, sample_weight=1e-6).labels_, groups)


def test_sparse_rows_and_rows_on_disk(tmp_path):
    X, groups = six_groups(sizes=700)
    pl.DataFrame(X).write_parquet(tmp_path / "X.parquet")
    for data in (sparse.csr_array(X), tmp_path / "X.parquet"):
        assert_same_groups(ISODATA(4, random_state=0).fit_predict(data), groups)


def test_threads_and_saving_do_not_show(tmp_path):
    X = six_groups(d=8, sizes=3000)[0].astype("f4")
    one, four = (ISODATA(9, random_state=0, n_jobs=jobs).fit(X) for jobs in (1, 4))
    kohort.save(four, tmp_path / "model.kohort")
    loaded = kohort.load(tmp_path / "model.kohort")
    np.testing.assert_array_equal(loaded.cluster_centers_, one.cluster_centers_)
    assert loaded.events_ == one.events_ != []


@pytest.mark.parametrize("name", ["min_size", "max_std", "min_distance", "max_merges"])
def test_negative_thresholds_are_refused(name):
    with pytest.raises(ValueError, match=name):
        ISODATA(2, **{name: -1}).fit(B)
