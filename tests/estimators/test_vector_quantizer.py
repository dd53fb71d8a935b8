import numpy as np
import pytest
from sklearn.datasets import load_sample_image
from sklearn.utils.estimator_checks import parametrize_with_checks

import kohort
from kohort import VectorQuantizer
from tests.support import B, assert_the_split

PHOTO = load_sample_image("china.jpg")[::6, ::6]  # 72 × 107


@parametrize_with_checks([VectorQuantizer(4)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("X", "factor"), [(B, 1), (B + 1.7e12, 1), ((B * 20).astype("u1"), 20)])
def test_rate_and_distortion(X, factor):
    coder = VectorQuantizer(2, random_state=0).fit(X)
    assert_the_split(coder.encode(X))
    assert np.array_equal(coder.decode(coder.encode(X)), X[[1, 1, 1, 4, 4, 4]])
    assert (coder.rate_, coder.distortion_) == (1, pytest.approx(4 / 6 * factor**2))
    assert coder.distortion(X[[1, 4]]) == 0


@pytest.mark.parametrize(
    ("X", "block", "grid", "width"),
    [
        (PHOTO, None, (72, 107), 3),
        (PHOTO, 4, (18, 27), 48),
        (PHOTO, (2, 5, 1), (36, 22, 3), 10),
        (PHOTO[..., 0], (1, 1), (72, 107), 1),
        (PHOTO[0, :, 0] / 255, 3, (36,), 3),
    ],
)
def test_any_array_comes_back_in_its_shape_and_type(X, block, grid, width, tmp_path):
    coder = VectorQuantizer(20, block, random_state=0).fit(X)
    codes = coder.encode(X)
    assert (codes.shape, codes.dtype, coder.codebook_.shape, coder.rate_) == (
        grid,
        "u1",
        (20, width),
        5,
    )
    kohort.save(coder, tmp_path / "coder.kohort")
    decoded = kohort.load(tmp_path / "coder.kohort").decode(codes.tolist())
    assert (decoded.shape, decoded.dtype) == (X.shape, X.dtype)
    error = (np.subtract(decoded, X, dtype=float) ** 2).sum()
    assert coder.distortion_ == pytest.approx(error / codes.size)
    assert error < 0.15 * X.var() * X.size


def test_blocks_are_tiles_and_other_sizes_keep_their_shape():
    X = np.arange(24).reshape(4, 6)
    coder = VectorQuantizer(8, (2, 3)).fit(X)
    assert coder.codebook_[0].tolist() == [0, 1, 2, 6, 7, 8]
    assert np.array_equal(coder.decode(coder.encode(X)), X)
    codes = coder.encode(X[:3, :5])
    assert np.array_equal(coder.decode(codes)[:2], X[:2, :5])
    assert coder.decode(codes).shape == (3, 5)
    assert coder.decode(codes.tolist(), shape=(3, 4)).shape == (3, 4)
    assert type(codes.max()) is np.uint8


def test_bad_input():
    coder = VectorQuantizer(4, 4).fit(PHOTO)
    for call, message in [
        (lambda: coder.decode([[4]]), "from 0 to 3"),
        (lambda: coder.decode([[-1]]), "from 0 to 3"),
        (lambda: coder.decode([[0]], shape=(9, 9)), "not the grid"),
        (lambda: coder.encode(PHOTO[..., 0]), "fitted to"),
        (lambda: VectorQuantizer(2, (9, 1)).fit(B), "does not fit"),
        (lambda: VectorQuantizer(2, 0).fit(B), "block"),
        (lambda: VectorQuantizer(2).fit(B.ravel()), "block=1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
