"""The compiled loop over few rows makes the passes that Python's would."""

import numpy as np
import pytest

from kohort._algorithms.driver import Stopping, drive
from kohort._algorithms.lloyd import Objective, lloyd
from kohort.estimators._input import memory_rows


@pytest.mark.parametrize("hasten", [False, True])
@pytest.mark.parametrize(("max_iter", "tol"), [(1, 0), (4, 0), (300, 0), (300, 1e-3)])
@pytest.mark.parametrize(("n", "d", "k"), [(90, 2, 30), (200, 5, 3), (1500, 3, 7), (900, 20, 12)])
def test_the_same_passes(n, d, k, max_iter, tol, hasten):
    rng = np.random.default_rng(n)
    X, weights = rng.standard_t(3, (n, d)), rng.random(n)
    found = memory_rows(X, weights).shard.descend(X[:k], max_iter, tol, hasten=hasten)
    states = lloyd(memory_rows(X, weights), X[:k], Objective(), hasten=hasten)
    run = drive(states, Stopping(max_iter, tol))
    assert found.history == run.history
    np.testing.assert_array_equal(found.centres, run.state.centres)
    np.testing.assert_array_equal(found.sums.means, run.state.updated)


def test_an_empty_cluster_is_left_to_python():
    X = np.arange(20.0)[:, None]
    assert memory_rows(X).shard.descend(np.array([[0.0], [1e3]]), 9, 0, hasten=False) is None
