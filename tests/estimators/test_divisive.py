import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import parametrize_with_checks

import kohort
from kohort import DivisiveClustering, _memory
from tests.estimators.test_linkage import normal
from tests.support import B, R, assert_same_groups, assert_the_split, blobs, reference_cases

both_splitters = pytest.mark.parametrize("splitter", ["kmeans", "diana"])


@parametrize_with_checks([DivisiveClustering(), DivisiveClustering(splitter="diana")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@reference_cases("diana")
def test_reference_values(case):
    X, expect = np.array(case["X"]), case["expect"]
    distances = cdist(X, X, case["params"]["metric"].replace("manhattan", "cityblock"))
    for data, metric in (X, case["params"]["metric"]), (distances, "precomputed"):
        model = DivisiveClustering(splitter="diana", metric=metric).fit(data)
        np.testing.assert_allclose(model.linkage_[::-1, 2], expect["heights"], 1e-8)
        assert model.divisive_coefficient_ == pytest.approx(expect["divisive_coefficient"])
        for k, labels in expect["cuts"].items():
            assert model.cut(int(k)).tolist() == labels


def textbook_diana(D):
    """The labels after each split."""
    labels = np.zeros(len(D), int)
    for new in range(1, len(D)):
        clusters = [np.flatnonzero(labels == label) for label in range(new)]
        rest = list(max(clusters, key=lambda rows: D[np.ix_(rows, rows)].max()))
        splinter = [rest.pop(D[np.ix_(rest, rest)].sum(axis=1).argmax())]
        while len(rest) > 1:
            stay = D[np.ix_(rest, rest)].sum(axis=1) / (len(rest) - 1)
            pulls = stay - D[np.ix_(rest, splinter)].mean(axis=1)
            if pulls.max() <= 0:
                break
            splinter.append(rest.pop(pulls.argmax()))
        labels[splinter] = new
        yield labels


def test_running_sums_survive_far_rows():
    X = np.r_[normal(60, 3), 1e17 * normal(2, 3), 1e8 * normal(3, 3)]
    model = DivisiveClustering(splitter="diana").fit(X)
    for k, labels in enumerate(textbook_diana(cdist(X, X)), start=2):
        assert_same_groups(model.cut(k), labels)


@pytest.mark.parametrize("n", [300, 4500])
def test_heights_are_sums_of_squares_and_the_largest_splits_first(n):
    X = blobs(n, 3, 6, spread=3)[0]
    model = DivisiveClustering(4, random_state=0).fit(X)
    assert hierarchy.is_valid_linkage(model.linkage_)
    assert hierarchy.is_monotonic(model.linkage_)
    for k in (*range(1, 9), 100, n - 1):
        labels = model.cut(k)
        costs = [X[labels == c].var(axis=0).sum() * (labels == c).sum() for c in range(k)]
        assert model.linkage_[-k, 2] == pytest.approx(max(costs))


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
@pytest.mark.parametrize("n", [200, 4500])
def test_the_top_is_the_same_however_far_it_grows(n, strategy):
    X, shared = normal(n, 4), {"random_state": 0, "bisecting_strategy": strategy}
    full = DivisiveClustering(2, compute_full_tree=True, n_jobs=1, **shared).fit(X)
    top = DivisiveClustering(9, compute_full_tree=False, n_jobs=3, **shared).fit(X)
    assert (top.n_leaves_, full.n_leaves_) == (9, n)
    for k in range(1, 10):
        np.testing.assert_array_equal(top.cut(k), full.cut(k))
    np.testing.assert_array_equal(top.predict(X), top.labels_)
    with pytest.raises(ValueError, match="compute_full_tree=True"):
        top.cut(10)
    with pytest.raises(ValueError, match="compute_full_tree=True"):
        top.cut(height=1)


def test_the_largest_cluster_may_split_first():
    X = np.c_[[0, 1, 2, 3, 100, 150]]
    assert DivisiveClustering(3).fit_predict(X).tolist() == [0, 0, 0, 0, 1, 2]
    by_size = DivisiveClustering(3, bisecting_strategy="largest_cluster")
    assert by_size.fit_predict(X).tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(("splitter", "height"), [("kmeans", 154), ("diana", 12)])
@pytest.mark.parametrize("X", [B, B + 1.7e12, (B + 5e6).astype("f4"), B.astype("u1")])
def test_the_split_anywhere(splitter, height, X):
    model = DivisiveClustering(None, splitter=splitter, distance_threshold=3).fit(X)
    assert_the_split(model.labels_)
    assert_the_split(model.predict(X + 1))
    assert model.linkage_[-3:, 2] == pytest.approx([2, 2, height])


@pytest.mark.parametrize(
    "splitter",
    ["kmeans", "diana", kohort.KMeans(metric="manhattan"), kohort.KMedoids(), GaussianMixture()],
)
def test_any_splitter_finds_the_groups_and_predicts(splitter):
    X, groups = blobs(300, 5, 4, spread=30)
    model = DivisiveClustering(4, splitter=splitter, random_state=0).fit(X[:200])
    assert np.r_[model.labels_, model.predict(X[200:])].tolist() == groups.tolist()


@pytest.mark.parametrize("splitter", ["kmeans", "diana", kohort.KMeans()])
def test_training_rows_keep_their_labels_through_a_file(splitter, tmp_path):
    X = normal(200, 3).astype("f4")
    kohort.save(DivisiveClustering(7, splitter=splitter).fit(X), tmp_path / "m.kohort")
    model = kohort.load(tmp_path / "m.kohort")
    assert model.predict(X).tolist() == model.cut(7).tolist() == model.labels_.tolist()


def test_a_splitter_that_finds_one_group_detaches_the_farthest_row():
    model = DivisiveClustering(splitter=DBSCAN(eps=100, min_samples=1), compute_full_tree=True)
    assert model.fit_predict(np.c_[[0, 1, 9, 2]]).tolist() == [0, 0, 1, 0]


@both_splitters
@pytest.mark.parametrize("copies", [1, 300])
def test_equal_rows_split_at_zero_first_against_the_rest(splitter, copies):
    X = np.repeat(R / 10, copies, axis=0)
    model = DivisiveClustering(3, splitter=splitter).fit(X)
    assert_same_groups(model.labels_, X.ravel())
    assert not model.linkage_[:-2, 2].any()
    with pytest.warns(UserWarning, match="only 1 distinct"):
        labels = DivisiveClustering(3, splitter=splitter).fit_predict(np.full((8 * copies, 2), 0.1))
    assert labels[:4].tolist() == [0, 1, 2, 2]


@both_splitters
def test_ties_give_nested_cuts(splitter):
    model = DivisiveClustering(splitter=splitter).fit(np.indices((4, 4)).reshape(2, -1).T)
    assert hierarchy.is_valid_linkage(model.linkage_)
    for k in range(2, 17):
        assert len(set(zip(model.cut(k), model.cut(k - 1), strict=True))) == k


def test_a_matrix_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(_memory, "available_bytes", lambda: 10**9)
    with pytest.raises(ValueError, match=r"DIANA on 20,000 rows needs 3\.2 GB"):
        DivisiveClustering(splitter="diana").fit(normal(20_000, 2))


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ({"n_clusters": 7}, "n_samples=6"),
        ({"splitter": "ward"}, "splitter must be"),
        ({"splitter": kohort.KMeans}, "an instance"),
        ({"metric": "manhattan"}, "needs splitter='diana'"),
    ],
)
def test_bad_parameters(parameters, complaint):
    with pytest.raises(ValueError, match=complaint):
        DivisiveClustering(**parameters).fit(B)
