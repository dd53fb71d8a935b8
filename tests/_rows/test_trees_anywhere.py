import numpy as np
import pytest

from kohort import AgglomerativeClustering, DivisiveClustering
from kohort._rows import subset
from kohort.estimators import agglomerative
from tests.support import blobs


def test_recursive_splitting_leaves_the_rows_where_they_are(place, monkeypatch):
    monkeypatch.setattr(subset, "_GATHERED_VALUES", 0)
    X, groups = blobs(4800, 4, 3, spread=30)
    order = groups.argsort(kind="stable")  # so that some shards hold no row of a cluster
    X, groups = X[order], groups[order]
    rows = place(X)
    model = DivisiveClustering(3, compute_full_tree=False, random_state=0).fit(rows)
    np.testing.assert_array_equal(model.labels_, groups)
    np.testing.assert_array_equal(model.predict(rows), groups)
    assert model.linkage_[-1, 2] == pytest.approx(X.var(axis=0).sum() * len(X))


def test_agglomeration_turns_to_micro_clusters_and_says_so(place, monkeypatch):
    monkeypatch.setattr(agglomerative, "_VALUES_TO_GATHER", 0)
    monkeypatch.setattr(agglomerative, "_MICRO_CLUSTERS", 30)
    X, groups = blobs(900, 4, 3, spread=30)
    rows = place(X)
    with pytest.warns(UserWarning, match="over 30 k-means micro-clusters"):
        model = AgglomerativeClustering(3).fit(rows)
    np.testing.assert_array_equal(model.labels_, groups)
    np.testing.assert_array_equal(model.predict(rows), groups)
