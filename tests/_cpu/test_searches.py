"""Pruning and the grid never change a label."""

import numpy as np
import pytest

from kohort._cpu.exact import PlainSearch
from kohort._cpu.nearest.lane_search import LaneSearch
from kohort._cpu.nearest.panel_search import PanelSearch
from kohort._cpu.nearest.row_search import RowSearch
from kohort._cpu.nearest.sorted_search import SortedSearch
from kohort._cpu.shard import DenseShard
from kohort._cpu.tally import Tally

INPUTS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: rng.integers(3, size=shape).astype(float),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "far": lambda rng, shape: rng.normal(size=shape) + 1e6,
    "two scales": lambda rng, shape: (
        rng.normal(size=shape) + 1e5 * rng.integers(2, size=(shape[0], 1))
    ),
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-36,
    "huge": lambda rng, shape: rng.normal(size=shape) * 1e37,
    "shell": lambda rng, shape: (
        rng.normal(size=shape) * np.where(np.arange(shape[0]) % 97 == 5, 1.7, 1)[:, None]
    ),
}
SHAPES = [
    (1501, 1, 7),
    (2000, 3, 1),
    (1999, 3, 200),
    (2500, 2, 700),
    (1203, 17, 33),
    (700, 70, 130),
    (300, 257, 5),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize(("n", "d", "k"), SHAPES)
def test_every_search_agrees_with_brute_force(n, d, k, kind, dtype):
    rng = np.random.default_rng(n)
    X = INPUTS[kind](rng, (n, d)).astype(dtype)
    centres = X[:k].astype(float)
    searches = [
        LaneSearch(X, 2, k, repeated=True),
        LaneSearch(X, 2, k, repeated=False),
        PanelSearch(X, 2, centres),
        RowSearch(X, 2, centres),
        SortedSearch(X, 2, k),
    ]
    searches[-1].debt = 0  # sort after the first pass, though the rows are few
    tally = Tally(X, None, centres, 2)
    for step in range(12):
        labels = PlainSearch(X, 1, k).assign(centres)
        costs = ((X[:, None] - centres) ** 2).sum(axis=2)
        own = costs[np.arange(n), labels]
        np.testing.assert_allclose(own, costs.min(axis=1), rtol=1e-12)
        for search in searches:
            np.testing.assert_array_equal(search.assign(centres), labels)
        sums = tally.update(labels, centres)
        np.testing.assert_array_equal(sums.counts, np.bincount(labels, minlength=k))
        np.testing.assert_allclose(sums.costs, np.bincount(labels, own, k), rtol=1e-9)
        centres = sums.means
        if step == 4:
            centres[rng.integers(k)] *= 50  # leaves the grid


@pytest.mark.parametrize(("n", "d"), [(30_000, 6), (1500, 600)])
def test_a_shard_follows_centres_that_jump_come_and_go(n, d):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(n, 3)) @ rng.normal(size=(3, d))).astype(np.float32)
    shard = DenseShard(X, None, float(abs(X).max()), 2)
    for k in (70, 70, 75, 20, 400):
        centres = X[rng.choice(n, k, replace=False)].astype(float)
        for _ in range(5):
            means = shard.hard_sums(centres, "euclidean").means
            labels = PlainSearch(X, 2, k).assign(centres)
            np.testing.assert_array_equal(shard.nearest(centres, "euclidean"), labels)
            centres = means


def test_a_far_row_that_passes_through_a_cluster_leaves_no_trace():
    X = np.array([[0.1], [0.2], [0.6], [1e18]])
    centres = np.array([[0.0], [1e18]])
    tally = Tally(X, None, centres, 1)
    tally.update(np.int32([0, 0, 0, 0]), centres)
    sums = tally.update(np.int32([0, 0, 0, 1]), centres)
    np.testing.assert_allclose(sums.means, [[0.3], [1e18]], rtol=1e-14)
    np.testing.assert_allclose(sums.costs, [0.41, 0], rtol=1e-14)
