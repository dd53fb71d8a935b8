import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.metrics import pairwise_distances

from kohort.estimators._distances import condensed_distances, square_distances
from tests.support import B, blobs

D = abs(B - B.T)


@pytest.mark.parametrize(
    ("distances", "message"),
    [
        (-D, r"X\[0, 5\] is negative"),
        (D[:, :4], "not square"),
        (np.triu(D), r"not symmetric: X\[0, 5\] is 12 but X\[5, 0\] is 0"),
        (np.where(D == 12, np.nan, D), "NaN"),
        (np.exp(-D), "diagonal"),
    ],
)
def test_bad_matrices(distances, message):
    with pytest.raises(ValueError, match=message):
        square_distances(distances)


def test_rounding_passes_and_one_wrong_entry_does_not():
    distances = pairwise_distances(blobs(600, 3, 2)[0].astype("f4"))
    distances[3, 500] *= 1 + 1e-6
    assert square_distances(distances) is distances
    distances[3, 500] += 1
    with pytest.raises(ValueError, match=r"X\[500, 3\]"):
        square_distances(distances)


def test_condensed_distances():
    values, n = condensed_distances(pdist(B).tolist())
    assert (values.tolist(), n) == (pdist(B).tolist(), 6)
    with pytest.raises(ValueError, match=r"n\(n - 1\)/2"):
        condensed_distances([1, 2])
    with pytest.raises(ValueError, match=r"X\[1\] is negative"):
        condensed_distances([1, -2, 3])
