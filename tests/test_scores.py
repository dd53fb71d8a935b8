import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics

from kohort import scores
from tests.support import B, blobs, reference_cases

SPLIT = list("aaabbb")


@reference_cases("silhouette")
def test_silhouette_reference_values(case):
    X, params, expect, tolerance = (case[key] for key in ("X", "params", "expect", "tolerance"))
    samples = scores.silhouette_samples(X, **params)
    np.testing.assert_allclose(samples, expect["samples"], tolerance, tolerance)
    assert scores.silhouette(X, **params) == pytest.approx(expect["score"], abs=tolerance)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", "cosine", "hamming"])
def test_silhouette_under_each_metric(metric):
    rng = np.random.default_rng(0)
    X, labels = rng.integers(1, 5, (203, 5)), np.r_[rng.integers(40, size=202), 99]
    expected = metrics.silhouette_samples(
        cdist(X, X, metric).round(14), labels, metric="precomputed"
    )
    for rows, how in [(X, metric), (X.astype("f4"), metric), (cdist(X, X, metric), "precomputed")]:
        np.testing.assert_allclose(
            scores.silhouette_samples(rows, labels, metric=how), expected, atol=1e-5
        )


def test_silhouette_with_a_callable():
    given = scores.silhouette(B, SPLIT, metric=lambda a, b: abs(a - b).sum())
    assert given == pytest.approx(metrics.silhouette_score(B, SPLIT))


@pytest.mark.parametrize("name", ["silhouette", "calinski_harabasz", "davies_bouldin"])
def test_scores_equal_scikit_learn_at_any_origin_and_unit(name):
    ours, theirs = getattr(scores, name), getattr(metrics, f"{name}_score")
    X, groups = blobs(300, 4, 5, spread=2)
    assert ours(X, groups) == pytest.approx(theirs(X, groups))
    for moved in (B + 1.7e12, (B + 5e6).astype("f4"), (B * 1e20).astype("f4")):
        assert ours(moved, SPLIT) == pytest.approx(theirs(B, SPLIT), rel=1e-5)


@pytest.mark.parametrize("labels", [[0] * 6, range(6), [0, 1]])
def test_labels_that_cannot_be_scored(labels):
    with pytest.raises(ValueError, match="labels has"):
        scores.silhouette(B, labels)


def test_fuzzy_scores():
    memberships = [[1, 0], [0.5, 0.5], [0, 1]]
    assert scores.partition_coefficient(memberships) == pytest.approx(2.5 / 3)
    assert scores.xie_beni([[0], [2], [4]], [[0], [4]], memberships) == pytest.approx(2 / 3 / 16)


def test_knee():
    assert scores.knee([1, 2, 3], [873.0, 173.1, 133.6]) == 2
    assert scores.knee([1, 2, 3], [3, 2, 1]) is None
    assert scores.knee([1, 2, 3], [1, 1, 1]) is None
    assert scores.knee([1, 2], [9, 1]) is None
