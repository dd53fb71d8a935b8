import tracemalloc

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform

from kohort import _memory, cut_tree, linkage
from kohort._algorithms.trees import agglomerate, by_centres, by_matrix, searches
from tests.support import B, assert_the_split, blobs, reference_cases

METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]
every_method = pytest.mark.parametrize("method", METHODS)


def normal(n, d):
    return np.random.default_rng(0).normal(size=(n, d))


def assert_equal_trees(tree, expected):
    np.testing.assert_array_equal(tree[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(tree[:, 2], expected[:, 2], rtol=1e-8)


def assert_merges_closest_pairs(tree, X, method):
    """Replay the merges on a full matrix, by the textbook's updates."""
    n, squared = len(X), method in METHODS[4:]
    D, sizes, slots = cdist(X, X) ** (1 + squared), np.ones(n), list(range(n))
    np.fill_diagonal(D, np.inf)
    for left, right, height, size in tree:
        a, b = slots[int(left)], slots[int(right)]
        A, C, H, p, q = D[a].copy(), D[b].copy(), D[a, b], sizes[a], sizes[b]
        assert (H, height ** (1 + squared), size) == pytest.approx((D.min(), H, p + q), abs=1e-9)
        D[a] = D[:, a] = {
            "single": np.minimum(A, C),
            "complete": np.maximum(A, C),
            "average": (p * A + q * C) / (p + q),
            "weighted": (A + C) / 2,
            "ward": ((p + sizes) * A + (q + sizes) * C - sizes * H) / (p + q + sizes),
            "centroid": (p * A + q * C) / (p + q) - p * q * H / (p + q) ** 2,
            "median": (A + C) / 2 - H / 4,
        }[method]
        D[b] = D[:, b] = D[a, a] = np.inf
        sizes[a] += q
        slots.append(a)


@pytest.fixture(params=["matrix", "grid", "k-d tree"])
def route(request, monkeypatch):
    """Send small inputs the ways that large ones take."""
    if request.param == "matrix":
        return
    monkeypatch.setattr(by_centres, "_ROWS_OF_A_SMALL_MATRIX", 0)
    monkeypatch.setattr(searches, "_ROWS_PER_CORNER", 0 if request.param == "k-d tree" else 1e9)
    monkeypatch.setattr(agglomerate, "_FEW_ROWS", 0)
    monkeypatch.setattr(agglomerate, "_ROWS_WORTH_LISTING", 40 if request.param == "grid" else 1e9)
    monkeypatch.setattr(agglomerate, "_SPANNING_ROWS", 10)
    monkeypatch.setattr(by_matrix, "_FITS_THE_CACHE", 4)


@reference_cases("linkage")
def test_reference_values(case, route):
    tree = linkage(case["X"], case["params"]["linkage"], case["params"]["metric"])
    assert_equal_trees(tree, np.array(case["expect"]["linkage_matrix"]))
    for k, labels in case["expect"]["cuts"].items():
        assert cut_tree(tree, int(k)).tolist() == labels


UNTIED = {
    "one column": normal(301, 1),
    "two columns": normal(600, 2),
    "many columns": normal(333, 37),
    "groups": blobs(500, 5, 7)[0],
    "two scales": np.r_[normal(100, 6), 1e5 + normal(200, 6)[100:]],
    "heavy tails": np.exp(3 * normal(400, 4)),
    "widening gaps": 1.03 ** np.arange(300.0)[:, None],
    "hub": np.r_[np.zeros((1, 90)), np.diag(1 + 0.01 * np.random.default_rng(0).random(90))],
    "two rows": normal(2, 3),
}


@every_method
@pytest.mark.parametrize("name", UNTIED)
def test_trees_equal_scipys(name, method, route):
    assert_equal_trees(linkage(UNTIED[name], method), hierarchy.linkage(UNTIED[name], method))


@every_method
@pytest.mark.parametrize("d", [2, 24])
def test_larger_trees_equal_scipys_on_any_threads(method, d):
    X = blobs(2700, d, 9, spread=2)[0]
    tree = linkage(X, method, n_jobs=1)
    assert_equal_trees(tree, hierarchy.linkage(X, method))
    np.testing.assert_array_equal(linkage(X, method, n_jobs=4), tree)


TIED = {
    "line": np.arange(8.0)[:, None],
    "square": np.indices((4, 4)).reshape(2, -1).T,
    "lattice": np.indices((6, 5, 5)).reshape(3, -1).T,
    "repeats": np.random.default_rng(0).integers(4, size=(250, 3)),
    "simplex": np.eye(50),
    "constant": np.ones((60, 2)),
}


@every_method
@pytest.mark.parametrize("name", TIED)
def test_ties_join_closest_pairs_and_cuts_nest(name, method, route):
    X, tree = TIED[name], linkage(TIED[name], method, n_jobs=1)
    assert_merges_closest_pairs(tree, X, method)
    np.testing.assert_array_equal(linkage(X, method, n_jobs=3), tree)
    coarser = np.zeros(len(X), int)
    for k in range(1, min(len(X), 16) + 1):
        labels = cut_tree(tree, k)
        assert len(set(labels)) == len(set(zip(labels, coarser, strict=True))) == k
        coarser = labels


@pytest.mark.parametrize("method", METHODS[:4])
@pytest.mark.parametrize(
    "metric", ["cityblock", "chebyshev", "cosine", "correlation", "mahalanobis", "seuclidean"]
)
def test_metrics(metric, method, route):
    X = normal(120, 5)
    heights = hierarchy.cophenet(linkage(X, method, metric))
    np.testing.assert_allclose(heights, hierarchy.cophenet(hierarchy.linkage(X, method, metric)))


def test_hamming_and_callables(route):
    X = np.random.default_rng(0).integers(3, size=(60, 7))
    expected = hierarchy.cophenet(hierarchy.linkage(X, "single", "hamming"))
    for metric in "hamming", lambda u, v: np.mean(u != v), lambda X: cdist(X, X, "hamming"):
        np.testing.assert_allclose(hierarchy.cophenet(linkage(X, "single", metric)), expected)


@every_method
def test_given_distances_are_left_alone(method, route):
    condensed = pdist(normal(150, 3))
    square, expected = squareform(condensed), hierarchy.linkage(condensed, method)
    assert_equal_trees(linkage(condensed, method), expected)
    assert_equal_trees(linkage(square, method, "precomputed"), expected)
    np.testing.assert_array_equal(squareform(square), pdist(normal(150, 3)))
    np.testing.assert_array_equal(condensed, pdist(normal(150, 3)))


@every_method
def test_origin_units_and_types(method, route):
    X = np.round(normal(90, 2) * 1e5)
    expected = linkage(X, method)
    for moved in X + 1.7e12, (X + 5e6).astype("f4"), np.asfortranarray(X).astype(">i4"):
        assert_equal_trees(linkage(moved, method), expected)
    for factor in 2.0**-400, 2.0**400:
        assert_equal_trees(linkage(X * factor, method), expected * [1, 1, factor, 1])
    for factor in 1e20, 1e-25:
        tree = linkage((B * factor).astype("f4"), method)
        assert_the_split(cut_tree(tree, 2))
        assert tree[-1, 2] == pytest.approx(linkage(B, method)[-1, 2] * factor, rel=1e-6, abs=0)


def test_heights_that_go_down():
    tree = linkage([[0, 0], [2, 0], [1, 1.8]], "centroid")
    assert tree[:, 2] == pytest.approx([2, 1.8])
    assert cut_tree(tree, 2).tolist() == [0, 0, 1]
    assert cut_tree(tree, height=1.9).tolist() == [0, 1, 2]
    assert cut_tree(tree, height=2).tolist() == [0, 0, 0]


def test_a_deep_tree():
    tree = linkage(np.arange(3000.0)[:, None] ** 2, "single")
    np.testing.assert_array_equal(tree[:, 2], np.arange(1, 5998, 2))
    assert np.bincount(cut_tree(tree, 3)).tolist() == [2998, 1, 1]


@pytest.mark.parametrize("method", ["ward", "single", "centroid", "median"])
def test_linear_memory(method):
    X = normal(60_000, 2)
    linkage(X[:3000], method)
    tracemalloc.start()
    tree = linkage(X, method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert tree[-1, 3] == 60_000
    if method == "ward":
        assert (tree[:, 2] ** 2).sum() / 2 == pytest.approx(X.var(axis=0).sum() * len(X))


def test_a_matrix_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(_memory, "available_bytes", lambda: 10**9)
    with pytest.raises(ValueError, match=r"average linkage of 60,000 rows needs 14\.4 GB"):
        linkage(normal(60_000, 2), "average")
    assert linkage(np.resize(B, (60_000, 1)), "average")[-1, 2] == pytest.approx(10)


def test_one_row():
    assert linkage([[1.0, 2]]).shape == linkage(np.empty(0)).shape == (0, 4)
    assert cut_tree(np.empty((0, 4)), 1).tolist() == [0]


D = abs(B - B.T)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((np.r_[B, [[np.nan]]],), "NaN"),
        ((B + 1j,), "omplex"),
        ((np.ma.masked_equal(B, 12),), "masked"),
        ((B * 1e160,), "range"),
        ((B[:0],), "0 sample"),
        ((np.arange(5.0),), "condensed"),
        ((B, "nearest"), "method must be"),
        ((B, "ward", "manhattan"), "only work with euclidean"),
        ((B, "single", "far"), "metric must be"),
        ((-D, "single", "precomputed"), "negative"),
        ((D[:, :4], "single", "precomputed"), "not square"),
        ((np.triu(D), "single", "precomputed"), "not symmetric"),
        ((np.eye(3, 2), "average", "cosine"), "Row 2"),
        ((np.ones((3, 2)), "average", "correlation"), "NaN"),
    ],
)
def test_bad_input(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        linkage(*arguments)


def test_a_distance_matrix_given_as_rows_is_pointed_out():
    with pytest.warns(UserWarning, match="precomputed"):
        linkage(D)


@pytest.mark.parametrize("tree", [[[0, 2, 1, 2]], [[0, 0, 1, 2]], [[0, 1, 1, 3]], [[0, 1, 1]]])
def test_only_trees_are_cut(tree):
    with pytest.raises(ValueError, match="not a linkage matrix"):
        cut_tree(tree, 1)


def test_a_trial_finds_the_datas_own_dimension():
    noise = normal(8000, 20)
    assert not searches.suits_a_kd_tree(noise, 0.05, 1)
    assert searches.suits_a_kd_tree(noise[:, :2] @ noise[:2], 0.05, 1)
    too_fine_for_the_grid = noise + 1e9 * (np.arange(8000) % 2)[:, None]
    assert searches.suits_a_kd_tree(too_fine_for_the_grid, 0.05, 1)
