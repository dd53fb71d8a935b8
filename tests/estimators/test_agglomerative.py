import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.estimator_checks import parametrize_with_checks

import kohort
from kohort import AgglomerativeClustering
from tests.estimators.test_linkage import every_method, normal
from tests.support import B, R, assert_same_groups, assert_the_split, blobs, data_file

shared_linkages = pytest.mark.parametrize("method", ["ward", "single", "complete", "average"])


@parametrize_with_checks([AgglomerativeClustering(), AgglomerativeClustering(linkage="single")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def assert_as_scikit_learn(X, **parameters):
    ours = AgglomerativeClustering(**parameters).fit(X)
    theirs = cluster.AgglomerativeClustering(**parameters, compute_distances=True).fit(X)
    assert_same_groups(ours.labels_, theirs.labels_)
    np.testing.assert_array_equal(ours.children_, np.sort(theirs.children_))
    np.testing.assert_allclose(ours.distances_, theirs.distances_)
    for name in "n_clusters_", "n_leaves_", "n_connected_components_":
        assert getattr(ours, name) == getattr(theirs, name)


@shared_linkages
def test_as_scikit_learn(method):
    X = normal(200, 3)
    assert_as_scikit_learn(X, n_clusters=5, linkage=method)
    assert_as_scikit_learn(X, n_clusters=None, distance_threshold=0.9, linkage=method)
    assert_as_scikit_learn(X, linkage=method, connectivity=kneighbors_graph(X, 5))
    assert_as_scikit_learn(
        X, linkage=method, connectivity=lambda X: kneighbors_graph(X, 9).toarray()
    )


@shared_linkages
def test_a_graph_in_pieces_is_completed(method):
    X = blobs(120, 2, 4, spread=50)[0]
    with pytest.warns(UserWarning, match="connected components of the connectivity matrix is 4"):
        assert_as_scikit_learn(X, linkage=method, connectivity=kneighbors_graph(X, 6))


@every_method
def test_a_complete_graph_changes_nothing(method):
    X = normal(60, 3)
    model = AgglomerativeClustering(linkage=method, connectivity=np.ones((60, 60))).fit(X)
    np.testing.assert_allclose(model.linkage_, hierarchy.linkage(X, method))


def test_a_chain_keeps_clusters_contiguous():
    X, chain = np.c_[[0, 0, 9, 9, 0, 0]], sparse.eye_array(6, k=1)
    model = AgglomerativeClustering(3, connectivity=chain).fit(X)
    assert model.labels_.tolist() == [0, 0, 1, 1, 2, 2]
    given = AgglomerativeClustering(3, linkage="average", metric="precomputed", connectivity=chain)
    assert given.fit_predict(cdist(X, X)).tolist() == [0, 0, 1, 1, 2, 2]


def test_the_threshold_excludes_its_height_and_a_cut_includes_it():
    model = AgglomerativeClustering(None, linkage="single", distance_threshold=8).fit(B)
    assert_the_split(model.labels_)
    assert model.cut(height=8).tolist() == [0] * 6
    assert model.cut(6).tolist() == list(range(6))


@every_method
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_training_rows_keep_their_labels_through_a_file(method, offset, tmp_path):
    X = normal(300, 4) + offset
    kohort.save(AgglomerativeClustering(6, linkage=method).fit(X), tmp_path / "m.kohort")
    model = kohort.load(tmp_path / "m.kohort")
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(model.cut(6), model.labels_)


@pytest.mark.parametrize(
    ("method", "boundary"),
    [
        ("single", 53.5),  # between 7 and 100
        ("complete", 50.5),  # between 0 and 101
        ("average", (2.75 + 100.5) / 2),
        ("centroid", (2.75 + 100.5) / 2),
        ("weighted", (4.375 + 100.5) / 2),
        ("median", (4.375 + 100.5) / 2),
        ("ward", np.average([2.75, 100.5], weights=np.sqrt([4 / 5, 2 / 3]))),
    ],
)
def test_a_far_row_joins_the_cluster_that_is_nearest_by_the_linkage(method, boundary):
    X, new = np.c_[[0, 1, 3, 7, 100, 101]], np.c_[[boundary - 0.01, boundary + 0.01]]
    assert AgglomerativeClustering(linkage=method).fit(X).predict(new).tolist() == [0, 1]
    if method not in ("ward", "centroid", "median"):
        for metric, measured in ("manhattan", np.asarray), ("precomputed", lambda A: cdist(A, X)):
            model = AgglomerativeClustering(linkage=method, metric=metric).fit(measured(X))
            assert model.predict(measured(new)).tolist() == [0, 1]


@pytest.mark.parametrize("name", ["spiral", "chainlink", "atom"])
def test_held_out_rows_land_in_their_single_linkage_cluster(name):
    data = np.load(data_file(f"benchmarks/{name}.npz"))
    X, y, held = data["X"], data["y"], np.arange(len(data["y"])) % 10 == 5
    model = AgglomerativeClustering(y.max() + 1, linkage="single").fit(X[~held])
    assert_same_groups(np.r_[model.labels_, model.predict(X[held])], np.r_[y[~held], y[held]])


@shared_linkages
def test_micro_clusters(method):
    X, groups = blobs(6000, 3, 5, spread=30)
    model = AgglomerativeClustering(5, linkage=method, n_micro_clusters=60).fit(X)
    assert model.labels_.tolist() == groups.tolist() == model.predict(X).tolist()
    assert model.linkage_.shape == (59, 4)
    assert hierarchy.is_valid_linkage(model.linkage_)
    if method in ("ward", "average"):  # the weights give the heights that the rows would
        exact = kohort.linkage(X, method)
        np.testing.assert_allclose(model.distances_[-4:], exact[-4:, 2], rtol=0.005)
    with pytest.raises(ValueError, match=r"60 leaves.*n_micro_clusters"):
        model.cut(61)


def test_more_clusters_than_distinct_rows():
    with pytest.warns(UserWarning, match="only 3 distinct rows"):
        assert len(set(AgglomerativeClustering(5).fit_predict(R))) == 5


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ({"n_clusters": 0}, "n_clusters"),
        ({"n_clusters": 2.5}, "n_clusters"),
        ({"n_clusters": 7}, "n_samples=6"),
        ({"n_clusters": None}, "Exactly one"),
        ({"distance_threshold": 1}, "Exactly one"),
        ({"linkage": "nearest"}, "linkage must be"),
        ({"metric": "precomputed"}, "only work with euclidean"),
        ({"connectivity": np.ones((5, 5))}, "Wrong shape"),
        ({"connectivity": np.ones((6, 6)), "n_micro_clusters": 3}, "connectivity=None"),
        ({"n_clusters": 4, "n_micro_clusters": 3}, "at least 4"),
    ],
)
def test_bad_parameters(parameters, complaint):
    with pytest.raises(ValueError, match=complaint):
        AgglomerativeClustering(**parameters).fit(B)


def test_many_rows_of_few_columns_keep_their_labels():
    X = normal(12_000, 2)
    model = AgglomerativeClustering(9).fit(X)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    new = 1.5 * X[::-1]
    np.testing.assert_array_equal(model.predict(new)[:500], model.predict(new[:500]))
