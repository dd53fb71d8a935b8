import inspect

import numpy as np
import pytest
from scipy import sparse
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import kohort
from kohort import KMeans, MiniBatchKMeans
from tests.support import B, R, assert_the_split, blobs

X = blobs(12_000, 6, 12, spread=5)[0]


@parametrize_with_checks([MiniBatchKMeans(3)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_takes_scikit_learns_parameters_with_their_defaults():
    ours = inspect.signature(MiniBatchKMeans).parameters
    for name, theirs in inspect.signature(cluster.MiniBatchKMeans).parameters.items():
        assert ours[name].default == theirs.default


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_partial_fit_follows_scikit_learn(kind):
    options = {"init": X[:12], "n_init": 1, "reassignment_ratio": 0}
    ours, theirs = MiniBatchKMeans(12, **options), cluster.MiniBatchKMeans(12, **options)
    for batch in np.split(X[:2000], [300, 301, 1000]):
        for model in (ours, theirs):
            model.partial_fit(kind(batch), sample_weight=np.abs(batch[:, 0]))
        np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-10)
        np.testing.assert_array_equal(ours.labels_, theirs.labels_)
        assert (ours.inertia_, ours.n_steps_) == pytest.approx((theirs.inertia_, theirs.n_steps_))


@pytest.mark.parametrize("seed", range(5))
def test_the_default_comes_close_to_full_k_means(seed):
    model = MiniBatchKMeans(12, random_state=seed).fit(X)
    assert model.inertia_ < 1.002 * KMeans(12, random_state=0).fit(X).inertia_
    assert model.inertia_ == pytest.approx(((X - model.cluster_centers_[model.labels_]) ** 2).sum())
    assert model.converged_
    assert model.cost_history_ == pytest.approx([model.inertia_] * model.n_iter_, rel=0.1)


def test_batches_alone_bring_a_rough_start_home():
    many, groups = blobs(100_000, 2, 3, spread=30)
    model = MiniBatchKMeans(3, init=many[:3], init_size=10, compute_labels=False, random_state=0)
    means = [many[groups == group].mean(axis=0) for group in range(3)]
    np.testing.assert_allclose(model.fit(many).cluster_centers_, means, atol=0.1)
    assert model.inertia_ == pytest.approx(200_000, rel=0.05)
    assert not hasattr(model, "labels_")


def test_stopping_rules():
    endless = MiniBatchKMeans(3, max_iter=2, batch_size=1000, max_no_improvement=None).fit(X)
    assert (endless.n_steps_, endless.n_iter_, endless.converged_) == (24, 2, False)
    assert endless.set_params(tol=1).fit(X).n_steps_ == 1


def test_a_small_far_group_keeps_its_centre():
    rows = np.r_[np.full((3, 6), 1e3), X]
    fitted, streamed = (
        MiniBatchKMeans(13, random_state=0).fit(rows),
        MiniBatchKMeans(13, random_state=0),
    )
    for batch in np.array_split(rows, 12) * 2:
        streamed.partial_fit(batch)
    for model in (fitted, streamed):
        assert [1e3] * 6 in model.cluster_centers_.tolist()
        assert -model.score(rows) < 1.01 * 6 * len(X)


def test_a_centre_that_falls_idle_is_moved():
    model = MiniBatchKMeans(2, init=[[-30.0], [-29.0]], random_state=0).partial_fit([[-30], [-29]])
    for _ in range(3):
        model.partial_fit(np.tile(10 * B, (1500, 1)))
    assert_the_split(model.predict(10 * B))


def test_rows_are_drawn_by_weight():
    rows = np.tile([[0.0], [1], [1e9]], (20_000, 1))
    model = MiniBatchKMeans(1, random_state=0).fit(rows, sample_weight=np.tile([1, 3, 0], 20_000))
    assert model.cluster_centers_[0, 0] == pytest.approx(0.75, abs=0.02)


def test_a_saved_model_goes_on_learning_alike(tmp_path):
    model = MiniBatchKMeans(12, random_state=0).partial_fit(X[:500].astype("f4"))
    kohort.save(model, tmp_path / "m.kohort")
    loaded = kohort.load(tmp_path / "m.kohort")
    centres = [each.partial_fit(X[500:].astype("f4")).cluster_centers_ for each in (model, loaded)]
    np.testing.assert_array_equal(*centres)


def test_small_steps_add_up_in_float32():
    model = MiniBatchKMeans(1).partial_fit(np.full((1000, 1), 5e6, "f4"))
    for _ in range(1000):
        model.partial_fit(np.float32([[5e6 + 10]]))
    assert model.cluster_centers_.tolist() == [[5e6 + 5]]


def test_one_seed_one_result():
    rows = np.random.default_rng(0).normal(size=(20_000, 8)).astype("f4")
    fits = [MiniBatchKMeans(20, random_state=0, n_jobs=n).fit(rows) for n in (1, 2, 4)]
    assert len({(fit.cluster_centers_.tobytes(), fit.inertia_, fit.n_steps_) for fit in fits}) == 1


@pytest.mark.parametrize(
    ("rows", "weights", "inertia"),
    [
        ((B + 5e6).astype("f4"), None, 4),
        (B + 1.7e12, None, 4),
        ((B * 1e20).astype("f4"), None, 4e40),
        ((B * 1e-25).astype("f4"), None, 4e-50),
        ((B * 20).astype("u1"), None, 1600),
        (B > 5, None, 0),
        (np.r_[B, [[1e15]]], [1] * 6 + [0], 4),
        (B, [1, 1, 2, 1, 1, 1], 4.75),
    ],
)
def test_hard_inputs_give_the_split(rows, weights, inertia):
    model = MiniBatchKMeans(2, random_state=0).fit(rows, sample_weight=weights)
    assert_the_split(model.labels_[:6])
    assert model.inertia_ == pytest.approx(inertia, rel=1e-5, abs=0)


def test_empty_clusters_are_refilled():
    model = MiniBatchKMeans(4, init=np.c_[[5.0, 11, 0, -1]]).fit(np.c_[[4.0, 0, 2, 5, 2, 2, 5, 0]])
    assert sorted(model.cluster_centers_.ravel()) == [0, 2, 4, 5]


def test_more_clusters_than_distinct_rows():
    with pytest.warns(ConvergenceWarning, match="only 3 distinct"):
        assert MiniBatchKMeans(5, random_state=0).fit(R).inertia_ == 0


@pytest.mark.parametrize(
    "name", ["n_clusters", "batch_size", "max_iter", "init_size", "max_no_improvement", "tol"]
)
def test_bad_parameters_are_named(name):
    with pytest.raises(ValueError, match=name):
        MiniBatchKMeans(2).set_params(**{name: -1}).fit(B)
