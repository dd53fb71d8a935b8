"""The self-organizing map against outside implementations, the textbook and hard inputs."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import kohort
from kohort import KMeans, SelfOrganizingMap
from tests.support import B, assert_same_groups, blobs, data_file, reference_cases

ALGORITHMS = pytest.mark.parametrize("algorithm", ["batch", "online"])
X3 = np.random.default_rng(0).normal(size=(150, 3))


@parametrize_with_checks([SelfOrganizingMap()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@reference_cases("som")
def test_reference_values(case):
    params, X, expect = dict(case["params"]), np.array(case["X"]), case["expect"]
    order = params.pop("order", slice(None))
    algorithm, epochs = params.pop("mode"), params.pop("n_epochs", 1)
    som = SelfOrganizingMap(algorithm=algorithm, max_iter=epochs, shuffle=False, **params)
    som.fit(X[order])
    np.testing.assert_allclose(som.cluster_centers_, expect["codebook"], 1e-8, 1e-8)
    assert som.predict(X).tolist() == expect["labels"]
    assert som.quantization_error(X) == pytest.approx(expect["quantization_error"], rel=1e-8)


def lattice_distances(shape, topology, toroidal, metric):
    """By brute force over the torus's copies."""
    points, periods = np.indices(shape).reshape(len(shape), -1).T.astype(float), np.array(shape)
    if topology == "hexagonal":
        points = np.c_[points[:, 0] * 0.75**0.5, points[:, 1] + points[:, 0] % 2 / 2]
        periods = periods * [0.75**0.5, 1]
    shifts = itertools.product([-1, 0, 1] if toroidal else [0], repeat=len(shape))
    return np.min([cdist(points, points + periods * shift, metric) for shift in shifts], axis=0)


@ALGORITHMS
@pytest.mark.parametrize("neighborhood", ["gaussian", "bubble", "cut_gaussian"])
@pytest.mark.parametrize("toroidal", [False, True])
@pytest.mark.parametrize(
    ("shape", "topology", "lattice_metric"),
    [
        ((6, 7), "hexagonal", "euclidean"),
        ((3, 4, 3), "rectangular", "euclidean"),
        ((5, 8), "rectangular", "manhattan"),
        ((1, 9), "rectangular", "chebyshev"),
    ],
)
def test_every_lattice_follows_the_formulas(
    shape, topology, lattice_metric, toroidal, neighborhood, algorithm
):
    metric = lattice_metric.replace("manhattan", "cityblock")
    g = lattice_distances(shape, topology, toroidal, metric)
    h = np.exp(-(g**2) / 8) if neighborhood != "bubble" else np.ones_like(g)
    h *= neighborhood == "gaussian" or g <= 2 + 1e-9
    start = np.random.default_rng(1).normal(size=(len(g), 3))
    if algorithm == "batch":
        shares = h[cdist(X3, start).argmin(axis=1)]
        expected = shares.T @ X3 / shares.sum(axis=0)[:, None]
    else:
        expected = start.copy()
        for x in X3:
            expected += 0.3 * h[cdist([x], expected).argmin(), :, None] * (x - expected)
    lattice = {"topology": topology, "toroidal": toroidal, "lattice_metric": lattice_metric}
    training = {"radius": 2, "learning_rate": 0.3, "max_iter": 1, "shuffle": False, "init": start}
    som = SelfOrganizingMap(
        shape, algorithm=algorithm, neighborhood=neighborhood, **lattice, **training
    ).fit(X3)
    np.testing.assert_allclose(som.cluster_centers_, expected, atol=1e-10)

    adjacent = np.isclose(lattice_distances(shape, topology, toroidal, "euclidean"), 1)
    u_matrix = (cdist(expected, expected) * adjacent).sum(axis=1) / adjacent.sum(axis=1)
    np.testing.assert_allclose(som.u_matrix_, u_matrix.reshape(shape), atol=1e-10)
    ring = "euclidean" if topology == "hexagonal" else "chebyshev"
    best = cdist(X3, som.cluster_centers_).argsort(axis=1, kind="stable")
    apart = lattice_distances(shape, topology, toroidal, ring)[best[:, 0], best[:, 1]] > 1.001
    assert som.topographic_error(X3) == pytest.approx(apart.mean())


def test_a_unit_that_always_wins():
    som = SelfOrganizingMap(1, init=[[0]], learning_rate=0.5)
    visited = [som.partial_fit([[x]]).cluster_centers_.item() for x in (1, 2, 3)]
    assert visited == [0.5, 1.25, 2.125]


def crosses_itself(chain):
    def side(a, b, c):
        return np.sign(np.linalg.det([b - a, c - a]))

    links = itertools.combinations(itertools.pairwise(chain), 2)
    return any(
        side(a, b, c) * side(a, b, d) < 0 and side(c, d, a) * side(c, d, b) < 0
        for (a, b), (c, d) in links
    )


@pytest.mark.parametrize("neighborhood", ["gaussian", "bubble"])
def test_a_chain_untangles_in_500_steps(neighborhood):
    for seed in range(30):
        X, start = np.split(np.random.default_rng(seed).uniform(-2, 2, (511, 2)), [500])
        options = {"neighborhood": neighborhood, "init": start, "max_iter": 1, "shuffle": False}
        som = SelfOrganizingMap(11, algorithm="online", **options).fit(X)
        assert crosses_itself(start)
        assert not crosses_itself(som.cluster_centers_)


@ALGORITHMS
@pytest.mark.parametrize(("name", "tuned"), [("wine", (1.711, 0.006)), ("letter", (2.403, 0.042))])
def test_defaults_beat_tuned_minisom(name, tuned, algorithm):
    if name == "wine":
        X = scale(load_wine().data)
    else:
        X = scale(pd.read_csv(data_file("tables/letter.csv.gz")).drop(columns="lettr"))
    som = SelfOrganizingMap((10, 10), algorithm=algorithm, random_state=0).fit(X)
    assert som.quantization_error(X) < tuned[0]
    assert som.topographic_error(X) < tuned[1] + 0.02


@ALGORITHMS
@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "cosine"])
def test_winners_and_error_follow_the_metric(metric, algorithm):
    som = SelfOrganizingMap((4, 3), algorithm=algorithm, metric=metric, random_state=0).fit(X3)
    distances = cdist(X3, som.cluster_centers_, metric.replace("manhattan", "cityblock"))
    assert som.labels_.tolist() == distances.argmin(axis=1).tolist()
    assert som.quantization_error(X3) == pytest.approx(distances.min(axis=1).mean())
    assert som.hits_.min() > 0


@ALGORITHMS
def test_a_callable_metric_trains_like_its_name(algorithm):
    named, given = (
        SelfOrganizingMap(4, algorithm=algorithm, metric=metric, max_iter=2, random_state=0).fit(X3)
        for metric in ("manhattan", lambda a, b: np.abs(a - b).sum())
    )
    np.testing.assert_allclose(given.cluster_centers_, named.cluster_centers_)
    np.testing.assert_allclose(given.u_matrix_, named.u_matrix_)


@ALGORITHMS
def test_hamming_units_hold_the_commonest_categories(algorithm):
    rng = np.random.default_rng(0)
    patterns = rng.integers(5, size=(3, 20))
    X = np.where(rng.random((300, 20)) < 0.1, 7, patterns[np.arange(300) % 3])
    som = SelfOrganizingMap((4, 4), algorithm=algorithm, metric="hamming", random_state=0).fit(X)
    assert set(map(tuple, patterns)) <= set(map(tuple, som.cluster_centers_))
    assert som.quantization_error(X) <= (X == 7).mean() + 1e-12


@ALGORITHMS
@pytest.mark.parametrize("shape", ["auto", (1, 1), (1, 5), (3, 7)])
@pytest.mark.parametrize(
    ("offset", "factor", "dtype"),
    [(1.7e9, 1, "f8"), (5e6, 1, "f4"), (0, 1e20, "f4"), (0, 1e-25, "f4"), (0, 1e-100, "f8")],
)
def test_origin_and_units_do_not_matter(offset, factor, dtype, shape, algorithm):
    X, som = (B * factor + offset).astype(dtype), SelfOrganizingMap(shape, algorithm=algorithm)
    plain = som.set_params(random_state=0).fit(B).cluster_centers_
    units = som.fit(X).cluster_centers_.astype(float)
    np.testing.assert_allclose(
        (units - offset) / factor, plain, atol=0.3 if offset == 5e6 else 0.05
    )
    assert som.quantization_error(X) == pytest.approx(cdist(X, units).min(axis=1).mean(), abs=0)


@ALGORITHMS
@pytest.mark.parametrize("shape", ["auto", (1, 1), (1, 5), (3, 7)])
def test_constant_data_gives_a_flat_u_matrix(shape, algorithm):
    som = SelfOrganizingMap(shape, algorithm=algorithm).fit(np.full((6, 2), 0.1))
    assert (som.cluster_centers_ == 0.1).all()
    assert not som.u_matrix_.any()


def test_no_table_of_rows_by_units_is_held():
    X = np.random.default_rng(0).random((50_000, 2))
    som = SelfOrganizingMap((30, 30), max_iter=2)
    som.fit(X[:5000]).topographic_error(X[:5000])
    tracemalloc.start()
    som.fit(X).topographic_error(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * 900 / 4


@ALGORITHMS
def test_weights_count_as_copies(algorithm):
    weights = np.arange(len(X3) + 1)[::-1] % 3
    som = SelfOrganizingMap(algorithm=algorithm, random_state=0)
    copied = som.fit(np.repeat(X3, weights[:-1], axis=0)).cluster_centers_
    som.fit(np.r_[X3, [[1e15, 0, 0]]], sample_weight=weights)
    np.testing.assert_allclose(som.cluster_centers_, copied, atol=1e-9)


@ALGORITHMS
def test_threads_sparsity_and_files_change_nothing(algorithm, tmp_path):
    X = blobs(8000, 8, 5)[0]
    som = SelfOrganizingMap((6, 6), algorithm=algorithm, max_iter=3, random_state=0)
    expected = som.set_params(n_jobs=1).fit(X).cluster_centers_
    assert np.array_equal(som.set_params(n_jobs=4).fit(X).cluster_centers_, expected)
    np.testing.assert_allclose(som.fit(sparse.csr_array(X)).cluster_centers_, expected, atol=1e-8)
    kohort.save(som, tmp_path / "map.kohort")
    positions = kohort.load(tmp_path / "map.kohort").transform(X)
    assert np.array_equal(positions @ [6, 1], som.labels_)


def test_a_stream_comes_close_to_a_whole_fit():
    X = np.random.default_rng(0).random((6000, 2))
    som = SelfOrganizingMap((8, 8), random_state=0)
    for part in np.split(X, 60):
        som.partial_fit(part)
    whole = SelfOrganizingMap((8, 8)).fit(X)
    assert som.n_steps_ == 6000
    assert som.quantization_error(X) < 1.05 * whole.quantization_error(X)
    assert som.topographic_error(X) < 0.02


def test_a_short_first_batch_does_not_decide_the_size():
    assert SelfOrganizingMap().partial_fit(X3[:1]).shape_ == (10, 10)


def test_a_random_start_does_not_stay_twisted():
    for seed in range(10):
        X = np.random.default_rng(seed).random((600, 2))
        som = SelfOrganizingMap((10, 10), init="random", random_state=seed).fit(X)
        grid = som.cluster_centers_.reshape(10, 10, 2)
        sides = np.stack([np.diff(grid, axis=0)[:, :-1], np.diff(grid, axis=1)[:-1]], axis=2)
        assert abs(np.sign(np.linalg.det(sides)).mean()) > 0.9


@ALGORITHMS
def test_rows_in_shards_give_the_same_map(algorithm):
    chunked = pytest.importorskip("dask.array").from_array(X3, (40, 3))
    som = SelfOrganizingMap((4, 4), algorithm=algorithm, max_iter=4, random_state=0)
    expected, error = som.fit(X3).cluster_centers_, som.topographic_error(X3)
    np.testing.assert_allclose(som.fit(chunked).cluster_centers_, expected, atol=1e-10)
    assert som.topographic_error(chunked) == error


def test_units_group_into_the_clusters():
    X, groups = blobs(600, 5, 4)
    som = SelfOrganizingMap().fit(X)
    assert_same_groups(som.group_units(KMeans(4, random_state=0))[som.labels_], groups)


def test_tol_ends_the_schedule_early():
    som = SelfOrganizingMap(2, radius=0, max_iter=50)
    assert som.fit(B).n_iter_ == 50
    assert som.set_params(tol=0).fit(B).n_iter_ == 2
    assert som.cluster_centers_.ravel().tolist() == [1, 11]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"shape": (3, 0)}, "shape"),
        ({"shape": "3x3"}, "shape"),
        ({"shape": (10**6, 10**6)}, "smaller shape"),
        ({"shape": 5, "topology": "hexagonal"}, "two sides"),
        ({"shape": (3, 4), "topology": "hexagonal", "toroidal": True}, "even number"),
        ({"radius": (1, -1)}, "radius"),
        ({"learning_rate": 2}, "at most 1"),
        ({"shape": 3, "init": [[0], [1]]}, "init must have shape"),
        ({"neighborhood": "hat"}, "neighborhood"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        SelfOrganizingMap(**params).fit(B)
