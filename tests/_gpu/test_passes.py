"""Each pass on the card against the same pass on the CPU."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kohort._metrics import METRICS
from kohort._passes import Fuzziness, Gaussians
from tests.support import blobs

# The interpreter computes masked lanes with NumPy, which warns where a card does not.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:triton")


def rows_and_centres(n, d, k, dtype="f4", spread=1.0):
    X = blobs(n, d, 5, spread)[0].astype(dtype)
    return X, X[np.random.default_rng(1).choice(n, k, replace=False)].astype(float)


def some_weights(n):
    return np.random.default_rng(2).exponential(size=n) * (np.arange(n) % 7 > 0)


def assert_same_sums(found, expected, tolerance=1e-10):
    for field in dataclasses.fields(expected):
        values = getattr(expected, field.name)
        slack = tolerance * np.abs(values).max() * (field.name in ("means", "scatters"))
        assert_allclose(getattr(found, field.name), values, tolerance, slack, err_msg=field.name)


@pytest.mark.parametrize(
    ("n", "d", "k", "dtype", "weighted"),
    [
        (1100, 3, 20, "f4", False),
        (150, 1, 1, "f8", True),
        (150, 9, 1, "f4", False),
        (200, 20, 40, "f8", True),
        (150, 13, 5, "f2", False),
        (70, 150, 4, "f4", False),
    ],
)
def test_lloyd_passes(shards, n, d, k, dtype, weighted):
    X, centres = rows_and_centres(n, d, k, dtype)
    cpu, card = shards(X, some_weights(n) if weighted else None)
    for _ in range(3):
        sums = card.hard_sums(centres, "euclidean")
        assert_same_sums(sums, cpu.hard_sums(centres, "euclidean"))
        centres = sums.means
    labels, costs = card.nearest_costs(centres + 0.01, "euclidean")
    assert_array_equal(labels, cpu.nearest(centres + 0.01, "euclidean"))
    assert_allclose(costs, ((X - (centres + 0.01)[labels]) ** 2).sum(axis=1), 1e-13)


def near_ties(d, k):
    """Rows a hair to either side of the midpoints of pairs of centres."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(k, d))
    a, b = centres[rng.integers(k, size=(2, 40))]
    return (a + b) / 2 + (a - b) * rng.choice([-1e-9, 1e-9], (40, 1)), centres


def rivals(d, ids):
    """Some centres that half precision cannot tell apart, and a row beside each."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(160, d))
    centres[ids] = centres[0] + 1e-7 * rng.normal(size=(len(ids), d))
    return np.r_[centres[ids] + 1e-9, centres[10:18]], centres


def hard_searches():
    rng = np.random.default_rng(0)
    X, centres = rows_and_centres(24, 12, 6, "f8")
    yield "near ties", *near_ties(10, 300)
    yield "near ties, many columns", *near_ties(140, 140)
    yield "exact ties", rng.integers(2, size=(12, 9)) + 0.0, rng.integers(2, size=(8, 9)) + 0.0
    yield "rivals in one lane", *rivals(12, [7, 39])
    yield "rivals in one lane, many columns", *rivals(140, [31, 95])
    yield "rivals in several lanes and tiles", *rivals(12, [0, 5, 70, 133, 159])
    yield "far from the origin", X + 1.7e12, centres + 1.7e12
    yield "two scales", np.r_[X, X[:6] + 1e9], np.r_[centres[:3], centres[:3] + 1e9]
    yield "huge", X * 1e130, centres * 1e130
    yield "tiny", X * 1e-130, centres * 1e-130
    yield "one centre far away", X, np.r_[centres, np.full((1, 12), 1e100)]
    yield "every centre far away", X[:4], centres * 1e30
    yield "one row", X[:1], centres
    yield "subnormal halves", (X[:6] * 1e-6).astype("f2"), centres * 1e-6
    yield "greatest halves", np.sign(X).astype("f2") * 65504, centres * 1e5


@pytest.mark.parametrize("case", list(hard_searches()), ids=lambda case: case[0])
def test_half_precision_never_changes_a_label(shards, case):
    _, X, centres = case
    expected = ((X[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    assert_array_equal(shards(X)[1].nearest(centres, "euclidean"), expected)


@pytest.mark.parametrize("d", [2, 24])
def test_leads_are_tight_lower_bounds_and_spare_settled_rows(shards, d):
    X, centres = rows_and_centres(250, d, 6, spread=3)
    card = shards(X)[1]
    card.nearest(centres, "euclidean")
    bounds = card._search.bounds
    distances = np.sort(np.linalg.norm(X[:, None] - centres, axis=2))
    true, leads = distances[:, 1] - distances[:, 0], (bounds.leads / bounds.scale).cpu().numpy()
    assert (leads <= true).all()
    assert np.median(leads / true) > 0.5
    assert int(bounds.doubtful_length) < 15
    centres[0] += 0.01
    labels = card.nearest(centres, "euclidean")
    assert_array_equal(labels, np.linalg.norm(X[:, None] - centres, axis=2).argmin(axis=1))
    assert 0 < int(bounds.active_length) < 100


def test_running_a_pass_ahead_never_shows(shards):
    X, centres = rows_and_centres(80, 2, 4, "f8")
    cpu, card = shards(X)
    for step in range(6):
        sums = card.hard_sums(centres, "euclidean")
        assert_same_sums(sums, cpu.hard_sums(centres, "euclidean"))
        assert card._is_ahead == (step not in (0, 3))
        if step == 1:
            assert_array_equal(card.nearest(X[:4], "euclidean"), cpu.nearest(X[:4], "euclidean"))
        centres = sums.means
        centres += step == 2  # the caller may change the means in place


def test_a_far_row_leaves_no_trace_in_the_sums(shards):
    X, centres = rows_and_centres(60, 2, 3, "f8")
    X[0], centres[2] = 1e40, 1e40
    cpu, card = shards(X, 10.0 ** np.linspace(30, -30, 60))
    for pinned in (None, {0: 0, 9: 2}, None):
        expected = cpu.hard_sums(centres, "euclidean", pinned)
        found = card.hard_sums(centres, "euclidean", pinned)
        assert_same_sums(found, expected)
    assert_allclose(found.means, expected.means, 1e-12)


def test_the_order_of_the_rows_never_shows_in_the_sums(shards):
    X, centres = rows_and_centres(300, 4, 3, "f8")
    first, second = (
        shards(rows)[1].hard_sums(centres, "euclidean") for rows in (X, X[::-1].copy())
    )
    assert_same_sums(first, second, tolerance=0)


@pytest.mark.parametrize("metric", METRICS)
def test_metrics(shards, metric):
    X, centres = rows_and_centres(140, 4, 19, "f8")
    X, centres = (
        (np.round(X) + 0.5, np.round(centres) + 0.5) if metric != "cosine" else (X, centres)
    )
    cpu, card = shards(X, some_weights(140))
    table = cpu.costs(centres, metric)
    assert_allclose(card.costs(centres, metric), table, 1e-12, 1e-20)
    assert_allclose(card.costs_from(centres[:2], metric), table.T[:2], 1e-12, 1e-20)
    labels, costs = card.two_nearest(centres, metric)
    assert_array_equal(labels, table.argsort(axis=1, kind="stable")[:, :2])
    assert_allclose(costs, np.sort(table)[:, :2], 1e-12, 1e-20)
    if metric == "manhattan":
        assert_same_sums(card.hard_sums(centres, metric), cpu.hard_sums(centres, metric))


def test_rows_and_boxes(shards):
    X, centres = rows_and_centres(30, 3, 1, "f2")
    cpu, card = shards(X, np.arange(30) % 2)
    assert_array_equal(card.take(np.array([4, 0, 4])), X[[4, 0, 4]].astype("f4"), strict=True)
    assert card.take(np.empty(0, int)).shape == (0, 3)
    assert_array_equal(card.bounding_box(), cpu.bounding_box())
    assert np.isinf(card.two_nearest(centres, "euclidean").costs[:, 1]).all()


@pytest.mark.parametrize(
    ("dtype", "unit", "d", "k", "fuzziness"),
    [
        ("f4", 1, 3, 5, Fuzziness(2)),
        ("f4", 1e-20, 2, 3, Fuzziness(2)),
        ("f8", 1, 17, 18, Fuzziness(1.3)),
        ("f8", 1, 2, 3, Fuzziness(1.001)),
        ("f8", 1, 2, 3, Fuzziness(2.5, sigma=3.0)),
        ("f2", 1, 2, 3, Fuzziness(2, sigma=1e4)),
    ],
)
def test_fuzzy_passes(shards, dtype, unit, d, k, fuzziness):
    X, centres = rows_and_centres(140, d, k, dtype)
    centres[1] = centres[0]
    cpu, card = shards(X * unit, 1e200 * some_weights(140))
    arguments = centres * np.float32(unit) if unit == 1 else centres * unit, fuzziness
    tolerance = 1e-10 if dtype == "f8" else 2e-5
    assert_same_sums(card.fuzzy_sums(*arguments), cpu.fuzzy_sums(*arguments), tolerance)
    assert_allclose(card.memberships(*arguments), cpu.memberships(*arguments), 0, tolerance)


def gaussians_at(means, *, full):
    rng, (k, d) = np.random.default_rng(3), means.shape
    factors = rng.uniform(0.5, 1, (k, d))
    if full:
        factors = factors[:, None] * np.eye(d) + np.triu(0.1 * rng.normal(size=(k, d, d)), 1)
    return Gaussians(rng.dirichlet(np.ones(k)), means, factors)


@pytest.mark.parametrize(
    ("dtype", "offset", "d", "k", "full"),
    [
        ("f4", 0, 3, 3, True),
        ("f8", 0, 35, 2, True),
        ("f4", 0, 3, 18, False),
        ("f8", 1e6, 17, 2, False),
    ],
)
def test_mixture_passes(shards, dtype, offset, d, k, full):
    X, means = rows_and_centres(140, d, k, dtype)
    gaussians = gaussians_at(means + offset, full=full)
    cpu, card = shards(X + offset, some_weights(140) if full else None)
    assert_same_sums(card.gaussian_sums(gaussians), cpu.gaussian_sums(gaussians), 1e-8)
    for wanted in ("labels", "log_densities", "responsibilities"):
        found, expected = card.posterior(gaussians, wanted), cpu.posterior(gaussians, wanted)
        assert_allclose(found, expected, 1e-10, 1e-12, strict=True)


def test_tables_come_in_pieces_and_sums_in_parts(shards, monkeypatch):
    monkeypatch.setattr("kohort._gpu.shard.TABLE_VALUES", 256)
    monkeypatch.setattr("kohort._gpu.moments._LEAST_PART", 32)
    X, centres = rows_and_centres(150, 2, 2, "f8")
    cpu, card = shards(X, some_weights(150))
    gaussians = gaussians_at(centres, full=True)
    assert_same_sums(card.gaussian_sums(gaussians), cpu.gaussian_sums(gaussians))
    assert_same_sums(card.fuzzy_sums(centres, Fuzziness(2)), cpu.fuzzy_sums(centres, Fuzziness(2)))
    assert_allclose(card.costs(centres, "euclidean"), cpu.costs(centres, "euclidean"))
    assert_allclose(card.costs_from(centres, "euclidean"), cpu.costs_from(centres, "euclidean"))
    assert_array_equal(card.bounding_box(), cpu.bounding_box())
