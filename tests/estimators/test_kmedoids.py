import datetime
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import kohort
from kohort import KMedoids, _memory
from tests.support import B, R, assert_same_groups, assert_the_split, blobs, reference_cases

METHODS = ["fasterpam", "pam", "alternate", "clara"]
quietly = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def best_swap(D, medoids, weights=1):
    """The lowest cost that one swap can reach, by brute force."""
    rests = (D[:, np.delete(medoids, j)].min(axis=1, initial=np.inf) for j in range(len(medoids)))
    return min((np.minimum(D.T, rest) * weights).sum(axis=1).min() for rest in rests)


def assert_consistent(model, X, to_medoids):
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    own = to_medoids[np.arange(len(to_medoids)), model.labels_]
    np.testing.assert_allclose(own, to_medoids.min(axis=1), atol=1e-6)
    np.testing.assert_allclose(model.transform(X), to_medoids, atol=1e-5, rtol=1e-5)
    assert model.inertia_ == pytest.approx(own.sum(), rel=1e-6)
    assert model.score(X) == pytest.approx(-model.inertia_)
    assert model.labels_[model.medoid_indices_].tolist() == list(range(model.n_clusters))


@quietly
@parametrize_with_checks([KMedoids()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@reference_cases("kmedoids")
def test_reference_values(case):
    model, expect = KMedoids(**case["params"]).fit(case["X"]), case["expect"]
    assert model.medoid_indices_.tolist() == expect["medoids"]
    assert model.labels_.tolist() == expect["labels"]
    assert model.inertia_ == pytest.approx(expect["cost"], rel=case["tolerance"])


def test_fasterpam_makes_the_textbook_swaps_across_strips():
    X = np.random.default_rng(0).normal(size=(600, 3))
    D, medoids, quiet = cdist(X, X), np.arange(7), 0
    candidates = itertools.cycle(range(600))
    while quiet < 600:
        row = next(candidates)
        trials = [np.where(np.arange(7) == j, row, medoids) for j in range(7)]
        medoids, before = min([medoids, *trials], key=lambda m: D[m].min(axis=0).sum()), medoids
        quiet = quiet + 1 if medoids is before else 0
    for data, metric in ((X, "euclidean"), (D, "precomputed")):
        model = KMedoids(7, metric=metric, init="first").fit(data)
        assert model.medoid_indices_.tolist() == sorted(medoids)


@pytest.mark.parametrize(
    ("metric", "scipy_metric"),
    [
        *((name, name) for name in ("euclidean", "chebyshev", "cosine", "hamming", "canberra")),
        ("manhattan", "cityblock"),
        (lambda a, b: abs(a - b).sum() ** 0.5,) * 2,
    ],
)
def test_no_swap_improves_the_result(metric, scipy_metric):
    X = blobs(90 if callable(metric) else 530, 5, 6, spread=2)[0].round() + 0.5
    model, D = KMedoids(5, metric=metric, random_state=0).fit(X), cdist(X, X, scipy_metric)
    assert_consistent(model, X, D[:, model.medoid_indices_])
    assert best_swap(D, model.medoid_indices_) >= model.inertia_ * (1 - 1e-9)
    np.testing.assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])


@pytest.mark.parametrize("method", ["fasterpam", "pam"])
@pytest.mark.parametrize(("d", "k", "dtype"), [(2, 1, "f8"), (3, 40, "f4"), (140, 4, "f4")])
def test_weighted_results_are_swap_optimal(method, d, k, dtype):
    rng = np.random.default_rng(0)
    X, weights = rng.random((300, d)).astype(dtype), rng.integers(4, size=300)
    model = KMedoids(k, method=method, random_state=0).fit(X, sample_weight=weights)
    D, kept = cdist(X, X), weights > 0
    assert model.inertia_ == pytest.approx(D[model.medoid_indices_].min(axis=0) @ weights)
    assert kept[model.medoid_indices_].all()
    medoids = np.flatnonzero(kept).searchsorted(model.medoid_indices_)
    assert best_swap(D[kept][:, kept], medoids, weights[kept]) >= model.inertia_ * (1 - 1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_precomputed_distances(method):
    X, groups = blobs(400, 3, 4)
    D = cdist(X, X)
    model = KMedoids(4, metric="precomputed", method=method, random_state=0).fit(D)
    assert_same_groups(model.labels_, groups)
    assert_consistent(model, D, D[:, model.medoid_indices_])
    np.testing.assert_array_equal(model.predict(D[:7]), model.labels_[:7])


def test_sparse_rows_give_the_dense_result():
    X = np.maximum(blobs(300, 12, 4, spread=2)[0], 0)
    dense, thin = (KMedoids(4, random_state=0).fit(data) for data in (X, sparse.csr_array(X)))
    np.testing.assert_array_equal(thin.medoid_indices_, dense.medoid_indices_)


@pytest.mark.parametrize("method", ["fasterpam", "alternate"])
def test_a_sampled_search_finds_the_medoids_of_all_rows(method):
    X, groups = blobs(9000, 4, 5)
    X[:6], groups[:6] = X[:6] + 1e4, 5  # a few far rows, which a uniform sample would miss
    whole = KMedoids(6, random_state=0).fit(X)
    sampled = KMedoids(6, method=method, sample_size=300, random_state=0).fit(X)
    assert (whole.n_searched_, sampled.n_searched_ < 500) == (9000, True)
    assert_same_groups(sampled.labels_, groups)
    assert sampled.inertia_ == pytest.approx(whole.inertia_, rel=1e-3)
    assert_consistent(sampled, X, cdist(X, sampled.cluster_centers_))


def test_rows_on_disk(tmp_path):
    X, groups = blobs(5000, 6, 4)
    pl.DataFrame(X).write_parquet(tmp_path / "X.parquet")
    model = KMedoids(4, sample_size=500, random_state=0).fit(tmp_path / "X.parquet")
    assert_same_groups(model.labels_, groups)
    assert_consistent(model, tmp_path / "X.parquet", cdist(X, X[model.medoid_indices_]))


def test_a_matrix_that_cannot_fit_is_refused_or_done_without(monkeypatch):
    X = np.random.default_rng(0).random((2100, 130), np.float32)
    stored = KMedoids(3, random_state=0).fit(X)
    monkeypatch.setattr(_memory, "available_bytes", lambda: 10**6)
    np.testing.assert_array_equal(KMedoids(3, random_state=0).fit(X).labels_, stored.labels_)
    with pytest.raises(ValueError, match=r"needs 17\.6 MB.*method='fasterpam'"):
        KMedoids(3, method="pam").fit(X)


def test_max_iter_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = KMedoids(5, method="pam", init="first", max_iter=1).fit(blobs(200, 2, 1)[0])
    assert not model.converged_


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("X", "unit"),
    [
        (B + 1.7e9, 1),
        ((B + 5e6).astype("f4"), 1),
        ((B * 1e20).astype("f4"), 1e20),
        ((B * 1e-25).astype("f4"), 1e-25),
        ((B * 20).astype("u1"), 20),
        (np.broadcast_to(B, (6, 4)), 2),
    ],
)
def test_origin_units_and_types(method, X, unit):
    model = KMedoids(2, method=method, random_state=0).fit(X)
    assert sorted(model.medoid_indices_) == [1, 4]
    assert model.inertia_ == pytest.approx(4 * unit, rel=1e-6, abs=0)


@pytest.mark.parametrize("method", METHODS)
def test_repeats_and_a_far_row_of_no_weight(method):
    model = KMedoids(3, method=method, random_state=0).fit(R)
    assert (sorted(model.cluster_centers_.ravel()), model.inertia_) == ([0, 1, 5], 0)
    with pytest.warns(ConvergenceWarning, match="only 3 distinct rows"):
        model = KMedoids(5, method=method, random_state=0).fit(R)
    assert model.labels_[model.medoid_indices_].tolist() == [0, 1, 2, 3, 4]
    model = KMedoids(2, method=method, random_state=0)
    model.fit(np.r_[B, [[1e15]]], sample_weight=[1] * 6 + [0])
    assert (sorted(model.medoid_indices_), model.inertia_) == ([1, 4], 4)
    assert_the_split(model.labels_[:6])


def test_threads_do_not_show():
    X = np.random.default_rng(0).normal(size=(3000, 8)).astype("f4")
    one, four = (KMedoids(20, random_state=0, n_jobs=jobs).fit(X) for jobs in (1, 4))
    np.testing.assert_array_equal(one.medoid_indices_, four.medoid_indices_)
    np.testing.assert_array_equal(one.cost_history_, four.cost_history_)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"metric": "precomputed"}, np.triu(abs(B - B.T)), "not symmetric"),
        ({"metric": "cosine"}, np.eye(3, 2), "Row 2"),
        ({"metric": "correlation"}, np.ones((4, 2)) * B[:4], "undefined"),
        ({"metric": "nearness"}, B, "metric must be"),
        ({"init": [1, 1]}, B, "different indices"),
        ({"init": [0, 6]}, B, "from 0 to 5"),
        ({"init": B[:2]}, B, "2 row indices"),
        ({"metric": "gower"}, [[1, "a"], [None, None], [2, "b"]], "Row 1 of X has no values"),
        ({"metric": "gower"}, np.r_[B, [[np.inf]]], "infinity"),
        ({"metric": "gower"}, B.astype("i8") + 2**60, "beyond the precision"),
    ],
)
def test_bad_input(options, X, message):
    with pytest.raises(ValueError, match=message):
        KMedoids(2, **options).fit(X)


PETS = {
    "mass": [2.0, 4.0, None, 12.0],
    "kind": ["cat", "cat", "dog", None],
    "tame": [True, False, True, True],
    "born": [datetime.date(2020, 1, day) for day in (1, 2, 3, 5)],
}
PET_DISTANCES = [1.45 / 4, 1.5 / 3, 2 / 3, 2.25 / 3, 2.55 / 3, 0.5 / 2]


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame(PETS),
        pl.DataFrame(PETS).cast({"kind": pl.Categorical}),
        pd.DataFrame(PETS),
        pd.DataFrame(PETS).astype({"mass": "Float64", "kind": "category", "born": "M8[s]"}),
        pd.DataFrame(PETS).astype({"kind": object, "tame": "boolean"}),
        list(zip(*list(PETS.values())[:3], [1, 2, 3, 5], strict=True)),
    ],
)
def test_gower_distances(table, tmp_path):
    kohort.save(KMedoids(4, metric="gower").fit(table), tmp_path / "pets.kohort")
    model = kohort.load(tmp_path / "pets.kohort")
    order = model.medoid_indices_.argsort()
    np.testing.assert_allclose(
        model.transform(table)[:, order][np.triu_indices(4, 1)], PET_DISTANCES
    )
    assert model.cluster_centers_[order][:, 1].tolist() == PETS["kind"]


def test_gower_on_ranks_and_on_new_values():
    sizes = pd.Categorical(["S", "M", "L"], ["S", "M", "L"], ordered=True)
    table = pd.DataFrame({"size": sizes, "colour": list("rgb"), "price": [1.0, 2, 3]})
    model = KMedoids(3, metric="gower", init="first").fit(table)
    new = table[:1].assign(colour="pink", price=100.0)
    np.testing.assert_allclose(model.transform(new), [[2 / 3, 2.5 / 3, 1]])
    with pytest.raises(ValueError, match="Column 2 of X must hold numbers"):
        model.predict(new.assign(price="dear"))


def test_gower_on_a_sample():
    X, groups = blobs(4000, 2, 3)
    X[::7, 0] = np.nan
    table = pl.DataFrame({"x": X[:, 0], "y": X[:, 1], "kind": np.array(list("abc"))[groups]})
    model = KMedoids(3, metric="gower", sample_size=300, random_state=0).fit(table)
    assert_same_groups(model.labels_, groups)


@pytest.mark.parametrize(("metric", "X"), [("manhattan", B), ("precomputed", abs(B - B.T))])
def test_save_and_load(metric, X, tmp_path):
    kohort.save(KMedoids(2, metric=metric).fit(X), tmp_path / "model.kohort")
    assert_the_split(kohort.load(tmp_path / "model.kohort").predict(X))
