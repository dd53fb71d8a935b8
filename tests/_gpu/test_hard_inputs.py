"""The hard inputs of k-means, with ``device="cuda"``. The interpreter skips the slow refinement."""

import functools

import numpy as np
import pytest

from kohort import KMeans
from tests.estimators import test_kmeans_hard_inputs as hard
from tests.support import B

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:triton")


@pytest.fixture(autouse=True)
def _on_the_card(card, monkeypatch):
    refine = "auto" if card.type == "cuda" else False
    monkeypatch.setattr(hard, "KMeans", functools.partial(KMeans, device="cuda", refine=refine))


@pytest.fixture(params=[2, 9], ids=["exact search", "half search"])
def wide(request):
    return lambda X: np.pad(X, [(0, 0), (0, request.param - 1)])


@pytest.mark.parametrize(("offset", "dtype"), [(5e6, "f4"), (1.7e12, "f8")])
def test_far_from_the_origin(wide, offset, dtype):
    hard.test_far_from_the_origin(wide, offset, dtype, np.asarray)


@pytest.mark.parametrize("init", ["k-means++", "uniform"])
def test_a_far_row_of_weight_zero(wide, init):
    hard.test_a_far_row_of_weight_zero(wide, init)


@pytest.mark.parametrize(
    ("X", "cause"), [(np.r_[B, [[np.nan]]], "NaN, first in row 6"), (B + 1j, "Complex")]
)
def test_values_that_are_not_real_numbers(X, cause):
    with pytest.raises(ValueError, match=cause):
        hard.fit(X)


def test_long_float32_sums(real_card, wide):
    hard.test_long_float32_sums(wide)


test_two_scales = hard.test_two_scales
test_squares_outside_float32 = hard.test_squares_outside_float32
test_squares_outside_float64 = hard.test_squares_outside_float64
test_more_clusters_than_distinct_rows = hard.test_more_clusters_than_distinct_rows
test_starts_that_leave_clusters_empty = hard.test_starts_that_leave_clusters_empty
test_weights_are_counts = hard.test_weights_are_counts
test_bad_weights = hard.test_bad_weights
test_narrow_types = hard.test_narrow_types
test_awkward_memory = hard.test_awkward_memory
test_impossible_shapes_and_counts = hard.test_impossible_shapes_and_counts
test_extreme_counts = hard.test_extreme_counts
