import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn.datasets import load_sample_image

from kohort import quantize
from kohort._algorithms.octree import Octree

PHOTO = load_sample_image("flower.jpg")


def psnr(image, other, peak=255):
    return 10 * np.log10(peak**2 / np.mean(np.subtract(image, other, dtype=float) ** 2))


# What scikit-learn 1.9's KMeans reaches on all pixels, with its centres rounded.
@pytest.mark.parametrize(("k", "least"), [(16, 29.45), (64, 34.16), (256, 38.52)])
def test_a_photo_comes_out_as_well_as_by_k_means_on_all_pixels(k, least):
    result = quantize(PHOTO, k, 0)
    assert result.psnr >= least
    assert result.psnr == pytest.approx(psnr(PHOTO, result.to_array()))
    assert (result.palette.shape, result.indices.shape) == ((k, 3), PHOTO.shape[:2])
    distances = cdist(PHOTO[200], result.palette)
    assert (result.indices[200] == distances.argmin(axis=1)).all()


@pytest.mark.parametrize(
    ("image", "peak"),
    [(PHOTO / 255, 1), (np.float32(PHOTO), 255), (PHOTO * np.uint16(257), 65535)],
)
def test_other_types_do_as_well(image, peak):
    result = quantize(image, 16, 0)
    assert result.to_array().dtype == image.dtype
    assert result.psnr == pytest.approx(psnr(image, result.to_array(), peak))
    assert result.psnr >= 29.45


def test_one_hot_pixel_does_not_coarsen_the_rest():
    image = PHOTO / 255
    image[0, 0] = 300
    assert psnr(image, quantize(image, 17, 0).to_array(), 1) > 29.3


@pytest.mark.parametrize("dither", [False, True])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64, bool])
@pytest.mark.parametrize("channels", [(), (1,), (3,), (4,), (6,)])
def test_few_colours_are_kept_exactly(channels, dtype, dither):
    rng = np.random.default_rng(0)
    image = (255 * rng.random((5, *channels))).astype(dtype)[rng.integers(5, size=(7, 9))]
    result = quantize(image, 16, 0, dither=dither)
    np.testing.assert_array_equal(result.to_array(), image, strict=True)
    assert result.psnr == np.inf


def test_the_palette_is_rounded_and_grey_is_optimal():
    assert quantize(np.uint8([[0, 1, 1, 200, 255, 255]]), 3).palette.tolist() == [1, 200, 255]
    assert quantize(np.uint8([[[0, 9], [1, 9], [1, 8]]]), 1, alpha=False).palette.tolist() == [
        [1, 9]
    ]


@pytest.mark.parametrize("dither", [False, True])
@pytest.mark.parametrize("k", [3, 32])
def test_clear_stays_clear_and_opaque_stays_opaque(k, dither):
    photo = PHOTO[::4, ::4]
    alpha = np.broadcast_to(np.linspace(-200, 500, 160).clip(0, 255).astype("u1"), photo.shape[:2])
    out = quantize(np.dstack([photo, alpha]), k, 0, dither=dither).to_array()
    assert (out[alpha == 0, 3] == 0).all()
    assert (out[alpha == 255, 3] == 255).all()
    assert len(np.unique(out.reshape(-1, 4), axis=0)) <= k
    if k == 32:
        assert abs(out[..., 3] - alpha.astype(int)).mean() < 8
        assert psnr(photo[alpha == 255], out[alpha == 255, :3]) > 22


def test_dithering_keeps_the_local_mean_across_strips():
    ramp = np.broadcast_to(np.linspace(0, 255, 1024).astype(np.uint8), (600, 1024))
    results = [quantize(ramp, 4, 0, dither=dither) for dither in (False, True)]
    plain, dithered = (
        ndimage.uniform_filter(r.to_array() - ramp.astype(float), 9) for r in results
    )
    assert abs(plain[:, 200:800]).max() > 25
    assert abs(dithered[:, 200:800]).max() < 5
    assert results[1].psnr == pytest.approx(psnr(ramp, results[1].to_array()))


def test_threads_and_memory_order_do_not_show():
    one = quantize(PHOTO, 32, 0, n_jobs=1)
    many = quantize(np.asfortranarray(PHOTO), 32, 0, n_jobs=4)
    assert np.array_equal(one.to_array(), many.to_array())


def test_a_pillow_palette_is_looked_up():
    image = Image.fromarray(PHOTO[::8, ::8]).quantize(8)
    assert np.array_equal(quantize(image, 8).to_array(), image.convert("RGB"))


@pytest.mark.parametrize("most", [1, 100, 10**6])
def test_cells_keep_the_count_and_the_mean(most):
    pixels = np.random.default_rng(0).integers(256, size=(5000, 4), dtype=np.uint8)
    cells = Octree.of(pixels).merged(most)
    means, counts = cells.means(), cells.counts
    assert min(most / 2, 4999) <= len(means) <= most
    assert counts.sum() == 5000
    np.testing.assert_allclose(counts @ means, pixels.sum(axis=0), rtol=1e-6)


@pytest.mark.parametrize(
    ("image", "k", "message"),
    [
        (PHOTO, 0, "n_colors"),
        (PHOTO, 10**6, "at most 65536"),
        (PHOTO[:0], 2, "empty"),
        (PHOTO[0, 0], 2, "shape"),
        (np.diag([1, np.nan]), 2, "NaN"),
        (np.ma.masked_equal(np.eye(2), 1), 2, "masked"),
    ],
)
def test_bad_input(image, k, message):
    with pytest.raises(ValueError, match=message):
        quantize(image, k)
