"""Inputs that expose the usual faults of clustering code."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from kohort import KMeans
from tests.support import B, R, assert_same_groups, assert_the_split


@pytest.fixture(params=[1, 2], ids=["one column", "two columns"])
def wide(request):
    """One column takes its own path; a second, of zeros, takes the general one."""
    return lambda X: np.c_[X, np.zeros_like(X)] if request.param == 2 else X


def fit(X, k=2, sample_weight=None, **options):
    return KMeans(k, random_state=0, **options).fit(X, sample_weight=sample_weight)


def centres(model):
    return sorted(model.cluster_centers_[:, 0].tolist())


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("offset", "dtype"), [(5e6, "f4"), (1.7e12, "f8"), (1.7e9, "f8")])
def test_far_from_the_origin(wide, offset, dtype, container):
    X = container(wide((B + offset).astype(dtype)))
    model = fit(X)
    assert_the_split(model.labels_)
    assert (centres(model), model.inertia_) == ([offset + 1, offset + 11], 4)
    assert model.cluster_centers_.dtype == dtype
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert model.transform(X).min(axis=1).tolist() == [1, 0, 1, 1, 0, 1]


def test_two_scales(wide):
    model = fit(wide(np.r_[B, B + 1e6].astype("f4")), 4)
    assert (centres(model), model.inertia_) == ([1, 11, 1000001, 1000011], 8)


def test_long_float32_sums(wide):
    model = fit(wide(np.tile(np.float32([[0.1], [0.3]]), (10**6, 1))), 1)
    assert (*centres(model), model.inertia_) == pytest.approx((0.2, 20000), rel=1e-6)


@pytest.mark.parametrize("unit", [1e20, 1e-25])
def test_squares_outside_float32(wide, unit):
    model = fit(wide((B * unit).astype("f4")))
    assert_the_split(model.labels_)
    assert model.inertia_ / unit**2 == pytest.approx(4, rel=1e-5)


@pytest.mark.parametrize("X", [B * 1e160, B * 1e-170, B.astype("i8") + 2**60])
def test_squares_outside_float64(X):
    with pytest.raises(ValueError, match=r"range|precision"):
        fit(X)


def test_more_clusters_than_distinct_rows(wide):
    with pytest.warns(ConvergenceWarning, match="only 3 distinct rows"):
        model = fit(wide(R), 5)
    assert (model.inertia_, model.n_iter_) == (0, 2)
    assert np.isfinite(model.cluster_centers_).sum(axis=0)[0] == 5
    assert_same_groups(model.labels_, R[:, 0])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("max_iter", [1, 300])
def test_starts_that_leave_clusters_empty(max_iter):
    X = np.c_[[4.0, 0, 2, 5, 2, 2, 5, 0]]
    model = fit(X, 4, init=np.c_[[5.0, 11, 0, -1]], max_iter=max_iter)
    np.testing.assert_array_equal(model.labels_, model.transform(X).argmin(axis=1))
    assert len(set(model.labels_)) == 4
    if max_iter > 1:
        assert (centres(model), model.inertia_) == ([0, 2, 4, 5], 0)


@pytest.mark.parametrize("init", ["k-means++", "first", "random", "uniform", "spread"])
def test_a_far_row_of_weight_zero(wide, init):
    model = fit(wide(np.r_[[[1e15]], B]), sample_weight=[0] + [1] * 6, init=init, min_distance=1)
    assert (*centres(model), model.inertia_) == pytest.approx((1, 11, 4), rel=1e-14)
    assert model.labels_[0] == model.labels_[-1]


def test_weights_are_counts(wide):
    model = fit(wide(B), sample_weight=[1, 1, 2, 1, 1, 1])
    assert (centres(model), model.inertia_) == ([1.25, 11], 4.75)


@pytest.mark.parametrize("weights", [[-1] + [1] * 5, [np.nan] * 6, [np.inf] * 6, [0] * 6, [1] * 5])
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        fit(B, sample_weight=weights)


@pytest.mark.parametrize(
    ("X", "inertia"), [((B * 20).astype("u1"), 1600), ((B * 100).astype("f2"), 40000), (B > 5, 0)]
)
def test_narrow_types(wide, X, inertia):
    model = fit(wide(X))
    assert_the_split(model.labels_)
    assert (model.inertia_, model.cluster_centers_.dtype) == (inertia, np.float64)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (np.r_[B, [[np.nan]]], "NaN, first in row 6"),
        (sparse.csr_array(np.r_[B, [[np.nan]]]), "NaN, first in row 6"),
        (np.r_[B, [[-np.inf]]].astype("f4"), "infinity"),
        (B + 1j, "Complex"),
        (np.ma.masked_equal(B, 12), "masked"),
    ],
)
def test_values_that_are_not_real_numbers(X, cause):
    for method in (KMeans(2).fit, fit(B).predict):
        with pytest.raises(ValueError, match=cause):
            method(X)


def test_cosine_names_a_zero_row():
    with pytest.raises(ValueError, match="Row 2 of X is a zero vector"):
        fit(np.eye(3, 2), metric="cosine")


@pytest.mark.parametrize(
    "X", [np.asfortranarray(np.c_[B, B])[::-1], B.astype(">f8"), np.broadcast_to(B, (6, 2)), B + 0]
)
def test_awkward_memory(X):
    init, weights = np.array(X[:2], float), np.arange(1.0, 7)
    before = [array.tobytes() for array in (X, init, weights)]
    model, plain = (fit(rows, 2, weights, init=init) for rows in (X, np.array(X, float, order="C")))
    np.testing.assert_array_equal(model.cluster_centers_, plain.cluster_centers_)
    assert [array.tobytes() for array in (X, init, weights)] == before


def outcome(X, k, **options):
    model = fit(X, k, **options)
    return model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_, model.n_iter_


@pytest.mark.parametrize(("shape", "dtype", "k"), [((20000, 8), "f4", 20), ((4000, 80), "f8", 70)])
def test_thread_count(shape, dtype, k):
    X = np.random.default_rng(0).normal(size=shape).astype(dtype)
    assert len({outcome(X, k, n_jobs=n_jobs) for n_jobs in (1, 2, 4)}) == 1


def test_global_random_state():
    X, outcomes = np.random.default_rng(0).random((200, 2)), set()
    for seed in (1, 2):
        np.random.seed(seed)  # noqa: NPY002
        outcomes.add(outcome(X, 9))
        assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
    assert len(outcomes) == 1


def threaded_outcome(_=None):
    return outcome(np.random.default_rng(0).normal(size=(40000, 6)), 9, n_jobs=2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forks_and_concurrent_callers():
    expected = threaded_outcome()
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(threaded_outcome, range(3))) == {expected}
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    context.Process(target=lambda: sender.send(threaded_outcome()), daemon=True).start()
    assert receiver.poll(120)
    assert receiver.recv() == expected


def test_no_folder_for_the_cache(tmp_path):
    (blocked := tmp_path / "file").touch()  # nobody, not even root, can make a folder in a file
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    script = f"import kohort; print(kohort.KMeans(2, init='first').fit({B.tolist()}).inertia_)"
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | folders)
    assert float(printed) == 4


@pytest.mark.parametrize(
    ("X", "k", "cause"),
    [
        (B[:0], 2, "0 sample"),
        (B.ravel(), 2, "Expected 2D"),
        (B, 0, "n_clusters"),
        (B, 2.5, "n_clusters"),
        (B, 7, "n_samples=6 should be >= n_clusters=7"),
    ],
)
def test_impossible_shapes_and_counts(X, k, cause):
    with pytest.raises(ValueError, match=cause):
        fit(X, k)


def test_extreme_counts(wide):
    assert (fit(wide(B), 1).inertia_, fit(wide(B), 6).inertia_) == (154, 0)
    with pytest.raises(ValueError, match=r"2 features.* expecting 1"):
        fit(B).predict(np.c_[B, B])


@pytest.mark.parametrize("shape", [(5, 3), (30_001, 3), (9_001, 37)])
@pytest.mark.parametrize(
    ("value", "dtype", "message"),
    [
        (np.nan, "f4", "NaN, first in row"),
        (np.nan, "f8", "NaN, first in row"),
        (-np.inf, "f4", "infinity, first in row"),
        (np.inf, "f8", "infinity, first in row"),
        (1e200, "f8", "out of the range"),
    ],
)
def test_predict_finds_a_bad_value_wherever_it_is(shape, value, dtype, message):
    X = np.random.default_rng(0).normal(size=shape).astype(dtype)
    model = KMeans(4, random_state=0).fit(X[:100])
    for at in (0, X.size // 2 + 1, X.size - 1):
        spoiled = X.copy()
        spoiled.flat[at] = value
        with pytest.raises(ValueError, match=message):
            model.predict(spoiled)
