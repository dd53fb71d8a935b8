import numpy as np
import pytest

import kohort
from tests.support import B, R, assert_same_groups, blobs, data_file

TRUE_K = {"s1": 15, "s2": 15, "s3": 15, "a1": 20, "a2": 35, "a3": 50, "unbalance": 8, "hepta": 7}


@pytest.mark.parametrize("name", TRUE_K)
def test_the_true_k_of_the_benchmark_sets(name):
    X = np.load(data_file(f"benchmarks/{name}.npz"))["X"]
    assert kohort.choose_k(X, k=range(1, 61), random_state=0).k == TRUE_K[name]


@pytest.mark.parametrize(("n", "d"), [(40, 2), (500, 1), (300, 2), (2500, 3), (200, 40)])
@pytest.mark.parametrize("kind", ["uniform", "normal"])
@pytest.mark.parametrize("correlated", [False, True])
def test_noise_has_no_groups(n, d, kind, correlated):
    rng = np.random.default_rng(n)
    X = getattr(rng, kind)(size=(n, d)) @ (rng.normal(size=(d, d)) if correlated else np.eye(d))
    result = kohort.choose_k(X, random_state=0)
    assert (result.k, result.model.n_clusters) == (1, 1)
    assert result.verdict.startswith("No groups")


@pytest.mark.parametrize(
    ("name", "criteria"),
    [
        ("KMeans", {"inertia", "gap", "silhouette", "calinski_harabasz", "davies_bouldin"}),
        ("GaussianMixture", {"bic"}),
        ("FuzzyCMeans", {"partition_coefficient", "xie_beni"}),
        ("AgglomerativeClustering", {"silhouette"}),
    ],
)
def test_each_kind_of_estimator(name, criteria):
    X, groups = blobs(400, 3, 4, spread=15)
    result = kohort.choose_k(X * 1e-9 + 5, getattr(kohort, name)(), range(1, 9), random_state=0)
    assert result.k == 4
    assert all(4 in result.scores[criterion] for criterion in criteria)
    assert_same_groups(result.model.predict(X * 1e-9 + 5), groups)
    assert len(kohort.plot.choice_of_k(result)) == len(result.scores) - 1


@pytest.mark.parametrize(("X", "k"), [(B, 2), (R, 3), (np.ones((9, 2)), 1), (B[:1], 1), (B[:2], 1)])
def test_few_distinct_rows(X, k):
    assert kohort.choose_k(X, random_state=0).k == k


def test_more_groups_than_were_tried():
    X = np.indices((6, 6)).reshape(2, -1).T.repeat(40, axis=0) + blobs(1440, 2, 1)[0] / 20
    assert kohort.choose_k(X, k=range(1, 6), random_state=0).k > 1
    assert kohort.choose_k(X, k=range(1, 45), random_state=0).k == 36


@pytest.mark.parametrize("k", [3, [], [0], [2.5], [99]])
def test_bad_k(k):
    with pytest.raises(ValueError, match=r"^k "):
        kohort.choose_k(B, k=k)
