"""The fuzzy and Gaussian passes against the formulas, written out in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from kohort._passes import Fuzziness, Gaussians
from kohort.estimators._input import memory_rows
from tests.support import blobs

shapes = pytest.mark.parametrize(
    ("n", "d", "k"), [(1, 1, 1), (37, 1, 2), (700, 3, 7), (513, 17, 4), (90, 16, 3), (300, 38, 13)]
)


def problem(n, d, k, offset=0.0):
    rng = np.random.default_rng(n)
    X = blobs(n, d, k, spread=1)[0] + offset
    return X, rng.integers(4, size=n) + (np.arange(n) == 0) / 2, rng.normal(size=(k, d)) + offset


def shard(X, weights=None):
    return memory_rows(X, weights, accept_sparse=True).shard


def components(means, full):
    (k, d), rng = means.shape, np.random.default_rng(0)
    factors = rng.uniform(0.5, 1.5, (k, d))
    if full:
        factors = np.triu(rng.normal(size=(k, d, d)), 1) / d + factors[:, None] * np.eye(d)
    return Gaussians(rng.dirichlet(np.ones(k)), means, factors)


@shapes
@pytest.mark.parametrize(
    "fuzziness", [Fuzziness(2), Fuzziness(1.3), Fuzziness(1.1), Fuzziness(3.5, 6.0)]
)
@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-11), ("f4", 5e-5)])
def test_fuzzy_passes(n, d, k, fuzziness, dtype, tolerance):
    X, weights, centres = problem(n, d, k)
    X, (m, sigma) = X.astype(dtype), fuzziness
    squares = cdist(X, centres, "sqeuclidean")
    likeness = np.exp(-squares / sigma**2) if sigma else 1
    costs = 1 - likeness if sigma else squares
    memberships = softmax(-np.log(costs) / (m - 1), axis=1)
    powers = weights[:, None] * memberships**m
    pulls = powers * likeness

    sums = shard(X, weights).fuzzy_sums(centres, fuzziness)
    assert_allclose(shard(X).memberships(centres, fuzziness), memberships, atol=tolerance)
    assert_allclose(sums.objective, (powers * costs).sum(), tolerance)
    assert_allclose(sums.weights, pulls.sum(axis=0), tolerance)
    assert_allclose(sums.means, pulls.T @ X / pulls.sum(axis=0)[:, None], atol=tolerance)


@shapes
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 0), ("f8", 1e9), ("f4", 1e4)])
def test_gaussian_passes(n, d, k, full, dtype, offset):
    X, weights, means = problem(n, d, k, offset)
    X, gaussians = X.astype(dtype), components(means, full)
    factors = gaussians.factors if full else gaussians.factors[:, None] * np.eye(d)
    squares = (np.einsum("ija,jab->ijb", X[:, None] - means, factors) ** 2).sum(axis=2)
    scores = np.log(gaussians.weights * np.linalg.det(factors)) - squares / 2
    scores -= d / 2 * np.log(2 * np.pi)
    pulls = weights[:, None] * softmax(scores, axis=1)
    near = X.astype(float) - offset
    centres = pulls.T @ near / pulls.sum(axis=0)[:, None]
    gaps = near[:, None] - centres
    scatters = np.einsum("ij,ija,ijb->jab", pulls, gaps, gaps)

    rows = shard(X, weights)
    assert rows.posterior(gaussians, "labels").tolist() == scores.argmax(axis=1).tolist()
    assert_allclose(rows.posterior(gaussians, "log_densities"), logsumexp(scores, axis=1), 1e-12)
    assert_allclose(rows.posterior(gaussians, "responsibilities"), softmax(scores, 1), atol=1e-12)
    sums = rows.gaussian_sums(gaussians)
    assert_allclose(sums.log_likelihood, weights @ logsumexp(scores, axis=1), 1e-12)
    assert_allclose(sums.weights, pulls.sum(axis=0), atol=1e-10)
    assert_allclose(sums.means - offset, centres, atol=1e-6)
    assert_allclose(sums.scatters, scatters if full else scatters.diagonal(0, 1, 2), atol=1e-9)


@pytest.mark.parametrize("full", [False, True])
def test_summaries_of_blocks_add_up_far_from_the_origin(full):
    X, weights, means = problem(900, 5, 4, offset=1e8)
    means[3] += 1e3  # no row pulls on this component
    gaussians, fuzziness = components(means, full), Fuzziness(2)
    whole = shard(X, weights)
    first, second = shard(X[:100], weights[:100]), shard(sparse.csr_array(X[100:]), weights[100:])
    for compute in (lambda s: s.gaussian_sums(gaussians), lambda s: s.fuzzy_sums(means, fuzziness)):
        added, expected = compute(first) + compute(second), compute(whole)
        for field in added.__slots__:
            assert_allclose(getattr(added, field), getattr(expected, field), 1e-14, 1e-5)
    assert whole.gaussian_sums(gaussians).means[3].tolist() == means[3].tolist()
