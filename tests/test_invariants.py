"""What holds for every estimator, on seeded random inputs."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

import kohort
from tests.support import B, R, assert_same_groups, assert_the_split, blobs

ESTIMATORS = [
    kohort.KMeans(3),
    kohort.MiniBatchKMeans(3),
    kohort.KMedoids(3),
    kohort.KernelKMeans(3),
    kohort.ISODATA(3),
    kohort.FuzzyCMeans(3),
    kohort.KernelFuzzyCMeans(3),
    kohort.GaussianMixture(3),
    kohort.AgglomerativeClustering(3),
    kohort.DivisiveClustering(3),
    kohort.SelfOrganizingMap((3, 1)),
    kohort.LVQ(),
    kohort.SammonMapping(),
]
MAKES_NO_GROUPS = kohort.LVQ, kohort.SammonMapping


def each(wanted=lambda estimator: True):
    chosen = [estimator for estimator in ESTIMATORS if wanted(estimator)]
    return pytest.mark.parametrize("estimator", chosen, ids=lambda e: type(e).__name__)


each_clusterer = each(lambda estimator: not isinstance(estimator, MAKES_NO_GROUPS))
each_weighted = each(lambda estimator: has_fit_parameter(estimator, "sample_weight"))


def fit(estimator, X, k=None, weights=None, y=None, **settings):
    model = clone(estimator)
    counts = {"n_clusters": k, "n_components": k, "shape": (k, 1)} if k else {}
    settings = (
        {"random_state": 0} | ({} if isinstance(model, MAKES_NO_GROUPS) else counts) | settings
    )
    model.set_params(**{name: v for name, v in settings.items() if name in model.get_params()})
    options = {} if weights is None else {"sample_weight": weights}
    return model.fit(X, np.arange(len(X)) % 3 if y is None else y, **options)


def answer(model, X):
    return model.predict(X) if hasattr(model, "predict") else model.transform(X)


def assert_same_answer(first, second):
    if first.ndim == 1:
        assert_same_groups(first, second)
    else:
        distances = [pdist(points) / pdist(points).mean() for points in (first, second)]
        np.testing.assert_allclose(*distances, atol=0.02)


def assert_same_state(first, second):
    assert vars(first).keys() == vars(second).keys()
    for name, value in vars(first).items():
        other = getattr(second, name)
        if isinstance(value, np.random.Generator):
            value, other = value.bit_generator.state, other.bit_generator.state
        if name != "n_jobs":
            np.testing.assert_equal(value, other, name)


@each()
@pytest.mark.parametrize(
    ("unit", "offset", "dtype"),
    [
        (1, 1.7e12, "f8"),
        (1e-9, 0, "f8"),
        (1e30, 0, "f8"),
        (64, 5e6, "f4"),
        (1e20, 0, "f4"),
        (1e-25, 0, "f4"),
    ],
)
def test_origin_and_unit_change_no_grouping(estimator, unit, offset, dtype):
    X = (blobs(90, 3, 3, seed=1)[0] * 8).round()
    moved = (X * unit + offset).astype(dtype)
    assert_same_answer(answer(fit(estimator, moved), moved), answer(fit(estimator, X), X))


@each_clusterer
@pytest.mark.parametrize(
    "X",
    [
        B, (B + 5e6).astype("f4"), B + 1.7e12, (B * 20).astype("u1"), (B * 100).astype("f2"), B > 5,
        B.astype(">f8"), np.asfortranarray(np.c_[B, B])[::-1], np.broadcast_to(B, (6, 2)),
        np.c_[B, np.full(6, 7)], np.c_[B, 3 * B, 7 * B] * 1e8,
    ],
)  # fmt: skip
def test_the_split_in_any_form(estimator, X):
    before = X.tobytes()
    model = fit(estimator, X, 2)
    assert_the_split(model.predict(X))
    np.testing.assert_array_equal(getattr(model, "labels_", model.predict(X)), model.predict(X))
    assert X.tobytes() == before


@each_clusterer
def test_two_scales_at_once(estimator):
    X = np.r_[B, B + 1e6].astype("f4")
    labels = fit(estimator, X, 4).predict(X)
    assert not set(labels[:6]) & set(labels[6:])
    if not isinstance(estimator, kohort.SelfOrganizingMap):  # its neighbours pull units together
        assert_same_groups(labels, np.arange(12) // 3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@each()
@pytest.mark.parametrize("X", [R, np.ones((9, 2))])
def test_more_clusters_than_distinct_rows(estimator, X):
    model = fit(estimator, X, 5)
    assert len(np.unique(np.c_[X, answer(model, X)], axis=0)) == len(np.unique(X))
    floats = [v for v in vars(model).values() if np.asarray(v, object).ndim and hasattr(v, "dtype")]
    assert not any(np.isnan(value).any() for value in floats if value.dtype.kind == "f")


@each()
@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (np.r_[B, [[np.nan]]], "NaN"),
        (np.r_[B, [[np.inf]]], "infinity"),
        (B + 1j, "Complex"),
        (np.ma.masked_equal(B, 12), "masked"),
        (B * 1e160, "range"),
        (B * 1e-170, "range"),
        (B.astype("i8") + 2**60, "precision"),
        (B[:0], "0 sample"),
        (B.ravel(), "2D"),
    ],
)
def test_bad_values_are_named(estimator, X, cause):
    with pytest.raises(ValueError, match=cause):
        fit(estimator, X, 2)
    model = fit(estimator, B, 2)
    with pytest.raises(ValueError, match=cause):
        answer(model, X)


@each_clusterer
@pytest.mark.parametrize("k", [0, 2.5, -1])
def test_impossible_counts(estimator, k):
    name = next(n for n in ("n_clusters", "n_components", "shape") if n in estimator.get_params())
    with pytest.raises(ValueError, match=name):
        fit(estimator, B, **{name: (k, 1) if name == "shape" else k})


@each_weighted
def test_weights_are_repeats_and_weight_zero_is_absence(estimator):
    (X, y), weights = blobs(60, 2, 3, seed=3), np.random.default_rng(0).integers(1, 4, 60)
    repeated = fit(estimator, X.repeat(weights, axis=0), y=y.repeat(weights))
    weighted = fit(estimator, np.r_[X, [[1e15, 0]]], weights=np.r_[weights, 0], y=np.r_[y, 0])
    assert_same_answer(answer(weighted, X), answer(repeated, X))
    for bad in (-weights, weights * np.nan, weights * 0, weights[1:]):
        with pytest.raises(ValueError, match="weight"):
            fit(estimator, X, weights=bad)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@each()
def test_one_seed_one_result(estimator):
    n = 900 if isinstance(estimator, kohort.SammonMapping | kohort.KernelKMeans) else 6000
    X = np.random.default_rng(0).normal(size=(n, 8)).astype("f4")
    before = np.random.get_state()  # noqa: NPY002
    first, *others = (fit(estimator, X, 12, n_jobs=n_jobs) for n_jobs in (1, 2, 5))
    for other in others:
        assert_same_state(first, other)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@each(
    lambda e: (
        type(e).__name__
        in ("KMeans", "KMedoids", "KernelKMeans", "FuzzyCMeans", "GaussianMixture", "SammonMapping")
    )
)
@pytest.mark.parametrize("seed", range(3))
def test_costs_never_rise(estimator, seed):
    history = fit(estimator, np.random.default_rng(seed).random((300, 4)), 6).cost_history_
    assert (np.diff(history) <= 1e-9 * np.abs(history).max()).all()


@each()
def test_saving_and_pickling_are_the_identity(estimator, tmp_path):
    X = pd.DataFrame(blobs(90, 3, 3)[0], columns=["a", "b", "c"])
    model = fit(estimator, X)
    kohort.save(model, tmp_path / "model.kohort")
    for copy in (kohort.load(tmp_path / "model.kohort"), pickle.loads(pickle.dumps(model))):
        assert_same_state(model, copy)
        np.testing.assert_array_equal(answer(copy, X + 0.3), answer(model, X + 0.3))


@each(lambda estimator: hasattr(estimator, "transform"))
def test_pipelines_give_data_frames(estimator):
    X, groups = blobs(90, 3, 3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(90) + 100)
    pipeline = make_pipeline(StandardScaler(), clone(estimator)).set_output(transform="pandas")
    result = pipeline.fit_transform(frame, groups)
    assert result.index.equals(frame.index)
    assert result.columns[0] == f"{type(estimator).__name__.lower()}0"


def test_grid_search_and_joblib_workers():
    X, groups = blobs(90, 3, 3)
    grid = {"n_components": [1, 3]}
    search = GridSearchCV(kohort.GaussianMixture(random_state=0), grid, cv=2, n_jobs=2).fit(X)
    assert search.best_params_ == {"n_components": 3}
    for labels in Parallel(2)(delayed(kohort.KMeans(3).fit_predict)(X) for _ in range(2)):
        assert_same_groups(labels, groups)


@each(lambda estimator: hasattr(estimator, "predict"))
def test_a_failed_fit_leaves_the_last_model(estimator, monkeypatch):
    model = fit(estimator, B, k=2)
    before = answer(model, B)

    def interrupt(estimator, *_, **__):
        estimator.n_features_in_ = 3
        raise KeyboardInterrupt

    monkeypatch.setattr("kohort.estimators._input.match_columns", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(np.c_[B, B, B], np.arange(6) % 2)
    monkeypatch.undo()
    np.testing.assert_array_equal(answer(model, B), before)
    with pytest.raises(ValueError, match="3 features"):
        answer(model, np.c_[B, B, B])


def test_warnings_point_at_the_caller():
    with pytest.warns(UserWarning, match="3 distinct rows") as caught:
        kohort.KMeans(5).fit(R)
    assert caught[0].filename == __file__
